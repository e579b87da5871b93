// System calls for code that may change threads.

#ifndef WEFT_BASE_OS_SYSCALL_H_
#define WEFT_BASE_OS_SYSCALL_H_

#include <cerrno>
#include <chrono>
#include <cstdint>
#include <ctime>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/config.h"

namespace weft::internal {

// Returns the result of `call()`, or minus its errno value, and leaves errno as it was. It is
// opaque because a compiler may keep errno's address across a wait, which may end on another
// thread.
template <typename Call>
WEFT_OPAQUE long system_call(Call call) {
  const int saved = errno;
  const long result = call();
  return result >= 0 ? result : -std::exchange(errno, saved);
}

inline int error_of(long result) { return result < 0 ? static_cast<int>(-result) : 0; }

// Zero if `deadline` has passed.
inline timespec time_until(TimePoint deadline) {
  const TimePoint start = now();
  if (deadline <= start) return {};
  const std::int64_t nanos = std::chrono::nanoseconds(deadline - start).count();
  return {.tv_sec = nanos / 1'000'000'000, .tv_nsec = nanos % 1'000'000'000};
}

}  // namespace weft::internal

#endif  // WEFT_BASE_OS_SYSCALL_H_
