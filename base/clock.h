// The one clock: steady_clock, or a model's virtual time.

#ifndef WEFT_BASE_CLOCK_H_
#define WEFT_BASE_CLOCK_H_

#include <chrono>

#include "weft/base/seam.h"
#include "weft/base/seam_types.h"

namespace weft::internal {

using seam::now;

// The time `delay` after `start`, rounded up. A delay too long to represent, such as
// hours::max(), gives kNever; a negative one gives `start`.
template <typename Rep, typename Period>
TimePoint deadline_after(std::chrono::duration<Rep, Period> delay, TimePoint start = now()) {
  using Seconds = std::chrono::duration<double>;
  constexpr Seconds kCentury = std::chrono::years(100);
  if (!(delay > delay.zero())) return start;
  if (Seconds(delay) >= kCentury) return kNever;
  return start + std::chrono::ceil<Duration>(delay);
}

// A deadline on any clock, as one on ours. Later adjustments of that clock are not followed.
template <typename Clock, typename ClockDuration>
TimePoint to_deadline(std::chrono::time_point<Clock, ClockDuration> when) {
  using Exact = std::chrono::duration<long double, std::nano>;
  if constexpr (std::is_same_v<decltype(when), TimePoint>) {
    return when;
  } else {
    const Exact left = Exact(when.time_since_epoch()) - Exact(Clock::now().time_since_epoch());
    return deadline_after(left);
  }
}

}  // namespace weft::internal

#endif  // WEFT_BASE_CLOCK_H_
