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

// Returns false if the limit's token ended the sleep. `is_over` spares it a look at the clock.
inline bool sleep_within(WaitLimit limit, bool is_over) {
  constexpr WaitReason kReason{"sleep"};
  preemption_point("sleep");
  if (limit.stopped()) return false;
  if (is_over) return true;
  if (limit.stop == nullptr && limit.original == nullptr) {
    return !Waiter().park_until(limit.deadline, kReason);  // Nobody can claim it.
  }
  return Wait(Wait::Claimants::kMany).park_within(limit, kReason) == WaitEnd::kTimedOut;
}

}  // namespace internal

template <typename Rep, typename Period>
void sleep_for(std::chrono::duration<Rep, Period> delay) {
  internal::sleep_within({internal::deadline_after(delay), nullptr}, !(delay > delay.zero()));
}

template <typename Clock, typename ClockDuration>
void sleep_until(std::chrono::time_point<Clock, ClockDuration> when) {
  internal::sleep_within(internal::WaitLimit::until(when, nullptr), internal::has_passed(when));
}

// These return true after a full sleep, and false once `stop` is requested.

template <typename Rep, typename Period>
bool sleep_for(std::chrono::duration<Rep, Period> delay, const std::stop_token& stop) {
  return internal::sleep_within({internal::deadline_after(delay), &stop}, !(delay > delay.zero()));
}

template <typename Clock, typename ClockDuration>
bool sleep_until(std::chrono::time_point<Clock, ClockDuration> when, const std::stop_token& stop) {
  return internal::sleep_within(internal::WaitLimit::until(when, &stop),
                                internal::has_passed(when));
}

}  // namespace weft

#endif  // WEFT_SYNC_SLEEP_H_
