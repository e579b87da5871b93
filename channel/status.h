// How a channel operation reports its outcome.

#ifndef WEFT_CHANNEL_STATUS_H_
#define WEFT_CHANNEL_STATUS_H_

#include <cstdint>
#include <optional>
#include <stdexcept>
#include <utility>

#include "weft/base/config.h"

namespace weft {

// Thrown by a plain send on a closed channel, and by a second close.
class ClosedChannelError : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

// The outcome of a try_, timed or stoppable call. Only kOk moves a value.
enum class ChanStatus : std::uint8_t {
  kOk,
  kClosed,    // For a receive: closed and drained.
  kNotReady,  // A try_ call would have had to wait.
  kTimedOut,
  kStopped,
};

// The outcome of a try_, timed or stoppable receive. It holds a value exactly if it is kOk.
template <typename T>
struct Received {
  explicit operator bool() const { return value.has_value(); }
  T& operator*() & { return *value; }
  const T& operator*() const& { return *value; }
  T&& operator*() && { return *std::move(value); }
  T* operator->() { return value.operator->(); }
  const T* operator->() const { return value.operator->(); }

  ChanStatus status = ChanStatus::kNotReady;
  std::optional<T> value;
};

namespace internal {

[[noreturn, gnu::cold, gnu::noinline]] inline void throw_send_on_closed() {
  throw ClosedChannelError("weft::Chan: send on a closed channel");
}

}  // namespace internal
}  // namespace weft

#endif  // WEFT_CHANNEL_STATUS_H_
