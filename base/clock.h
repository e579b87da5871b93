// The one clock: steady_clock, or a model's virtual time.

#ifndef WEFT_BASE_CLOCK_H_
#define WEFT_BASE_CLOCK_H_

#include <algorithm>
#include <chrono>
#include <cmath>
#include <type_traits>

#include "weft/base/seam.h"
#include "weft/base/seam_types.h"

namespace weft::internal {

using seam::now;

// Any duration, with no overflow. It is exact for whole nanoseconds that fit in a Duration.
template <typename Rep, typename Period>
long double in_nanoseconds(std::chrono::duration<Rep, Period> span) {
  constexpr long double kScale = static_cast<long double>(Period::num) * 1e9L / Period::den;
  return static_cast<long double>(span.count()) * kScale;
}

// The time `delay` after `start`, rounded up, and at most kLatest. A negative delay gives `start`.
template <typename Rep, typename Period>
TimePoint deadline_after(std::chrono::duration<Rep, Period> delay, TimePoint start = now()) {
  if (!(delay > delay.zero())) return start;
  const Duration::rep room = (kLatest - start).count();
  Duration::rep nanos = 0;
  if constexpr (std::is_integral_v<Rep> && std::nano::den % Period::den == 0) {
    if (__builtin_mul_overflow(delay.count(), Period::num, &nanos) ||
        __builtin_mul_overflow(nanos, std::nano::den / Period::den, &nanos)) {
      return kLatest;
    }
  } else {
    const long double whole = std::ceil(in_nanoseconds(delay));
    nanos = whole < static_cast<long double>(room) ? static_cast<Duration::rep>(whole) : room;
  }
  return start + Duration(std::min(nanos, room));
}

template <typename Clock>
concept OtherClock = !std::is_same_v<Clock, TimePoint::clock>;

// A deadline on any clock, as one on ours; the epoch if another clock has passed it. That clock may
// run slow or be set back, so a wait that reaches the result must ask again.
template <typename Clock, typename ClockDuration>
TimePoint to_deadline(std::chrono::time_point<Clock, ClockDuration> when) {
  if constexpr (OtherClock<Clock>) {
    const long double left =
        in_nanoseconds(when.time_since_epoch()) - in_nanoseconds(Clock::now().time_since_epoch());
    if (!(left > 0)) return {};
    return deadline_after(std::chrono::duration<long double, std::nano>(left));
  } else {
    return deadline_after(when.time_since_epoch(), TimePoint{});
  }
}

// By its own clock.
template <typename Clock, typename ClockDuration>
bool has_passed(std::chrono::time_point<Clock, ClockDuration> when) {
  return to_deadline(when) <= (OtherClock<Clock> ? TimePoint{} : now());
}

}  // namespace weft::internal

#endif  // WEFT_BASE_CLOCK_H_
