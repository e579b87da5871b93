// Sockets as cases of a select (channel/select.h).
//
//   weft::select(weft::net::on_readable(conn, [&] { serve_one(conn); }),
//                weft::on_recv(news, [&](std::optional<News> item) { ... }));
//
// A case takes nothing from its socket, so one that is not chosen loses no byte. It is also ready
// once the call would fail at once: at a close, a reset, or the socket's deadline. It shares the
// socket, which may be closed or destroyed while the select waits.

#ifndef WEFT_NET_SELECT_H_
#define WEFT_NET_SELECT_H_

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include "weft/channel/select.h"  // IWYU pragma: export
#include "weft/net/socket.h"
#include "weft/sched/poll/poll_state.h"

namespace weft::internal {

// An event only starts the select again, which then asks the kernel.
class ReadinessCase : public Case {
 public:
  // An interruption is a close or the deadline.
  enum class Until : std::uint8_t { kReady, kInterrupted };

  ReadinessCase(std::shared_ptr<Descriptor> descriptor, Direction direction, Until until)
      : descriptor_(std::move(descriptor)), direction_(direction), until_(until) {}
  ReadinessCase(ReadinessCase&& other) noexcept
      : ReadinessCase(std::move(other.descriptor_), other.direction_, other.until_) {}

  bool looks_ready() const final;
  Transfer attempt(WakeList& /*woken*/) final { return Transfer::kDone; }
  TimePoint deadline(SelectStart& /*start*/) const final { return seen_.deadline; }
  Transfer expire() final { return looks_ready() ? Transfer::kDone : Transfer::kPending; }
  void watch(Wait& wait, ChannelNode& node) final;
  void unwatch() final;

 protected:
  template <typename Handler>
  static decltype(auto) deliver(Handler& handler, Transfer /*transfer*/) {
    return std::invoke(handler);
  }

 private:
  std::shared_ptr<Descriptor> descriptor_;
  Direction direction_;
  Until until_;
  mutable Sighting seen_;  // By the last looks_ready().
  std::optional<Watch> watch_;
};

template <typename Handler>
auto on_readiness(std::shared_ptr<Descriptor> descriptor, Direction direction, Handler handler,
                  ReadinessCase::Until until = ReadinessCase::Until::kReady) {
  return HandledCase<ReadinessCase, Handler>(std::move(handler), std::move(descriptor), direction,
                                             until);
}

}  // namespace weft::internal

namespace weft::net {

// Ready when a read, an accept or a recv would not wait, unless another caller gets there first. It
// knows nothing of what a Reader has buffered. The handler takes nothing.
template <std::invocable Handler>
[[nodiscard]] auto on_readable(const internal::Socket& socket, Handler handler) {
  return internal::on_readiness(internal::descriptor_of(socket), internal::Direction::kRead,
                                std::move(handler));
}

// The same for a write_some or a send.
template <std::invocable Handler>
[[nodiscard]] auto on_writable(const internal::Socket& socket, Handler handler) {
  return internal::on_readiness(internal::descriptor_of(socket), internal::Direction::kWrite,
                                std::move(handler));
}

}  // namespace weft::net

#endif  // WEFT_NET_SELECT_H_
