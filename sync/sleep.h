// Sleeping. A goroutine leaves its thread to others meanwhile; a plain thread just sleeps.
//
// A sleep never ends early, unless its token is stopped. One whose time has already come does not
// park, but still lets a goroutine end its time slice.

#ifndef WEFT_SYNC_SLEEP_H_
#define WEFT_SYNC_SLEEP_H_

#include <chrono>
#include <stop_token>

#include "weft/base/clock.h"
#include "weft/base/wait_queue.h"
#include "weft/base/waiter.h"

namespace weft {
namespace internal {

// Returns false if `stop`, which may be null, ended the sleep.
inline bool doze_until(TimePoint deadline, const std::stop_token* stop) {
  constexpr WaitReason kReason{"sleep"};
  if (stop == nullptr) return !Waiter().park_until(deadline, kReason);
  return Wait(Wait::Claimants::kMany).park_within({deadline, stop}, kReason) == WaitEnd::kTimedOut;
}

template <typename Rep, typename Period>
bool stoppable_sleep_for(std::chrono::duration<Rep, Period> delay, const std::stop_token* stop) {
  const TimePoint deadline = deadline_after(delay);  // Giving way counts towards the sleep.
  preemption_point();
  if (stop != nullptr && stop->stop_requested()) return false;
  return !(delay > delay.zero()) || doze_until(deadline, stop);
}

template <typename Clock, typename ClockDuration>
bool stoppable_sleep_until(std::chrono::time_point<Clock, ClockDuration> when,
                           const std::stop_token* stop) {
  preemption_point();
  if (stop != nullptr && stop->stop_requested()) return false;
  while (!has_passed(when)) {
    if (!doze_until(to_deadline(when), stop)) return false;
  }
  return true;
}

}  // namespace internal

template <typename Rep, typename Period>
void sleep_for(std::chrono::duration<Rep, Period> delay) {
  internal::stoppable_sleep_for(delay, nullptr);
}

template <typename Clock, typename ClockDuration>
void sleep_until(std::chrono::time_point<Clock, ClockDuration> when) {
  internal::stoppable_sleep_until(when, nullptr);
}

// These return true after a full sleep, and false once `stop` is requested.

template <typename Rep, typename Period>
bool sleep_for(std::chrono::duration<Rep, Period> delay, const std::stop_token& stop) {
  return internal::stoppable_sleep_for(delay, &stop);
}

template <typename Clock, typename ClockDuration>
bool sleep_until(std::chrono::time_point<Clock, ClockDuration> when, const std::stop_token& stop) {
  return internal::stoppable_sleep_until(when, &stop);
}

}  // namespace weft

#endif  // WEFT_SYNC_SLEEP_H_
