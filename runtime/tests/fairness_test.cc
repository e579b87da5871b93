// Goroutines that do call into weft share a P fairly, and timers keep time.

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <ostream>
#include <thread>

#include "weft/channel/chan.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/tests/test_support.h"
#include "weft/sync/sleep.h"

namespace weft::internal {
namespace {

using std::chrono::steady_clock;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""us;

void ping_pong(Hog& hog) {
  const Chan<int> ball;
  go([ball] {
    while (ball.recv()) {
    }
  });
  while (hog.goes_on()) ball.send(0);
  ball.close();
}

void spawn_chain(Hog& hog) {
  if (hog.goes_on()) go([&] { spawn_chain(hog); });
}

void keep_yielding(Hog& hog) {
  go_and_wait(3, [&](int) {
    while (hog.goes_on()) yield();
  });
}

void never_wait(Hog& hog) {
  const Chan<int> buffer(1);
  while (hog.goes_on()) {
    buffer.send(0);
    buffer.recv();
  }
}

void keep_timers_due(Hog& hog) {
  go_and_wait(2, [&](int) {
    while (hog.goes_on()) {
      sleep_for(1us);
      compute_for(50us);
    }
  });
}

// One thread, so that no retake can come to a bystander's rescue.
constexpr Options kAlone = {.procs = 1, .max_threads = 1};

// From a goroutine. What another thread starts goes to the global queue.
template <typename Body>
void go_from_outside(Runtime& runtime, Body body) {
  std::thread([&] { runtime.go(body); }).join();
}

struct Load {
  const char* name;
  void (*work)(Hog&);
  int most_rounds = Hog::kManySlices;

  friend std::ostream& operator<<(std::ostream& out, const Load& load) { return out << load.name; }
};

constexpr std::array<Load, 5> kLoads = {{
    {"PingPong", ping_pong},
    {"ASpawnChain", spawn_chain},
    {"Yields", keep_yielding, 20'000},  // Each ends a slice, with no help from sysmon.
    {"CallsThatNeverWait", never_wait},
    {"DueTimers", keep_timers_due, Hog::kManySlices / 10},  // Its rounds are long.
}};

class Bystander : public testing::TestWithParam<Load> {
 protected:
  Hog hog_{GetParam().most_rounds};
};
INSTANTIATE_TEST_SUITE_P(Beside, Bystander, testing::ValuesIn(kLoads),
                         testing::PrintToStringParamName());

TEST_P(Bystander, InTheLocalQueueRuns) {
  run(
      [&] {
        go([&] { hog_.stop(); });
        go([&] { GetParam().work(hog_); });
      },
      kAlone);
  EXPECT_TRUE(hog_.gave_way());
}

TEST_P(Bystander, InTheGlobalQueueRunsAndWakesFromASleep) {
  {
    Runtime runtime(kAlone);
    runtime.run([&] {
      go_from_outside(runtime, [&] {
        sleep_for(2ms);
        hog_.stop();
      });
      GetParam().work(hog_);
    });
  }
  EXPECT_TRUE(hog_.gave_way());
}

// Each round ends a slice.
TEST(Fairness, TheGlobalQueueHasATurnInEvery61Slices) {
  Hog hog(61 + 4);
  Runtime runtime(kAlone);
  runtime.run([&] {
    go_from_outside(runtime, [&] { hog.stop(); });
    keep_yielding(hog);
  });
  EXPECT_TRUE(hog.gave_way());
}

// Each of the counted turns comes after a whole slice of the others'.
TEST(Fairness, TheGlobalQueueWaitsForFewLongSlices) {
  for (const auto work : {ping_pong, spawn_chain, never_wait}) {
    Hog hog;
    int turns = 0;
    Runtime runtime(kAlone);
    runtime.run([&] {
      go_from_outside(runtime, [&] { hog.stop(); });
      go([&] { work(hog); });
      for (; hog.goes_on(); ++turns) yield();
    });
    EXPECT_TRUE(hog.gave_way());
    EXPECT_LE(turns, 3);
  }
}

TEST(Fairness, ALongSliceIsCountedAsAPreemption) {
  Hog hog;
  Runtime runtime({.procs = 1});
  runtime.run([&] {
    go([&] { hog.stop(); });
    never_wait(hog);
  });
  EXPECT_TRUE(hog.gave_way());
  EXPECT_GE(runtime.stats().preemptions + runtime.stats().handoffs, 1U);
}

class Scheduling : public WithProcs {};
WEFT_WITH_1_2_AND_8_PROCS(Scheduling);

TEST_P(Scheduling, AWokenGoroutineLeavesRunnextWhileItsWakerSpins) {
  Hog hog;
  const Stats stats = run(
      [&] {
        const Chan<int> wake;
        go([&, wake] {
          wake.recv();
          hog.stop();
        });
        yield();
        wake.send(0);
        hog.spin();
        return weft::stats();
      },
      options());
  EXPECT_TRUE(hog.gave_way());
  EXPECT_GE(stats.steals + stats.preemptions + stats.handoffs, 1U);
}

TEST_P(Scheduling, EveryProcessorGetsWorkWithNoHelpFromARetake) {
  Hog hog(GetParam() * Hog::kManySlices);
  std::atomic<int> arrived = 0;
  const auto meet = [&](int) {
    if (++arrived == GetParam()) hog.stop();
    hog.spin();
  };
  run([&] { go_and_wait(GetParam(), meet); }, {.procs = GetParam(), .max_threads = GetParam()});
  EXPECT_TRUE(hog.gave_way());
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
  Hog hog(GetParam() * Hog::kManySlices);
  run(
      [&] {
        for (int i = 0; i < GetParam(); ++i) {
          go([&] {
            while (hog.goes_on()) blocking([] { return getppid(); });
          });
        }
        sleep_for(2ms);
        hog.stop();
      },
      options());
  EXPECT_TRUE(hog.gave_way());
}

TEST_P(Scheduling, ATimerFiresWhileTheProcessorThatOwnsItSpins) {
  Hog hog;
  run(
      [&] {
        go([&] { hog.spin(); });
        sleep_for(2ms);
        hog.stop();
      },
      options());
  EXPECT_TRUE(hog.gave_way());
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
