#include "weft/net/stream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>

#include "weft/net/descriptor.h"
#include "weft/net/open.h"

namespace weft::net {
namespace {

using internal::Descriptor;
using internal::Direction;
using internal::limit_of;

// accept(2) reports these of a connection that died in the queue. The listener is fine.
constexpr std::array kErrorsOfTheNewcomer = {ECONNABORTED, EPROTO,       ENETDOWN,    ENOPROTOOPT,
                                             EHOSTDOWN,    EHOSTUNREACH, ENETUNREACH, ENONET};

int accept_step(int fd, internal::SocketAddress& peer) {
  while (true) {
    const int accepted = accept4(fd, peer.data(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (accepted >= 0 || std::ranges::count(kErrorsOfTheNewcomer, errno) == 0) return accepted;
  }
}

absl::StatusOr<std::size_t> send_some(Descriptor& descriptor, std::string_view data,
                                      const std::stop_token& stop) {
  const auto step = [&](int fd) { return send(fd, data.data(), data.size(), MSG_NOSIGNAL); };
  auto sent = descriptor.perform("socket write", Direction::kWrite, limit_of(stop), step);
  if (!sent.ok()) return descriptor.describe("write", sent.status());
  return sent;
}

}  // namespace

absl::StatusOr<Listener> listen(std::string_view address) {
  internal::Opened opened = internal::open_bound(address, SOCK_STREAM);
  if (!opened.ok()) return internal::in_context("listen", address, opened.status());
  return Listener(*std::move(opened));
}

absl::StatusOr<Conn> dial(std::string_view address, const std::stop_token& stop) {
  return dial(address, kNever, stop);
}

absl::StatusOr<Conn> dial(std::string_view address, TimePoint deadline,
                          const std::stop_token& stop) {
  auto opened = internal::open_connected(address, SOCK_STREAM, limit_of(stop, deadline));
  if (!opened.ok()) return internal::in_context("dial", address, opened.status());
  return Conn(*std::move(opened));
}

absl::StatusOr<std::size_t> Conn::read(std::span<char> buffer, const std::stop_token& stop) const {
  const auto descriptor = share();
  if (buffer.empty()) {
    if (descriptor->fd() < 0) return descriptor->describe("read", internal::closed_status());
    return 0;
  }
  const auto step = [&](int fd) { return recv(fd, buffer.data(), buffer.size(), 0); };
  auto count = descriptor->perform("socket read", Direction::kRead, limit_of(stop), step);
  if (!count.ok()) return descriptor->describe("read", count.status());
  return count;
}

absl::Status Conn::write(std::string_view data, const std::stop_token& stop) const {
  const auto descriptor = share();
  do {
    const absl::StatusOr<std::size_t> sent = send_some(*descriptor, data, stop);
    if (!sent.ok()) return sent.status();
    data.remove_prefix(*sent);
  } while (!data.empty());
  return absl::OkStatus();
}

absl::StatusOr<std::size_t> Conn::write_some(std::string_view data,
                                             const std::stop_token& stop) const {
  return send_some(*share(), data, stop);
}

absl::Status Conn::close_write() const {
  const auto descriptor = share();
  return descriptor->describe("close_write",
                              descriptor->control([](int fd) { return shutdown(fd, SHUT_WR); }));
}

std::string Conn::peer_address() const { return share()->address.text(); }

absl::Status Conn::set_no_delay(bool on) const {
  const auto descriptor = share();
  return descriptor->describe("set_no_delay",
                              descriptor->set_option(IPPROTO_TCP, TCP_NODELAY, on ? 1 : 0));
}

absl::Status Conn::set_keep_alive(std::chrono::seconds period) const {
  const auto descriptor = share();
  const auto seconds = static_cast<int>(
      std::clamp<std::chrono::seconds::rep>(period.count(), -1, std::numeric_limits<int>::max()));
  absl::Status status;
  if (seconds != 0) {
    status.Update(descriptor->set_option(IPPROTO_TCP, TCP_KEEPIDLE, seconds));
    status.Update(descriptor->set_option(IPPROTO_TCP, TCP_KEEPINTVL, seconds));
  }
  if (status.ok()) status = descriptor->set_option(SOL_SOCKET, SO_KEEPALIVE, seconds != 0 ? 1 : 0);
  return descriptor->describe("set_keep_alive", status);
}

absl::StatusOr<Conn> Listener::accept(const std::stop_token& stop) const {
  const auto listener = share();
  internal::SocketAddress peer;
  const auto step = [&](int fd) { return accept_step(fd, peer); };
  const auto fd = listener->perform("socket accept", Direction::kRead, limit_of(stop), step);
  if (!fd.ok()) return listener->describe("accept", fd.status());
  auto accepted = Descriptor::adopt(static_cast<int>(*fd));
  accepted->address = peer;
  return Conn(std::move(accepted));
}

std::string Listener::address() const { return share()->address.text(); }

}  // namespace weft::net
