#include "weft/runtime/task_group.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <deque>
#include <memory>
#include <stdexcept>
#include <thread>
#include <vector>

#include "weft/channel/chan.h"
#include "weft/sync/sleep.h"

namespace weft {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""h;

void await_stop(const std::stop_token& stop) { EXPECT_FALSE(sleep_for(1h, stop)); }

class TaskGroupTest : public testing::TestWithParam<int> {
 protected:
  Runtime runtime_{{.procs = GetParam()}};
};
INSTANTIATE_TEST_SUITE_P(Procs, TaskGroupTest, testing::Values(1, 2, 8));

TEST_P(TaskGroupTest, WaitCoversTasksAddedByMembersAndThreads) {
  std::atomic<int> ran = 0;
  TaskGroup group(runtime_, {.limit = 2});
  const auto add_tasks = [&] {
    for (int i = 0; i < 20; ++i) {
      group.go([&] { group.go([&ran, one = std::make_unique<int>(1)] { ran += *one; }); });
    }
  };
  std::thread other(add_tasks);
  add_tasks();
  other.join();
  group.wait();
  EXPECT_EQ(ran, 40);
}

TEST_P(TaskGroupTest, CapturesDieBeforeWaitReturns) {
  int deaths = 0;
  const auto die_slowly = [](int* count) {
    sleep_for(2ms);
    ++*count;
  };
  TaskGroup group(runtime_);
  group.go([capture = std::shared_ptr<int>(&deaths, die_slowly)] {});
  group.wait();
  EXPECT_EQ(deaths, 1);
}

TEST_P(TaskGroupTest, FirstExceptionStopsTheRestAndIsRethrownOnce) {
  TaskGroup group(runtime_);
  group.go([](const std::stop_token& stop) {
    await_stop(stop);
    throw std::logic_error("second");
  });
  group.go([] { throw std::runtime_error("first"); });
  EXPECT_THROW(group.wait(), std::runtime_error);
  EXPECT_NO_THROW(group.wait());
}

TEST_P(TaskGroupTest, ProducerEndsWhenItsConsumerFails) {
  runtime_.run([] {
    const Chan<int> numbers;
    int sent = 0;
    TaskGroup group;
    group.go([&](const std::stop_token& stop) {
      while (numbers.send(sent, stop) == ChanStatus::kOk) ++sent;
    });
    group.go([&] {
      for (const int number : numbers) {
        if (number == 9) throw std::runtime_error("bad item");
      }
    });
    EXPECT_THROW(group.wait(), std::runtime_error);
    EXPECT_EQ(sent, 10);
  });
}

TEST_P(TaskGroupTest, LimitIsReachedAndNeverPassed) {
  std::atomic<int> running = 0;
  const Chan<int> started(12);
  const Chan<int> gate;
  TaskGroup group(runtime_, {.limit = 3});
  for (int i = 0; i < 12; ++i) {
    group.go([&] {
      EXPECT_LE(++running, 3);
      started.send(0);
      gate.recv();
      --running;
    });
  }
  for (int i = 0; i < 3; ++i) started.recv();
  EXPECT_FALSE(group.wait_for(5ms));
  EXPECT_EQ(started.size(), 0U);
  gate.close();
  EXPECT_TRUE(group.wait_for(1h));
  EXPECT_EQ(started.size(), 9U);
}

TEST_P(TaskGroupTest, QueuedTasksRunInOrderEvenAfterAStop) {
  std::vector<int> order;
  TaskGroup group(runtime_, {.limit = 1});
  group.go(await_stop);
  for (int i = 0; i < 4; ++i) {
    if (i == 2) group.request_stop();
    group.go([&order, i](const std::stop_token& stop) {
      if (stop.stop_requested()) order.push_back(i);
    });
  }
  group.wait();
  EXPECT_EQ(order, (std::vector{0, 1, 2, 3}));
}

TEST_P(TaskGroupTest, StopFlowsDownFromTheParentAndNeverUp) {
  TaskGroup parent(runtime_);
  TaskGroup(runtime_, {.parent = parent.stop_token()}).request_stop();
  EXPECT_FALSE(parent.stop_token().stop_requested());

  parent.go([](const std::stop_token& stop) {
    TaskGroup child({.parent = stop});
    child.go(await_stop);
    child.wait();
  });
  parent.request_stop();
  parent.wait();
  EXPECT_TRUE(TaskGroup(runtime_, {.parent = parent.stop_token()}).stop_token().stop_requested());
}

TEST_P(TaskGroupTest, TimedWaitRethrowsOnlyOnceAllHaveEnded) {
  const Chan<int> gate;
  TaskGroup group(runtime_);
  group.go([] { throw std::runtime_error("early"); });
  group.go([&] { gate.recv(); });
  await_stop(group.stop_token());
  EXPECT_FALSE(group.wait_until(std::chrono::system_clock::now() + 1ms));
  gate.close();
  EXPECT_THROW(static_cast<void>(group.wait_for(1h)), std::runtime_error);
}

TEST_P(TaskGroupTest, DestructorStopsAndWaitsAndYieldsToAnExceptionInFlight) {
  bool ended = false;
  const auto unwind = [&] {
    TaskGroup group;
    group.go([&](const std::stop_token& stop) {
      await_stop(stop);
      ended = true;
      throw std::logic_error("dropped");
    });
    throw std::runtime_error("in flight");
  };
  EXPECT_THROW(runtime_.run(unwind), std::runtime_error);
  EXPECT_TRUE(ended);
}

TEST(TaskGroup, AStopReachesAnyDepthOnASmallStackBeforeItsRequestReturns) {
  constexpr int kDepth = 20'000;
  Runtime runtime({.procs = 1});
  for (const bool from_a_goroutine : {true, false}) {
    std::stop_source root;
    std::deque<TaskGroup> chain;
    std::deque<TaskGroup> leaves;
    for (std::stop_token parent = root.get_token(); chain.size() < kDepth;) {
      leaves.emplace_back(runtime, TaskGroupOptions{.parent = parent});
      parent = chain.emplace_back(runtime, TaskGroupOptions{.parent = parent}).stop_token();
    }
    const auto stop_all = [&] {
      root.request_stop();
      const auto stopped = [](const TaskGroup& group) {
        return group.stop_token().stop_requested();
      };
      EXPECT_EQ(std::ranges::count_if(chain, stopped) + std::ranges::count_if(leaves, stopped),
                2 * kDepth);
    };
    TaskGroup stopper(runtime);
    from_a_goroutine ? stopper.go({.stack_limit = 64 << 10}, stop_all) : stop_all();
  }
}

TEST(TaskGroup, EveryWayToTakeTheTokenGivesTheGroupsOwnEvenAfterAStop) {
  run([] {
    TaskGroup group;
    group.request_stop();
    std::atomic<int> stopped = 0;
    const auto count = [&](const std::stop_token& token) {
      stopped += token == group.stop_token() && token.stop_requested() ? 1 : 0;
    };
    group.go(count);
    group.go([&](std::stop_token&& token) { count(std::stop_token(std::move(token))); });
    group.go([&](auto&& token) { count(std::exchange(token, {})); });
    group.wait();
    EXPECT_EQ(stopped, 3);
  });
}

TEST(TaskGroup, MisuseThrowsAndLeavesTheGroupUsable) {
  EXPECT_THROW(TaskGroup(), std::logic_error);
  Runtime runtime({.procs = 1});
  EXPECT_THROW(TaskGroup(runtime, {.limit = -1}), std::invalid_argument);
  TaskGroup group(runtime, {.limit = 1});
  EXPECT_THROW(group.go({.stack_limit = std::size_t{1} << 40}, [] {}), std::invalid_argument);
  bool ran = false;
  group.go({.name = "named"}, [&] { ran = true; });
  group.wait();
  EXPECT_TRUE(ran);
}

TEST(TaskGroupErrors, AHandlerGetsEachExceptionAndTheGroupGoesOn) {
  for (const int limit : {0, 2}) {
    run([limit] {
      std::atomic<int> reported = 0;
      TaskGroup group({.limit = limit, .on_error = [&](const std::exception_ptr& error) {
                         EXPECT_THROW(std::rethrow_exception(error), std::runtime_error);
                         ++reported;
                       }});
      for (int i = 0; i < 10; ++i) group.go([] { throw std::runtime_error("bad request"); });
      EXPECT_NO_THROW(group.wait());
      EXPECT_EQ(reported, 10);
      EXPECT_FALSE(group.stop_token().stop_requested());
    });
  }
}

TEST(TaskGroupErrors, WhatTheHandlerThrowsStopsTheGroup) {
  run([] {
    TaskGroup group({.on_error = std::rethrow_exception});
    group.go([] { throw std::range_error("too bad"); });
    EXPECT_THROW(group.wait(), std::range_error);
    EXPECT_TRUE(group.stop_token().stop_requested());
  });
}

TEST(TaskGroupErrors, AfterAWaitHasTimedOutAnExceptionIsOnlyPrinted) {
  testing::internal::CaptureStderr();
  run([] {
    TaskGroup group;
    group.go([](const std::stop_token& stop) {
      if (!sleep_for(std::chrono::hours(1), stop)) throw std::runtime_error("stopped");
    });
    EXPECT_FALSE(group.wait_for(std::chrono::milliseconds(1)));
  });
  const std::string printed = testing::internal::GetCapturedStderr();
  EXPECT_TRUE(printed.starts_with("weft: warning: ") && printed.ends_with(": stopped\n"))
      << printed;
}

TEST(TaskGroupDeathTest, UncollectedExceptionTerminates) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto forget = [] { TaskGroup().go([] { throw std::runtime_error("forgotten"); }); };
  EXPECT_DEATH(run(forget), "no wait collected: forgotten");
}

}  // namespace
}  // namespace weft
