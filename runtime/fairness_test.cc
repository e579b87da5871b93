// Goroutines that do call into weft share a P fairly, and timers keep time.

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

#include "weft/channel/chan.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/test_support.h"
#include "weft/sync/sleep.h"

namespace weft::internal {
namespace {

using std::chrono::steady_clock;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""us;

void ping_pong_until(const std::atomic<bool>& done) {
  const Chan<int> ball;
  go([ball] {
    while (ball.recv()) {
    }
  });
  while (!done) ball.send(0);
  ball.close();
}

void spawn_chain_until(const std::atomic<bool>& done) {
  if (!done) go([&] { spawn_chain_until(done); });
}

void yield_until(const std::atomic<bool>& done) {
  go_and_wait(3, [&](int) {
    while (!done) yield();
  });
}

void never_wait_until(const std::atomic<bool>& done) {
  const Chan<int> buffer(1);
  while (!done) {
    buffer.send(0);
    buffer.recv();
  }
}

void keep_timers_due_until(const std::atomic<bool>& done) {
  go_and_wait(2, [&](int) {
    while (!done) {
      sleep_for(1us);
      compute_for(50us);
    }
  });
}

// One thread, so that no retake can come to a bystander's rescue.
constexpr Options kAlone = {.procs = 1, .max_threads = 1};

class Bystander : public testing::TestWithParam<void (*)(const std::atomic<bool>&)> {
 protected:
  std::atomic<bool> done_ = false;
};
INSTANTIATE_TEST_SUITE_P(Beside, Bystander,
                         testing::Values(ping_pong_until, spawn_chain_until, yield_until,
                                         never_wait_until, keep_timers_due_until));

TEST_P(Bystander, InTheLocalQueueRuns) {
  run(
      [&] {
        go([&] { done_ = true; });
        go([&] { GetParam()(done_); });
      },
      kAlone);
  EXPECT_TRUE(done_);
}

TEST_P(Bystander, InTheGlobalQueueRunsAndWakesFromASleep) {
  {
    Runtime runtime(kAlone);
    runtime.go([&] { GetParam()(done_); });
    runtime.go([&] {
      sleep_for(2ms);
      done_ = true;
    });
  }
  EXPECT_TRUE(done_);
}

// Each of the counted turns comes after a whole slice of the others'.
TEST(Fairness, TheGlobalQueueWaitsForFewLongSlices) {
  for (const auto work_until : {ping_pong_until, spawn_chain_until, never_wait_until}) {
    std::atomic<bool> done = false;
    int turns = 0;
    Runtime runtime(kAlone);
    runtime.run([&] {
      std::thread([&] { runtime.go([&] { done = true; }); }).join();
      go([&] { work_until(done); });
      for (; !done; ++turns) yield();
    });
    EXPECT_LE(turns, 3);
  }
}

TEST(Fairness, ALongSliceIsCountedAsAPreemption) {
  std::atomic<bool> done = false;
  Runtime runtime({.procs = 1});
  runtime.run([&] {
    go([&] { done = true; });
    never_wait_until(done);
  });
  EXPECT_GE(runtime.stats().preemptions + runtime.stats().handoffs, 1U);
}

class Scheduling : public WithProcs {};
WEFT_WITH_1_2_AND_8_PROCS(Scheduling);

TEST_P(Scheduling, AWokenGoroutineLeavesRunnextWhileItsWakerSpins) {
  std::atomic<bool> woke = false;
  const Stats stats = run(
      [&] {
        const Chan<int> wake;
        go([&, wake] { woke = wake.recv().has_value(); });
        yield();
        wake.send(0);
        spin_until(woke);
        return weft::stats();
      },
      options());
  EXPECT_GE(stats.steals + stats.preemptions + stats.handoffs, 1U);
}

TEST_P(Scheduling, EveryProcessorGetsWorkWithNoHelpFromARetake) {
  std::atomic<int> arrived = 0;
  const auto meet = [&](int) {
    for (++arrived; arrived < GetParam();) std::this_thread::yield();
  };
  run([&] { go_and_wait(GetParam(), meet); }, {.procs = GetParam(), .max_threads = GetParam()});
  EXPECT_EQ(arrived, GetParam());
}

TEST_P(Scheduling, APingPongPairWakesFarFewerThreadsThanItSendsMessages) {
  if (kTsan || kAsan) GTEST_SKIP() << "a sanitizer makes a message as slow as a wake-up";
  constexpr int kMessages = 200'000;
  const auto play = [] {
    const Chan<int> ball;
    go([ball] {
      for (int i = 0; i < kMessages; ++i) ball.send(i);
    });
    for (int i = 0; i < kMessages; ++i) ball.recv();
    return stats().wakeups;
  };
  EXPECT_LT(run(play, options()), kMessages / 20U);
}

TEST_P(Scheduling, ABystanderRunsWhileEveryProcessorLoopsOnShortBlockingCalls) {
  std::atomic<bool> done = false;
  run(
      [&] {
        for (int i = 0; i < GetParam(); ++i) {
          go([&] {
            while (!done) blocking([] { return getppid(); });
          });
        }
        sleep_for(2ms);
        done = true;
      },
      options());
  EXPECT_TRUE(done);
}

TEST_P(Scheduling, ATimerFiresWhileTheProcessorThatOwnsItSpins) {
  std::atomic<bool> done = false;
  run(
      [&] {
        go([&] { spin_until(done); });
        sleep_for(2ms);
        done = true;
      },
      options());
  EXPECT_TRUE(done);
}

TEST_P(Scheduling, NoSleepEndsEarly) {
  const auto sleep = [](int i) {
    for (int round = 0; round < 5; ++round) {
      const auto delay = (i * 37 + round * 101) % 2000 * 1us;
      const auto start = steady_clock::now();
      sleep_for(delay);
      EXPECT_GE(steady_clock::now() - start, delay);
    }
  };
  run([&] { go_and_wait(scaled(1000), sleep); }, options());
}

TEST_P(Scheduling, AShortSleepIsNotRoundedUpToAMillisecond) {
  const auto shortest = [] {
    auto best = steady_clock::duration::max();
    for (int i = 0; i < 2000 && best >= 900us; ++i) {
      const auto start = steady_clock::now();
      sleep_for(50us);
      best = std::min(best, steady_clock::now() - start);
    }
    return best;
  };
  const auto best = run(shortest, options());
  EXPECT_GE(best, 50us);
  EXPECT_LT(best, 900us);
}

}  // namespace
}  // namespace weft::internal
