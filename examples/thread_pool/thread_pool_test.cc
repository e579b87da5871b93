#include "weft/examples/thread_pool/thread_pool.h"

#include <gtest/gtest.h>

#include <chrono>
#include <cstddef>
#include <functional>
#include <latch>
#include <vector>

namespace example {
namespace {

using std::chrono_literals::operator""h;
using std::chrono_literals::operator""ms;

void fail_if_stuck(std::size_t worker) { ADD_FAILURE() << "worker " << worker << " is stuck"; }

TEST(ThreadPool, RunsEachJobOfATreeOnceBeforeItEnds) {
  std::vector<int> runs(20'000);
  std::function<void(ThreadPool&, std::size_t)> visit = [&](ThreadPool& pool, std::size_t node) {
    if (node >= runs.size()) return;
    ++runs[node];
    for (const std::size_t child : {2 * node + 1, 2 * node + 2}) {
      pool.submit([&visit, &pool, child] { visit(pool, child); });
    }
  };
  {
    ThreadPool pool(4, 1h, fail_if_stuck);
    visit(pool, 0);
  }
  EXPECT_EQ(runs, std::vector<int>(runs.size(), 1));
}

TEST(ThreadPool, IdleWorkersStealFromABusyOne) {
  std::latch all_running(4);
  ThreadPool pool(3, 1h, fail_if_stuck);
  pool.submit([&] {
    for (int i = 0; i < 2; ++i) pool.submit([&] { all_running.arrive_and_wait(); });
    all_running.arrive_and_wait();
  });
  all_running.arrive_and_wait();
}

TEST(ThreadPool, AJobThatKeepsResubmittingItselfStarvesNoOther) {
  bool done = false;
  std::latch started(1);
  std::function<void(ThreadPool&)> repeat = [&](ThreadPool& pool) {
    if (!done) pool.submit([&] { repeat(pool); });
  };
  {
    ThreadPool pool(1, 1h, fail_if_stuck);
    pool.submit([&] {
      repeat(pool);
      started.count_down();
    });
    started.wait();
    pool.submit([&] { done = true; });
  }
  EXPECT_TRUE(done);
}

TEST(ThreadPool, WatchdogReportsAStuckJobOnce) {
  std::latch reported(1);
  std::vector<std::size_t> stuck;
  {
    ThreadPool pool(1, 2ms, [&](std::size_t worker) {
      stuck.push_back(worker);
      if (stuck.size() == 1) reported.count_down();
    });
    pool.submit([&] {
      reported.wait();
      std::this_thread::sleep_for(10ms);  // Leaves time for a second report.
    });
  }
  EXPECT_EQ(stuck, std::vector<std::size_t>{0});
}

}  // namespace
}  // namespace example
