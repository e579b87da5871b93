// Every timed call keeps to the caller's own clock, however late the deadline.

#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <map>
#include <stop_token>
#include <string>

#include "weft/channel/select.h"
#include "weft/channel/ticker.h"
#include "weft/runtime/task_group.h"
#include "weft/runtime/tests/test_support.h"
#include "weft/sync/cond_var.h"
#include "weft/sync/mutex.h"
#include "weft/sync/semaphore.h"
#include "weft/sync/sleep.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""h;

// It runs at a quarter of the true speed, in units of its own.
struct SlowClock {
  using duration = std::chrono::duration<std::int64_t, std::ratio<1, 1 << 20>>;
  using rep = duration::rep;
  using period = duration::period;
  using time_point = std::chrono::time_point<SlowClock>;
  [[maybe_unused]] static constexpr bool is_steady = false;

  static time_point now() {
    return time_point(duration(internal::now().time_since_epoch().count() / 3815));
  }
};

// Each waits for something that never comes.
template <typename When>
std::map<std::string, std::function<void(When)>> waits_until() {
  static const std::stop_source stop;
  const auto with_condition = [](auto wait) {
    return [wait](When when) {
      Mutex mutex;
      CondVar condition;
      const std::lock_guard guard(mutex);
      EXPECT_FALSE(wait(condition, mutex, when));
    };
  };
  static constexpr auto kFalse = [] { return false; };
  return {
      {"sleep", [](When when) { sleep_until(when); }},
      {"sleep, token", [](When when) { EXPECT_TRUE(sleep_until(when, stop.get_token())); }},
      {"send",
       [](When when) { EXPECT_EQ(Chan<int>().send_until(1, when), ChanStatus::kTimedOut); }},
      {"receive", [](When when) { EXPECT_FALSE(Chan<int>().recv_until(when)); }},
      {"nil", [](When when) { EXPECT_FALSE(Chan<int>(nullptr).recv_until(when)); }},
      {"select", [](When when) { select(on_deadline(when, [] {})); }},
      {"semaphore", [](When when) { EXPECT_FALSE(Semaphore(0).try_acquire_until(when)); }},
      {"wait group",
       [](When when) {
         WaitGroup group;
         group.add(1);
         EXPECT_FALSE(group.wait_until(when));
       }},
      {"task group",
       [](When when) {
         Runtime runtime({.procs = 1});
         TaskGroup group(runtime);
         group.go([](const std::stop_token& own) { static_cast<void>(Chan<int>().recv(own)); });
         EXPECT_FALSE(group.wait_until(when));
       }},
      {"condition", with_condition([](CondVar& condition, Mutex& mutex, When when) {
         return condition.wait_until(mutex, when) == std::cv_status::no_timeout;
       })},
      {"condition, predicate", with_condition([](CondVar& condition, Mutex& mutex, When when) {
         return condition.wait_until(mutex, when, kFalse);
       })},
      {"condition, token", with_condition([](CondVar& condition, Mutex& mutex, When when) {
         return condition.wait_until(mutex, stop.get_token(), when, kFalse);
       })},
  };
}

TEST(Deadline, OnASlowClockIsNeverEarlyForAThreadOrAGoroutine) {
  const auto try_each = [] {
    for (const auto& [name, wait] : waits_until<SlowClock::time_point>()) {
      const SlowClock::time_point when = SlowClock::now() + SlowClock::duration(2000);
      wait(when);
      EXPECT_GE(SlowClock::now(), when) << name;
    }
  };
  try_each();
  run(try_each, {.procs = 2});
}

// Parks, and then has the process end well unless the detector has ended it first. That looks twice
// a second, and does not count an alarm.
void outlast_the_detector(const std::function<void()>& wait, bool on_goroutine) {
  std::signal(SIGALRM, [](int) { _exit(0); });
  ualarm(900'000, 0);
  Runtime runtime({.procs = 1});
  on_goroutine ? runtime.run(wait) : wait();
  _exit(1);
}

TEST(DeadlineDeathTest, TooLateToRepresentIsNoDeadlock) {
  if (kTsan) GTEST_SKIP() << "ThreadSanitizer's own thread hides every deadlock";
  using Hours = std::chrono::hours;
  const auto ends_well = testing::ExitedWithCode(0);
  EXPECT_EXIT(outlast_the_detector([] { sleep_for(Duration::max()); }, false), ends_well, "");
  for (const std::function<void()>& wait : std::initializer_list<std::function<void()>>{
           [] { sleep_until(TimePoint::max()); },
           [] { static_cast<void>(Chan<int>().recv_until(std::chrono::sys_days::max())); },
           [] { select(on_timeout(Hours::max(), [] {})); },
           [] { Ticker(Hours::max()).wait(); },
       }) {
    EXPECT_EXIT(outlast_the_detector(wait, true), ends_well, "");
  }
}

}  // namespace
}  // namespace weft::internal
