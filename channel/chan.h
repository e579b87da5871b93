// Channels with Go's semantics, for goroutines and plain threads alike.
//
// A Chan<T> is a handle: copies name the same channel, which lives as long as any of them. Any
// thread or goroutine may call any const method at any time. The handle itself is like a
// shared_ptr: do not assign to it or destroy it while another thread is starting a call on it. A
// call that is already waiting needs it no longer.
//
//   - Each value is received once, in the order sent. Waiting calls are served oldest first.
//   - A send happens before the receive that takes its value ends; a close, before a receive that
//     reports it; and the k-th receive, before the send numbered k + capacity ends.
//   - Calls take one short lock. None allocates.
//
// T needs only to be move-constructible. Its move constructor, and the destructor of a moved-from
// T, run under the channel's lock, so they must not wait or use that channel. The same goes for
// converting an rvalue of another type to T, in on_send and in the sends that return a status. If
// that move or conversion throws, so does the send; if a move out of the buffer does, so does the
// receive. The channel and its other users go on unharmed: a receive that meets a failed send is
// still starting, and needs its handle.

#ifndef WEFT_CHANNEL_CHAN_H_
#define WEFT_CHANNEL_CHAN_H_

#include <chrono>
#include <concepts>
#include <cstddef>
#include <iterator>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/simulator.h"
#include "weft/base/wait_queue.h"
#include "weft/base/waiter.h"
#include "weft/channel/channel_core.h"
#include "weft/channel/status.h"  // IWYU pragma: export

namespace weft {
namespace internal {

// Whether a send of a `Value&&` works on the caller's own object, so as to leave it alone unless
// the send happens. Anything else is copied first, outside the lock.
template <typename Value>
concept SentInPlace = !std::is_reference_v<Value> && !std::is_const_v<Value> &&
                      !(std::is_trivially_copyable_v<Value> && std::is_copy_constructible_v<Value>);

// A wait on a nil channel: only its limit can end it.
[[gnu::cold, gnu::noinline]] inline ChanStatus wait_on_nil(WaitLimit limit = {}) {
  Wait wait(Wait::Claimants::kMany);
  const WaitEnd end = wait.park_within(limit, {"nil channel"});
  return end == WaitEnd::kStopped ? ChanStatus::kStopped : ChanStatus::kTimedOut;
}

struct ChanAccess {
  template <typename Handle>
  static auto* core(const Handle& handle) {
    return handle.core();
  }
};

}  // namespace internal

template <typename T>
class Chan {
  static_assert(std::is_object_v<T> && !std::is_array_v<T> && !std::is_const_v<T>,
                "weft::Chan<T> needs a T that is not a reference, an array, const or void");

 public:
  using value_type = T;
  class Iterator;

  // An unbuffered channel: a send waits for its receive.
  Chan() : Chan(std::size_t{0}) {}

  // Throws std::length_error if no buffer can be that large.
  explicit Chan(std::size_t capacity) : ref_(internal::ChannelRef<T>::make(capacity)) {}

  // A nil channel, as a moved-from handle also is. It is never ready.
  template <std::same_as<std::nullptr_t> Null>
  Chan(Null /*nil*/) {}  // NOLINT(google-explicit-constructor): so that `chan = nullptr` works.

  // Waits for a receiver or for room. Throws ClosedChannelError if the channel is or gets closed.
  void send(T value) const {
    Core* const channel = begin_waiting_call("Chan::send");
    if (channel == nullptr) [[unlikely]] {
      internal::wait_on_nil();
    } else if (!channel->send(value)) [[unlikely]] {
      internal::throw_send_on_closed();
    }
  }

  // Waits for a value. Returns nullopt once the channel is closed and drained.
  std::optional<T> recv() const {
    std::optional<T> slot;
    recv_into(slot);
    return slot;
  }

  // Ends every waiting call. Buffered values can still be received. Throws ClosedChannelError the
  // second time, and std::logic_error on a nil channel.
  void close() const {
    internal::simulation_point("Chan::close");
    if (core() == nullptr) throw std::logic_error("weft::Chan: close of a nil channel");
    if (!core()->close()) throw ClosedChannelError("weft::Chan: close of a closed channel");
  }

  // The sends below report a closed channel instead of throwing, and move from an rvalue only when
  // they return kOk. A timed call that need not wait succeeds however late it is. A call whose
  // token is already stopped does nothing, so that a loop over a busy channel still ends.

  template <std::convertible_to<T> Value = T>
  [[nodiscard]] ChanStatus try_send(Value&& value) const {
    internal::simulation_point("Chan::try_send");
    Core* const channel = core();
    if (channel == nullptr) return ChanStatus::kNotReady;
    return with_offer(std::forward<Value>(value),
                      [&](Offer item) { return channel->try_send(item); });
  }

  template <std::convertible_to<T> Value = T, typename Rep, typename Period>
  [[nodiscard]] ChanStatus send_for(Value&& value,
                                    std::chrono::duration<Rep, Period> timeout) const {
    return send_within(std::forward<Value>(value), {internal::deadline_after(timeout)});
  }

  template <std::convertible_to<T> Value = T, typename Clock, typename ClockDuration>
  [[nodiscard]] ChanStatus send_until(
      Value&& value, std::chrono::time_point<Clock, ClockDuration> deadline) const {
    return send_within(std::forward<Value>(value), internal::WaitLimit::until(deadline));
  }

  template <std::convertible_to<T> Value = T>
  [[nodiscard]] ChanStatus send(Value&& value, const std::stop_token& stop) const {
    return send_within(std::forward<Value>(value), {kNever, &stop});
  }

  [[nodiscard]] Received<T> try_recv() const {
    internal::simulation_point("Chan::try_recv");
    Received<T> result;
    if (core() != nullptr) result.status = core()->try_recv(result.value);
    return result;
  }

  template <typename Rep, typename Period>
  [[nodiscard]] Received<T> recv_for(std::chrono::duration<Rep, Period> timeout) const {
    return recv_within({internal::deadline_after(timeout)});
  }

  template <typename Clock, typename ClockDuration>
  [[nodiscard]] Received<T> recv_until(
      std::chrono::time_point<Clock, ClockDuration> deadline) const {
    return recv_within(internal::WaitLimit::until(deadline));
  }

  [[nodiscard]] Received<T> recv(const std::stop_token& stop) const {
    return recv_within({kNever, &stop});
  }

  // How many values are buffered, and how many can be. Both are 0 for a nil channel.
  std::size_t size() const {
    internal::simulation_point("Chan::size");
    return core() != nullptr ? core()->size() : 0;
  }
  std::size_t capacity() const { return core() != nullptr ? core()->capacity() : 0; }

  // `for (T value : chan)` receives until the channel is closed and drained.
  Iterator begin() const { return Iterator(*this); }
  std::default_sentinel_t end() const { return {}; }

  // False for a nil channel.
  explicit operator bool() const { return core() != nullptr; }
  friend bool operator==(const Chan& a, const Chan& b) { return a.core() == b.core(); }

 private:
  friend struct internal::ChanAccess;
  using Core = internal::ChannelCore<T>;
  using Offer = internal::Offer<T>;

  Core* core() const { return ref_.get(); }

  Core* begin_waiting_call(const char* call) const {
    internal::preemption_point(call);
    return core();
  }

  template <typename Value, typename Send>
  static ChanStatus with_offer(Value&& value, Send send) {
    if constexpr (internal::SentInPlace<Value>) {
      return send(Offer(std::addressof(value)));
    } else {
      T copy = std::forward<Value>(value);
      return send(Offer(std::addressof(copy)));
    }
  }

  void recv_into(std::optional<T>& slot) const {
    if (Core* const channel = begin_waiting_call("Chan::recv")) [[likely]] {
      channel->recv(slot);
    } else {
      internal::wait_on_nil();
    }
  }

  template <typename Value>
  ChanStatus send_within(Value&& value, internal::WaitLimit limit) const {
    Core* const channel = begin_waiting_call("Chan::send");
    if (limit.stopped()) return ChanStatus::kStopped;
    if (channel == nullptr) return internal::wait_on_nil(limit);
    return with_offer(std::forward<Value>(value),
                      [&](Offer item) { return channel->send_within(item, limit); });
  }

  Received<T> recv_within(internal::WaitLimit limit) const {
    Core* const channel = begin_waiting_call("Chan::recv");
    Received<T> result;
    if (limit.stopped()) {
      result.status = ChanStatus::kStopped;
    } else if (channel == nullptr) {
      result.status = internal::wait_on_nil(limit);
    } else {
      result.status = channel->recv_within(result.value, limit);
    }
    return result;
  }

  internal::ChannelRef<T> ref_;
};

// An input iterator that holds the value last received, for the loop's body to move from.
template <typename T>
class Chan<T>::Iterator {
 public:
  using value_type = T;
  using difference_type = std::ptrdiff_t;

  T&& operator*() const { return *std::move(value_); }
  Iterator& operator++() {
    value_.reset();
    chan_.recv_into(value_);
    return *this;
  }
  void operator++(int) { ++*this; }
  bool operator==(std::default_sentinel_t /*end*/) const { return !value_.has_value(); }

 private:
  friend class Chan;
  explicit Iterator(Chan chan) : chan_(std::move(chan)) { ++*this; }

  Chan chan_;
  mutable std::optional<T> value_;
};

// A handle that can only send and close. A Chan<T> converts to it, and not back. By default, nil.
template <typename T>
class SendChan : private Chan<T> {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a view narrows implicitly.
  SendChan(Chan<T> chan) : Chan<T>(std::move(chan)) {}
  SendChan(std::nullptr_t nil = nullptr) : Chan<T>(nil) {}
  // NOLINTEND(google-explicit-constructor)

  using typename Chan<T>::value_type;

  using Chan<T>::send;
  using Chan<T>::try_send;
  using Chan<T>::send_for;
  using Chan<T>::send_until;
  using Chan<T>::close;
  using Chan<T>::size;
  using Chan<T>::capacity;
  using Chan<T>::operator bool;
  friend bool operator==(const SendChan&, const SendChan&) = default;

 private:
  friend struct internal::ChanAccess;
};

// A handle that can only receive. A Chan<T> converts to it, and not back. By default, nil.
template <typename T>
class RecvChan : private Chan<T> {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a view narrows implicitly.
  RecvChan(Chan<T> chan) : Chan<T>(std::move(chan)) {}
  RecvChan(std::nullptr_t nil = nullptr) : Chan<T>(nil) {}
  // NOLINTEND(google-explicit-constructor)

  using typename Chan<T>::value_type;

  using Chan<T>::recv;
  using Chan<T>::try_recv;
  using Chan<T>::recv_for;
  using Chan<T>::recv_until;
  using Chan<T>::begin;
  using Chan<T>::end;
  using Chan<T>::size;
  using Chan<T>::capacity;
  using Chan<T>::operator bool;
  friend bool operator==(const RecvChan&, const RecvChan&) = default;

 private:
  friend struct internal::ChanAccess;
};

}  // namespace weft

#endif  // WEFT_CHANNEL_CHAN_H_
