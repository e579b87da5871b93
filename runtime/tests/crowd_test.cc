// What many goroutines on one object cost, and how they share it. Costs are counts of switches.

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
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

// On a busy machine ticks are missed, and for a round the takers' alarms are then early. That costs
// each three wake-ups at most: the early alarm, the news that it is first, and its tick.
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
    EXPECT_LE(total_runs() - before, 3 * ((now() - start) / 2ms) + kTakers);
  };
  run(main, kOneThread);
}

struct Events {
  Chan<int> chan;
  std::stop_source stop;
};

// Counts how often each of two cases wins, when `ready` readies both while the select is parked.
void expect_even_odds(int (*choose)(const Events&), void (*ready)(Events&)) {
  constexpr int kRounds = 400;
  int seconds = 0;
  for (int round = 0; round < kRounds; ++round) {
    Events events;
    TaskGroup group;
    group.go([&] { ready(events); });
    seconds += choose(events);
    group.wait();
  }
  EXPECT_NEAR(seconds, 0.5 * kRounds, 0.2 * kRounds);  // Eight standard deviations.
}

TEST(ParkedSelect, ChoosesEvenlyAmongCasesThatOneEventMakesReady) {
  static constexpr auto kFirst = [](auto&&...) { return 0; };
  static constexpr auto kSecond = [](auto&&...) { return 1; };
  const auto main = [] {
    const auto send = [](Events& e) { e.chan.send(0); };
    const auto recv_twice = [](const Events& e) {
      return select(on_recv(e.chan, kFirst), on_recv(e.chan, kSecond));
    };
    const auto send_twice = [](const Events& e) {
      return select(on_send(e.chan, 0, kFirst), on_send(e.chan, 0, kSecond));
    };
    const auto time_out_twice = [](const Events&) {
      return select(on_timeout(1us, kFirst), on_timeout(1us, kSecond));
    };
    const auto stop_twice = [](const Events& e) {
      return select(on_stop(e.stop.get_token(), kFirst), on_stop(e.stop.get_token(), kSecond));
    };
    const auto recv_twice_from_list = [](const Events& e) {
      SelectList<int> list;
      list.add(on_recv(e.chan, kFirst));
      list.add(on_recv(e.chan, kSecond));
      return select(list);
    };
    expect_even_odds(recv_twice, send);
    expect_even_odds(recv_twice, [](Events& e) { e.chan.close(); });
    expect_even_odds(send_twice, [](Events& e) { e.chan.recv(); });
    expect_even_odds(time_out_twice, [](Events&) {});
    expect_even_odds(stop_twice, [](Events& e) { e.stop.request_stop(); });
    expect_even_odds(recv_twice_from_list, send);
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
    std::atomic<int> backlog = 0;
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
