#include "weft/sysmon/monitor.h"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <thread>
#include <vector>

namespace weft {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""us;

constexpr Duration kDormant = Duration::max();

// Records each sleep, and ends it at once, `lateness` after its deadline.
struct MockClock {
  TimePoint now() const { return time; }

  void sleep_until(TimePoint deadline) {
    sleeps.push_back(deadline == kNever ? kDormant : deadline - time);
    time = (deadline == kNever ? time + std::chrono::hours(1) : deadline) + lateness;
    if (during_sleep) during_sleep();
  }

  void interrupt() { ++interrupts; }

  TimePoint time{std::chrono::hours(1)};
  Duration lateness{};
  std::vector<Duration> sleeps;
  std::function<void()> during_sleep;
  int interrupts = 0;
};

// Runs the monitor for `count` looks, each of which is told its number.
void run_looks(Monitor<MockClock>& monitor, int count, const std::function<Look(int, Tick)>& look) {
  int number = 0;
  monitor.run([&](Tick tick) {
    EXPECT_EQ(tick.now, monitor.clock().time);
    if (number + 1 == count) monitor.stop();
    return look(number++, tick);
  });
  EXPECT_EQ(number, count);
}

TEST(Monitor, SleepDoublesAfterFiftyQuietLooksUpToTenMilliseconds) {
  Monitor<MockClock> monitor;
  run_looks(monitor, 61, [](int number, Tick /*tick*/) {
    return Look{number == 0 ? Activity::kActed : Activity::kBusy};
  });
  std::vector<Duration> expected(1 + 50, 20us);
  expected.insert(expected.end(),
                  {40us, 80us, 160us, 320us, 640us, 1280us, 2560us, 5120us, 10ms, 10ms});
  EXPECT_EQ(monitor.clock().sleeps, expected);
}

TEST(Monitor, ActingStartsTheScheduleAgain) {
  Monitor<MockClock> monitor({.shortest_sleep = 1ms, .longest_sleep = 8ms, .quiet_looks = 0});
  run_looks(monitor, 5, [](int number, Tick /*tick*/) {
    return Look{number == 3 ? Activity::kActed : Activity::kBusy};
  });
  EXPECT_EQ(monitor.clock().sleeps, (std::vector<Duration>{1ms, 2ms, 4ms, 1ms, 2ms}));
}

TEST(Monitor, AgainByShortensASleepButNeverLengthensOne) {
  Monitor<MockClock> monitor({.shortest_sleep = 5ms, .longest_sleep = 5ms});
  const std::vector<Duration> asked = {1ms, 50ms, -50ms};
  run_looks(monitor, 3, [&](int number, Tick tick) {
    EXPECT_FALSE(tick.overslept);
    return Look{Activity::kBusy, tick.now + asked[static_cast<std::size_t>(number)]};
  });
  EXPECT_EQ(monitor.clock().sleeps, (std::vector<Duration>{1ms, 5ms, 0ms}));
}

TEST(Monitor, OversleptMeansLaterThanTheLongestSleep) {
  Monitor<MockClock> monitor;
  std::vector<bool> overslept;
  run_looks(monitor, 4, [&](int number, Tick tick) {
    overslept.push_back(tick.overslept);
    monitor.clock().lateness = number == 1 ? 11ms : 10ms;
    return Look{};
  });
  EXPECT_EQ(overslept, (std::vector<bool>{false, false, true, false}));
}

TEST(Monitor, GoesDormantAfterTwoIdleLooksAndHasNotOversleptWhenWoken) {
  Monitor<MockClock> monitor({.quiet_looks = 0});
  run_looks(monitor, 5, [](int number, Tick tick) {
    EXPECT_FALSE(tick.overslept);
    return Look{number == 1 || number == 4 ? Activity::kBusy : Activity::kIdle};
  });
  EXPECT_EQ(monitor.clock().sleeps, (std::vector<Duration>{20us, kDormant, 20us}));
}

TEST(Monitor, OnlyALongIdlenessStartsTheScheduleAgain) {
  for (const Duration idleness : {Duration(100us), Duration(1ms)}) {
    Monitor<MockClock> monitor({.shortest_sleep = 1ms, .longest_sleep = 8ms, .quiet_looks = 1});
    run_looks(monitor, 6, [&](int number, Tick tick) {
      return number == 3 || number == 4 ? Look{Activity::kIdle, tick.now + idleness} : Look{};
    });
    EXPECT_EQ(monitor.clock().sleeps.back(), idleness < 1ms ? 4ms : 1ms);
  }
}

TEST(Monitor, IdleLookMayStillSetADeadline) {
  Monitor<MockClock> monitor;
  run_looks(monitor, 2, [](int, Tick tick) { return Look{Activity::kIdle, tick.now + 500ms}; });
  EXPECT_EQ(monitor.clock().sleeps, std::vector<Duration>{500ms});
}

TEST(Monitor, WakeInterruptsOnlyADormantMonitorAndOnlyOnce) {
  Monitor<MockClock> monitor;
  std::vector<int> interrupts;
  monitor.clock().during_sleep = [&] {
    monitor.clock().interrupts = 0;
    monitor.wake();
    monitor.wake();
    interrupts.push_back(monitor.clock().interrupts);
  };
  run_looks(monitor, 4, [](int number, Tick /*tick*/) {
    return Look{number == 1 || number == 2 ? Activity::kIdle : Activity::kBusy};
  });
  EXPECT_EQ(interrupts, (std::vector<int>{0, 1, 0}));
}

TEST(Monitor, StopBeforeRunMeansNoLook) {
  Monitor<MockClock> monitor;
  monitor.stop();
  run_looks(monitor, 0, [](int, Tick) { return Look{}; });
}

TEST(Monitor, RefusesBadOptionsByName) {
  EXPECT_DEATH(Monitor<>({.shortest_sleep = 0ms}), "shortest_sleep");
  EXPECT_DEATH(Monitor<>({.longest_sleep = 1us}), "longest_sleep");
  EXPECT_DEATH(Monitor<>({.quiet_looks = -1}), "quiet_looks");
}

// Each request lands as the monitor goes dormant after the last. A lost wake-up hangs the test.
TEST(Monitor, NoWakeUpIsLostUnderStress) {
  constexpr int kRequests = 2000;
  Monitor monitor;
  std::atomic<bool> requested = false;
  internal::Event answered;
  int served = 0;
  const std::jthread thread([&] {
    monitor.run([&](Tick tick) {
      if (!requested.exchange(false, std::memory_order_acquire)) return Look{Activity::kIdle};
      ++served;
      answered.post();
      return Look{Activity::kActed, tick.now};
    });
  });
  for (int request = 1; request <= kRequests; ++request) {
    requested.store(true, std::memory_order_release);
    monitor.wake();
    answered.wait();
    EXPECT_EQ(served, request);
  }
  monitor.stop();
}

TEST(Heartbeat, TimesEachJobFromWhenItWasFirstSeen) {
  const TimePoint start{std::chrono::hours(1)};
  Heartbeat heartbeat;
  EXPECT_EQ(heartbeat.running_for(start), std::nullopt);
  heartbeat.begin();
  EXPECT_EQ(heartbeat.running_for(start + 1ms), 0ms);
  EXPECT_EQ(heartbeat.running_for(start + 8ms), 7ms);

  heartbeat.end();
  heartbeat.begin();
  EXPECT_EQ(heartbeat.running_for(start + 9ms), 0ms);
  heartbeat.begin();  // One job may follow another with no end().
  EXPECT_EQ(heartbeat.running_for(start + 20ms), 0ms);
  heartbeat.end();
  heartbeat.end();
  EXPECT_EQ(heartbeat.running_for(start + 30ms), std::nullopt);
}

}  // namespace
}  // namespace weft
