// Lets threads and goroutines wait for a queue, or for anything else that has no lock to wait
// under.
//
//   if (queue.try_push(job)) pushed.notify_one();          // A producer.
//   Job job = *pushed.wait([&] { return queue.pop(); });   // A consumer.
//
// A wait calls its `attempt` until that returns something true, and returns it. Between attempts it
// sleeps until a notification. So change the state first, with any memory order, and then notify.
// Use notify_one() only where any of the waiters can use the change, and one uses it up.
//
// Any thread or goroutine may call anything. A goroutine may change threads in a wait, and never in
// a notification. Destroy it when no call is running.
//
// While nobody has waited lately, a notification is two loads: no fence and no write. The first
// waiter pays for that by arming the count with a heavy fence. Notifications then take the lock,
// which orders them with all later waits, until enough of them in a row have found nobody asleep.
//
//   - A waiter reads the epoch, makes an attempt, and sleeps only if the epoch is still the same.
//   - A notification that finds the count armed changes the epoch.
//   - It is never disarmed while a waiter sleeps, nor without a change of the epoch.

#ifndef WEFT_QUEUES_EVENT_COUNT_H_
#define WEFT_QUEUES_EVENT_COUNT_H_

#include <chrono>
#include <cstdint>
#include <mutex>
#include <stop_token>
#include <type_traits>

#include "weft/base/asymmetric_fence.h"
#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/lock.h"
#include "weft/base/mutant.h"
#include "weft/base/simulator.h"
#include "weft/base/wait_queue.h"
#include "weft/base/waiter.h"

namespace weft {

class EventCount {
 public:
  EventCount() { internal::enable_light_fences(); }
  EventCount(const EventCount&) = delete;
  EventCount& operator=(const EventCount&) = delete;

  // Wakes the oldest sleeper.
  void notify_one() {
    internal::simulation_point("EventCount::notify_one");
    if (is_armed()) [[unlikely]] {
      end_epoch(/*wake_all=*/false);
    }
  }

  void notify_all() {
    internal::simulation_point("EventCount::notify_all");
    if (is_armed()) [[unlikely]] {
      end_epoch(/*wake_all=*/true);
    }
  }

  template <typename Attempt>
  auto wait(Attempt attempt) {
    return wait_within({}, attempt);
  }

  // At the deadline or the stop, these return what one last attempt does.

  template <typename Rep, typename Period, typename Attempt>
  auto wait_for(std::chrono::duration<Rep, Period> timeout, Attempt attempt) {
    return wait_within({internal::deadline_after(timeout)}, attempt);
  }

  template <typename Clock, typename ClockDuration, typename Attempt>
  auto wait_until(std::chrono::time_point<Clock, ClockDuration> deadline, Attempt attempt) {
    return wait_within(internal::WaitLimit::until(deadline), attempt);
  }

  template <typename Attempt>
  auto wait(const std::stop_token& stop, Attempt attempt) {
    return wait_within({kNever, &stop}, attempt);
  }

  template <typename Rep, typename Period, typename Attempt>
  auto wait_for(const std::stop_token& stop, std::chrono::duration<Rep, Period> timeout,
                Attempt attempt) {
    return wait_within({internal::deadline_after(timeout), &stop}, attempt);
  }

  template <typename Clock, typename ClockDuration, typename Attempt>
  auto wait_until(const std::stop_token& stop,
                  std::chrono::time_point<Clock, ClockDuration> deadline, Attempt attempt) {
    return wait_within(internal::WaitLimit::until(deadline, &stop), attempt);
  }

 private:
  // Taking the lock this often costs about as much as the heavy fence that it may save.
  static constexpr int kVainNotifications = internal::kModelBuild ? 1 : 256;

  // Passes a notification on if the attempt that it woke throws.
  struct Debt {
    ~Debt() {
      if (owed && !internal::mutant::dropped()) count.notify_one();
    }

    EventCount& count;
    bool owed = false;
  };

  bool is_armed() const {
    internal::light_fence();  // With the heavy fence in arm().
    return armed_.load(relaxed);
  }

  // Returns the epoch. From now on, each change is either visible or followed by another epoch.
  std::uint64_t arm() {
    const std::lock_guard guard(lock_);
    vain_notifications_.set(0);
    if (!armed_.load(relaxed)) {
      armed_.store(true, relaxed);
      internal::heavy_fence();  // With the light fence in is_armed().
    }
    return epoch_.get();
  }

  [[gnu::noinline]] void end_epoch(bool wake_all) {
    internal::WakeList woken;
    const std::lock_guard guard(lock_);
    ++epoch_.mut();
    if (sleepers_.looks_empty()) {
      if (++vain_notifications_.mut() == kVainNotifications) armed_.store(false, relaxed);
    } else if (wake_all) {
      sleepers_.claim_all(woken);
    } else {
      sleepers_.claim_one(woken);
    }
  }

  internal::WaitEnd sleep_during(std::uint64_t epoch, internal::WaitLimit limit) {
    internal::LockHold guard(lock_);
    if (epoch_.get() != epoch) return internal::WaitEnd::kWoken;
    internal::WaitNode node;
    return sleepers_.wait(node, guard, limit, {"event count", this});
  }

  template <typename Attempt>
  std::decay_t<std::invoke_result_t<Attempt&>> wait_within(internal::WaitLimit limit,
                                                           Attempt& attempt) {
    Debt debt{*this};
    const auto pay = [&] {
      auto result = attempt();
      debt.owed = false;
      return result;
    };
    while (true) {
      internal::preemption_point("EventCount::wait");
      // Endless notifications would keep it from sleeping, and so from meeting its limit there.
      const bool is_last = limit.stopped() || limit.has_expired();
      if (auto result = pay(); result || is_last) return result;
      const std::uint64_t epoch = arm();
      if (auto result = attempt()) return result;
      if (sleep_during(epoch, limit) != internal::WaitEnd::kWoken) return attempt();
      debt.owed = true;
    }
  }

  // Written under lock_. Every notification reads it, so it has a line to itself.
  alignas(internal::kCacheLine) Atomic<bool> armed_ = false;

  alignas(internal::kCacheLine) internal::Lock lock_;
  Shared<int> vain_notifications_ = 0;  // Since the last arm().
  Shared<std::uint64_t> epoch_ = 0;
  internal::WaitQueue sleepers_;
};

}  // namespace weft

#endif  // WEFT_QUEUES_EVENT_COUNT_H_
