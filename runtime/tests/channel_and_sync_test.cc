// Channels and sync primitives from goroutines, and between goroutines and plain threads.

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <shared_mutex>
#include <stop_token>
#include <thread>
#include <vector>

#include "weft/channel/chan.h"
#include "weft/channel/select.h"
#include "weft/channel/ticker.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/tests/test_support.h"
#include "weft/sync/cond_var.h"
#include "weft/sync/mutex.h"
#include "weft/sync/once.h"
#include "weft/sync/semaphore.h"
#include "weft/sync/shared_mutex.h"
#include "weft/sync/sleep.h"
#include "weft/sync/wait_group.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using Box = std::unique_ptr<int>;

constexpr int kGoroutines = 8;
constexpr int kThreads = 2;
constexpr int kParties = kGoroutines + kThreads;

class Mixed : public internal::WithProcs {
 protected:
  static void in_runtime(const std::function<void()>& main) { run(main, options()); }

  // Runs `body` with each index below kParties, the last few on plain threads.
  static void on_goroutines_and_threads(const std::function<void(int)>& body) {
    std::vector<std::jthread> threads;
    for (int i = kGoroutines; i < kParties; ++i) threads.emplace_back(body, i);
    in_runtime([&] { internal::go_and_wait(kGoroutines, body); });
  }
};

using GoroutineChannels = Mixed;
using GoroutineSync = Mixed;
WEFT_WITH_1_2_AND_8_PROCS(GoroutineChannels);
WEFT_WITH_1_2_AND_8_PROCS(GoroutineSync);

TEST_P(GoroutineChannels, CarryEachValueOnceBetweenGoroutinesAndThreads) {
  for (const std::size_t capacity : {0, 3}) {
    const Chan<Box> chan(capacity);
    std::atomic<int> producers = kParties / 2;
    std::atomic<int> sum = 0;
    on_goroutines_and_threads([&](int index) {
      if (index % 2 == 0) {
        for (int i = 1; i <= 200; ++i) chan.send(std::make_unique<int>(i));
        if (--producers == 0) chan.close();
      } else {
        for (const Box& box : chan) sum += *box;
      }
    });
    EXPECT_EQ(sum, kParties / 2 * 200 * 201 / 2);
  }
}

TEST_P(GoroutineChannels, SelectsWithTimeoutsLoseNothing) {
  const Chan<Box> a;
  const Chan<Box> b;
  std::atomic<int> balance = 0;
  on_goroutines_and_threads([&](int index) {
    for (int i = 1; i <= 200; ++i) {
      balance +=
          select(on_send(index % 2 == 0 ? a : b, std::make_unique<int>(i), [&] { return i; }),
                 on_recv(index % 2 == 0 ? b : a, [](std::optional<Box> v) { return -**v; }),
                 on_timeout(20us, [] { return 0; }));
    }
  });
  EXPECT_EQ(balance, 0);
}

TEST_P(GoroutineChannels, OneStopEndsEveryKindOfWait) {
  for (int round = 0; round < 10; ++round) {
    std::stop_source stop;
    const std::stop_token token = stop.get_token();
    WaitGroup started;
    started.add(kParties - 1);
    const int stopper = round % 2 == 0 ? 0 : kParties - 1;
    const std::vector<std::function<bool()>> stopped_waits = {
        [&] { return Chan<int>().send(1, token) == ChanStatus::kStopped; },
        [&] { return Chan<int>().recv(token).status == ChanStatus::kStopped; },
        [&] { return select(on_stop(token, [] { return true; })); },
        [&] { return !sleep_for(1h, token); },
        [&] { return !Semaphore(0).acquire(token); },
        [&] { return !Ticker(1h).wait(token); },
    };
    on_goroutines_and_threads([&](int index) {
      if (index == stopper) {
        started.wait();
        stop.request_stop();
      } else {
        started.done();
        EXPECT_TRUE(stopped_waits[(index + round) % stopped_waits.size()]());
      }
    });
  }
}

TEST_P(GoroutineChannels, PollingSelectLetsTheSenderRun) {
  in_runtime([] {
    const Chan<int> chan(1);
    go([chan] { chan.send(7); });
    int got = 0;
    while (got == 0) {
      select(on_recv(chan, [&](std::optional<int> value) { got = *value; }), otherwise([] {}));
    }
    EXPECT_EQ(got, 7);
  });
}

TEST_P(GoroutineChannels, TickerTicksInASelectAndNeverEarly) {
  in_runtime([] {
    TimePoint last = std::chrono::steady_clock::now();
    Ticker ticker(1ms);
    const Chan<int> idle;
    for (int i = 0; i < 5; ++i) {
      const TimePoint due = select(on_tick(ticker, [](TimePoint tick) { return tick; }),
                                   on_recv(idle, [](auto /*value*/) { return TimePoint(); }));
      EXPECT_GE(due - std::exchange(last, due), 1ms);
      EXPECT_GE(std::chrono::steady_clock::now(), due);
    }
  });
}

TEST_P(GoroutineSync, LocksExcludeAcrossAYield) {
  Mutex mutex;
  SharedMutex shared;
  Semaphore semaphore(1);
  int under_mutex = 0;
  int under_shared = 0;
  int under_semaphore = 0;
  const auto slowly_increment = [](int& count) {
    const int before = count;
    if (before % 8 == 0) yield();
    count = before + 1;
  };
  on_goroutines_and_threads([&](int /*index*/) {
    for (int i = 0; i < 100; ++i) {
      semaphore.acquire();
      slowly_increment(under_semaphore);
      semaphore.release();
      {
        const std::scoped_lock both(mutex, shared);
        slowly_increment(under_mutex);
        slowly_increment(under_shared);
      }
      const std::shared_lock reading(shared);
      EXPECT_EQ(under_mutex, under_shared);
    }
  });
  EXPECT_EQ(under_mutex, kParties * 100);
  EXPECT_EQ(under_semaphore, kParties * 100);
}

// Whenever the hog is not running it holds the mutex, so the waiter needs a hand-off.
TEST_P(GoroutineSync, MutexHogDoesNotStarveAWaiter) {
  Mutex mutex;
  bool served = false;
  in_runtime([&] {
    std::unique_lock guard(mutex);
    go([&] {
      const std::lock_guard inner(mutex);
      served = true;
    });
    int rounds = 0;
    for (; !served && rounds < 10'000; ++rounds) {
      sleep_for(100us);
      guard.unlock();
      guard.lock();
    }
    EXPECT_TRUE(served);
  });
}

TEST_P(GoroutineSync, CondVarPassesATurnRound) {
  Mutex mutex;
  CondVar changed;
  int turn = 0;
  on_goroutines_and_threads([&](int index) {
    const auto mine = [&] { return turn % kParties == index; };
    for (int i = 0; i < 20; ++i) {
      std::unique_lock guard(mutex);
      if (!changed.wait_for(guard, 50us, mine)) changed.wait(guard, mine);
      ++turn;
      changed.notify_all();
    }
  });
  EXPECT_EQ(turn, kParties * 20);
}

TEST_P(GoroutineSync, OnceMayWaitWhileOthersQueue) {
  Once once;
  int runs = 0;
  on_goroutines_and_threads([&](int /*index*/) {
    once.call([&] {
      sleep_for(1ms);
      ++runs;
    });
    EXPECT_EQ(runs, 1);
  });
}

TEST_P(GoroutineSync, ObjectsOnAStackMayDieAsSoonAsTheirWaitEnds) {
  in_runtime([] {
    for (int i = 0; i < 200; ++i) {
      WaitGroup group;
      const Chan<int> chan(i % 2);
      group.add(1);
      go([&] { group.done(); });
      go([&chan, i] { chan.send(i); });
      group.wait();
      EXPECT_EQ(chan.recv(), i);
    }
  });
}

}  // namespace
}  // namespace weft
