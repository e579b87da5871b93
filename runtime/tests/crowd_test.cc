// What many goroutines on one object cost, and how they share it. Costs are counts of switches.

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <mutex>
#include <stop_token>
#include <vector>

#include "weft/channel/select_list.h"
#include "weft/channel/ticker.h"
#include "weft/runtime/task_group.h"
#include "weft/runtime/tests/test_support.h"
#include "weft/sync/mutex.h"
#include "weft/sync/semaphore.h"
#include "weft/sync/shared_mutex.h"
#include "weft/sync/sleep.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""us;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""h;

constexpr Options kOneThread = {.procs = 1, .max_threads = 1};

std::int64_t total_runs() { return static_cast<std::int64_t>(stats().processors.front().runs); }

using TakeTick = bool (*)(Ticker&, const std::stop_token&);
bool wait_for_tick(Ticker& ticker, const std::stop_token& stop) {
  return ticker.wait(stop).has_value();
}
bool select_tick(Ticker& ticker, const std::stop_token& stop) {
  return select(on_tick(ticker, [] { return true; }), on_stop(stop, [] { return false; }));
}
bool select_tick_from_list(Ticker& ticker, const std::stop_token& stop) {
  SelectList<bool> cases;
  cases.add(on_tick(ticker, [] { return true; }));
  cases.add(on_stop(stop, [] { return false; }));
  return select(cases);
}

class TickerCrowd : public testing::TestWithParam<TakeTick> {};
INSTANTIATE_TEST_SUITE_P(Ways, TickerCrowd,
                         testing::Values(wait_for_tick, select_tick, select_tick_from_list));

// A tick that a busy machine misses may cost a wake-up too, so they are counted by the period.
TEST_P(TickerCrowd, EachTickWakesAboutOneAndAllGetTheirTurn) {
  constexpr int kTakers = 50;
  const auto main = [] {
    Ticker ticker(1h);
    WaitGroup unserved;
    unserved.add(kTakers);
    TaskGroup group;
    for (int i = 0; i < kTakers; ++i) {
      group.go([&](const std::stop_token& stop) {
        for (int taken = 0; GetParam()(ticker, stop);) {
          if (++taken == 3) unserved.done();
        }
      });
    }
    while (total_runs() <= kTakers) yield();
    const std::int64_t before = total_runs();
    const TimePoint start = now();
    ticker.reset(2ms);
    ASSERT_TRUE(unserved.wait_for(std::chrono::seconds(30)));
    EXPECT_LE(total_runs() - before, 2 * ((now() - start) / 2ms) + kTakers);
  };
  run(main, kOneThread);
}

// Counts how often each of two cases wins, when `ready` makes both ready while the select is
// parked.
void expect_even_odds(const std::function<int()>& choose, const std::function<void()>& ready) {
  constexpr int kRounds = 400;
  int seconds = 0;
  for (int round = 0; round < kRounds; ++round) {
    TaskGroup group;
    group.go(ready);
    seconds += choose();
    group.wait();
  }
  EXPECT_NEAR(seconds, 0.5 * kRounds, 0.2 * kRounds);  // Eight standard deviations.
}

TEST(ParkedSelect, ChoosesEvenlyAmongCasesThatOneEventMakesReady) {
  const auto main = [] {
    const auto first = [](auto&&...) { return 0; };
    const auto second = [](auto&&...) { return 1; };
    Chan<int> chan;
    const auto recv_twice = [&] {
      const Chan<int> own = chan;  // At the end of a slice, the other goroutine may replace `chan`.
      return select(on_recv(own, first), on_recv(own, second));
    };
    expect_even_odds(recv_twice, [&] { chan.send(0); });
    expect_even_odds(recv_twice, [&] { std::exchange(chan, Chan<int>()).close(); });
    expect_even_odds([&] { return select(on_send(chan, 0, first), on_send(chan, 0, second)); },
                     [&] { chan.recv(); });
    expect_even_odds([&] { return select(on_timeout(1us, first), on_timeout(1us, second)); },
                     [] {});
    std::stop_source stop;
    expect_even_odds(
        [&] { return select(on_stop(stop.get_token(), first), on_stop(stop.get_token(), second)); },
        [&] { std::exchange(stop, {}).request_stop(); });
    SelectList<int> list;
    list.add(on_recv(chan, first));
    list.add(on_recv(chan, second));
    expect_even_odds([&] { return select(list); }, [&] { chan.send(0); });
  };
  run(main, kOneThread);
}

struct OnePermit : Semaphore {
  OnePermit() : Semaphore(1) {}
  void lock() { acquire(); }
  void unlock() { release(); }
};
struct OneTimedPermit : OnePermit {
  void lock() { ASSERT_TRUE(try_acquire_for(1h)); }
};

template <typename Lockable>
class LockCrowd : public testing::Test {};
using Lockables = testing::Types<Mutex, SharedMutex, OnePermit, OneTimedPermit>;
TYPED_TEST_SUITE(LockCrowd, Lockables);

// In a convoy, each turn is a switch.
TYPED_TEST(LockCrowd, LeavesTheConvoyThatOneSlowHolderCaused) {
  if (kTsan || kAsan) GTEST_SKIP() << "a sanitizer makes a turn as slow as a switch";
  constexpr int kCrowd = 2000;
  constexpr int kTurns = 200;
  const auto main = [] {
    TypeParam lock;
    TaskGroup group;
    int arrived = 0;
    lock.lock();
    for (int i = 0; i < kCrowd; ++i) {
      group.go([&] {
        ++arrived;
        for (int turn = 0; turn < kTurns; ++turn) const std::lock_guard guard(lock);
      });
    }
    do {
      sleep_for(2ms);  // Longer than a waiter's patience.
    } while (arrived < kCrowd);
    const std::int64_t before = total_runs();
    lock.unlock();
    group.wait();
    return total_runs() - before;
  };
  EXPECT_LT(run(main, kOneThread), kCrowd * kTurns / 4);
}

// A slice's worth is some hundreds. No signal suspends the spawner, which leaves it all to go().
TEST(Spawner, ThatNeverWaitsIsHeldBehindItsBacklog) {
  if (kTsan || kAsan) GTEST_SKIP() << "a sanitizer makes a spawn as slow as a goroutine";
  constexpr int kSpawns = 20'000;
  std::atomic<int> backlog = 0;
  const auto main = [&] {
    int peak = 0;
    for (int i = 0; i < kSpawns; ++i) {
      peak = std::max(peak, ++backlog);
      go([&] {
        compute_for(120us);
        --backlog;
      });
      compute_for(20us);
    }
    return peak;
  };
  EXPECT_LT(run(main, {.procs = 1, .preempt_signal = 0}), kSpawns / 2);
}

TEST(Spawner, ThatYieldsNowAndThenWaitsBehindItsBacklog) {
  constexpr int kBatch = 1000;
  const auto main = [] {
    WaitGroup all;
    int backlog = 0;
    for (int batch = 0; batch < 5; ++batch) {
      all.add(kBatch);
      for (int i = 0; i < kBatch; ++i, ++backlog) {
        go([&] {
          --backlog;
          all.done();
        });
      }
      yield();
      EXPECT_LT(backlog, kBatch / 2);
    }
    all.wait();
  };
  run(main, kOneThread);
}

}  // namespace
}  // namespace weft::internal
