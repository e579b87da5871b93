// A goroutine that an event wakes does not wait for a backlog, and the backlog still moves.
//
// Delays are counted in the backlog's jobs, which pass only while they have a CPU.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <mutex>
#include <ostream>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

#include "weft/runtime/tests/test_support.h"
#include "weft/weft.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""us;

constexpr int kProbes = 10;

// Each probe is called on a plain thread, and goes through one event again and again.

void sleep_repeatedly(Runtime& runtime) {
  runtime.run([] {
    for (int probe = 0; probe < kProbes; ++probe) sleep_for(1ms);
  });
}

void start_repeatedly(Runtime& runtime) {
  for (int probe = 0; probe < kProbes; ++probe) runtime.run([] {});
}

void wake_repeatedly(Runtime& runtime) {
  const Chan<int> chan;
  runtime.go([chan] {
    while (chan.recv()) chan.send(0);
  });
  for (int probe = 0; probe < kProbes; ++probe) {
    std::this_thread::sleep_for(1ms);
    chan.send(0);
    chan.recv();
  }
  chan.close();
}

void block_repeatedly(Runtime& runtime) {
  runtime.run([] {
    for (int probe = 0; probe < kProbes; ++probe) {
      blocking([] { std::this_thread::sleep_for(2ms); });
    }
  });
}

void fan_out_repeatedly(Runtime& runtime) {
  runtime.run([] {
    for (int probe = 0; probe < kProbes; ++probe) {
      sleep_for(1ms);
      go_and_wait(4, [](int) {});
    }
  });
}

void connect_repeatedly(Runtime& runtime) {
  const net::Listener listener = net::listen("127.0.0.1:0").value();
  const std::jthread server([&] {
    runtime.run([&] {
      for (int probe = 0; probe < kProbes; ++probe) {
        go([conn = listener.accept().value()] {
          std::array<char, 1> byte{};
          EXPECT_EQ(conn.read(byte).value_or(0), 1U);
        });
      }
    });
  });
  for (int probe = 0; probe < kProbes; ++probe) {
    const net::Conn conn = net::dial(listener.address()).value();
    std::this_thread::sleep_for(1ms);
    std::array<char, 1> byte{};
    EXPECT_TRUE(conn.write("x").ok());
    EXPECT_EQ(conn.read(byte).value_or(1), 0U);
  }
}

struct Probe {
  const char* name;
  void (*run)(Runtime&);

  friend std::ostream& operator<<(std::ostream& out, const Probe& probe) {
    return out << probe.name;
  }
};

constexpr std::array<Probe, 6> kEveryProbe = {{
    {"Timer", sleep_repeatedly},
    {"Start", start_repeatedly},
    {"Wake", wake_repeatedly},
    {"BlockingCall", block_repeatedly},
    {"FanOut", fan_out_repeatedly},
    {"Connection", connect_repeatedly},
}};

class BesideABacklog : public testing::TestWithParam<Probe> {
 protected:
  void SetUp() override {
    if (kTsan || kAsan) GTEST_SKIP() << "under a sanitizer no goroutine is light";
  }

  // The share of the jobs that had started by the time that the probe was done.
  template <typename Job>
  static double share_ahead(Options options, int jobs, Job job) {
    std::atomic<int> started = 0;
    std::atomic<bool> done = false;
    Runtime runtime(options);
    for (int i = 0; i < jobs; ++i) {
      runtime.go([&] {
        ++started;
        if (!done) job();
      });
    }
    EXPECT_TRUE(eventually([&] { return started > 8; }));
    GetParam().run(runtime);
    const double share = static_cast<double>(started) / jobs;
    done = true;
    return share;
  }
};
INSTANTIATE_TEST_SUITE_P(Probe, BesideABacklog, testing::ValuesIn(kEveryProbe),
                         testing::PrintToStringParamName());

TEST_P(BesideABacklog, OfShortTasksItGoesAhead) {
  EXPECT_LT(share_ahead({.procs = 2}, 100'000, [] { compute_for(200us); }), 0.5);
}

TEST_P(BesideABacklog, OfLongJobsItGoesAhead) {
  EXPECT_LT(share_ahead({.procs = 2}, 2'000, [] { compute_for(8ms); }), 0.5);
}

TEST(Loan, ALoopLendsItsProcessorAgainAndAgainToTheSameFewThreads) {
  if (kTsan || kAsan) GTEST_SKIP() << "under a sanitizer no goroutine is light";
  for (const bool cooperates : {false, true}) {
    Hog hog(10 * Hog::kManySlices);
    Runtime runtime({.procs = 1});
    runtime.run([&] {
      go([&] {
        for (Mutex mutex; hog.goes_on();) {
          if (cooperates) const std::lock_guard guard(mutex);
        }
      });
      while (stats().loans < 20 && hog.gave_way()) sleep_for(500us);
      hog.stop();
    });
    EXPECT_TRUE(hog.gave_way());
    EXPECT_LE(runtime.stats().threads, 6);
  }
}

TEST(Loan, EndlessLoopsStillTakeTurns) {
  constexpr int kLoops = 4;
  Hog hog(10 * Hog::kManySlices);
  std::atomic<int> last = -1;
  std::array<std::atomic<int>, kLoops> turns{};
  const auto take_turns = [&](int loop) {
    while (hog.goes_on()) {
      if (last.exchange(loop) != loop) ++turns.at(static_cast<std::size_t>(loop));
    }
  };
  run(
      [&] {
        for (int loop = 0; loop < kLoops; ++loop) go([&, loop] { take_turns(loop); });
        const auto all_had_turns = [&] {
          return std::ranges::all_of(turns,
                                     [](const std::atomic<int>& count) { return count > 1; });
        };
        while (!all_had_turns() && hog.gave_way()) sleep_for(200us);
        hog.stop();
      },
      {.procs = 1});
  EXPECT_TRUE(hog.gave_way());
}

TEST(Loan, HeavyRequestsAfterLightOnesStartNoStormOfThreads) {
  const auto serve = [] {
    go_and_wait(100, [](int) {
      sleep_for(1ms);
      sleep_for(1ms);
      compute_for(8ms);
    });
    return stats().threads;
  };
  EXPECT_LE(run(serve, {.procs = 1}), 30);
}

// One thread, so that the jobs get no CPU but their share of the P.
TEST(Share, AFloodOfQuickWakersLeavesTheJobsTheirs) {
  constexpr int kRounds = 300;
  std::atomic<int> quick_rounds = 0;
  std::atomic<bool> done = false;
  const auto flood = [&](int) {
    for (; !done && quick_rounds < 100 * kRounds; ++quick_rounds) {
      sleep_for(1us);
      compute_for(50us);
    }
  };
  const auto jobs_beside_flood = [&] {
    go([&] {
      for (int round = 0; round < kRounds; ++round) {
        compute_for(500us);
        yield();
      }
      done = true;
    });
    go_and_wait(20, flood);
  };
  run(jobs_beside_flood, {.procs = 1, .max_threads = 1});
  EXPECT_LT(quick_rounds, 100 * kRounds);
}

// Each connection always has a byte on its way, so the poller never runs dry.
TEST(Share, ABusyNetworkLeavesTimersTheirs) {
  constexpr int kPairs = 200;
  constexpr int kMostEchoes = 2'000 * kPairs;
  std::atomic<int> echoes = 0;
  std::atomic<bool> slept = false;
  const auto echo = [&](const net::Conn& conn) {
    std::array<char, 1> byte{};
    while (!slept && echoes < kMostEchoes && conn.read(byte).value_or(0) == 1 &&
           conn.write("x").ok()) {
      compute_for(10us);
      ++echoes;
    }
  };
  const auto sleep_beside_echoes = [&] {
    const net::Listener listener = net::listen("127.0.0.1:0").value();
    std::vector<net::Conn> ends;
    for (int pair = 0; pair < kPairs; ++pair) {
      ends.push_back(net::dial(listener.address()).value());
      ends.push_back(listener.accept().value());
      EXPECT_TRUE(ends.back().write("x").ok());
    }
    for (net::Conn& end : ends) go([&, conn = std::move(end)] { echo(conn); });
    while (echoes < 10 * kPairs) sleep_for(1ms);
    for (int probe = 0; probe < kProbes; ++probe) sleep_for(1ms);
    slept = true;
  };
  run(sleep_beside_echoes, {.procs = 1});
  EXPECT_LT(echoes, kMostEchoes);
}

TEST(NoSpareThread, APinnedYielderPassesItsProcessorToAThreadThatWaits) {
  Hog hog;
  std::atomic<bool> pinned = false;
  const auto block_beside_yielder = [&] {
    go([&] {
      const PinThread pin;
      pinned = true;
      while (hog.goes_on()) yield();
    });
    blocking([&] { EXPECT_TRUE(eventually([&] { return pinned.load(); })); });
    hog.stop();
  };
  run(block_beside_yielder, {.procs = 1, .max_threads = 2});
  EXPECT_TRUE(hog.gave_way());
}

// The calls are slow enough to offer the P, and too short for sysmon to step in.
TEST(NoSpareThread, ALoopOfBlockingCallsGivesWayBetweenThem) {
  constexpr int kSleeps = 100;
  constexpr int kMostCalls = 200 * kSleeps;
  int calls = 0;
  std::atomic<bool> slept = false;
  const auto sleep_beside_calls = [&] {
    go([&] {
      for (Mutex mutex; !slept && calls < kMostCalls; ++calls) {
        blocking([] { compute_for(50us); });
        const std::lock_guard guard(mutex);
      }
    });
    for (int sleep = 0; sleep < kSleeps; ++sleep) sleep_for(100us);
    slept = true;
  };
  run(sleep_beside_calls, {.procs = 1, .max_threads = 1});
  EXPECT_LT(calls, kMostCalls);
}

TEST(Share, AnExchangeIsNotCutIntoSlicesByTheGlobalQueue) {
  Hog hog;
  Runtime runtime({.procs = 1, .max_threads = 1});
  runtime.run([&] {
    go([&] {
      for (Mutex mutex; hog.goes_on();) const std::lock_guard guard(mutex);
    });
    yield();
    const Chan<int> ball;
    go([ball] {
      while (ball.recv()) ball.send(0);
    });
    for (int trip = 0; trip < 100; ++trip) {
      ball.send(0);
      ball.recv();
    }
    ball.close();
    hog.stop();
  });
  EXPECT_LT(runtime.stats().preemptions, 50U);
}

// Sysmon cannot have taken the P, since there is no thread to give it to.
TEST(Blocking, ACallThatHasBeenSlowLeavesItsProcessorAndAQuickOneKeepsIt) {
  const auto handoffs_in = [](std::chrono::microseconds length) {
    const auto call = [&] { blocking([&] { std::this_thread::sleep_for(length); }); };
    for (int lesson = 0; lesson < 3; ++lesson) call();
    const std::uint64_t before = stats().handoffs;
    for (int i = 0; i < 100; ++i) call();
    return stats().handoffs - before;
  };
  Runtime runtime({.procs = 1, .max_threads = 1});
  EXPECT_EQ(runtime.run([&] { return handoffs_in(100us); }), 100U);
  EXPECT_LT(runtime.run([&] { return handoffs_in(0us); }), 50U);
}

TEST(Delays, CountEveryRunAndShowAWait) {
  constexpr int kYields = 20'000;
  const auto wait_and_yield = [] {
    go([] {});
    compute_for(5ms);
    go_and_wait(2, [](int) {
      for (int i = 0; i < kYields; ++i) yield();
    });
    return stats();
  };
  const Stats stats = run(wait_and_yield, {.procs = 1, .max_threads = 1});
  EXPECT_NEAR(static_cast<double>(stats.delays.count()),
              static_cast<double>(stats.processors[0].runs), 300);
  EXPECT_GT(stats.delays.quantile(1), 5ms);
  EXPECT_LT(stats.delays.quantile(0.5), stats.delays.quantile(1));
  EXPECT_GE(stats.delays.total, 5ms);
}

TEST(Delays, AQuantileIsABucketsLimit) {
  DelayHistogram histogram;
  EXPECT_EQ(histogram.quantile(0.5), 0us);
  histogram.counts[3] = 95;
  histogram.counts[10] = 5;
  EXPECT_EQ(histogram.quantile(0), 8us);
  EXPECT_EQ(histogram.quantile(0.95), 8us);
  EXPECT_EQ(histogram.quantile(0.96), 1024us);
  EXPECT_THROW(histogram.quantile(95), std::invalid_argument);
}

}  // namespace
}  // namespace weft::internal
