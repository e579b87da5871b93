#include "weft/net/udp.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <vector>

#include "weft/net/descriptor.h"
#include "weft/net/dial.h"
#include "weft/net/naming.h"
#include "weft/net/open.h"

namespace weft::net {
namespace {

using internal::Direction;
using internal::in_context;
using internal::limit_of;
using internal::SocketAddress;

// This socket, or this host, has no way to addresses of that kind.
bool is_out_of_reach(int error) {
  return error == EAFNOSUPPORT || error == ENETUNREACH || error == EADDRNOTAVAIL;
}

long send_to_first_in_reach(internal::Kernel& kernel, int fd, std::string_view data,
                            const std::vector<SocketAddress>& candidates) {
  for (const SocketAddress& to : candidates) {
    const long sent = kernel.sendto(fd, data, &to);
    if (sent >= 0 || !is_out_of_reach(errno)) return sent;
  }
  return -1;
}

}  // namespace

absl::StatusOr<UdpSocket> listen_udp(std::string_view address) { return listen_udp(address, {}); }

absl::StatusOr<UdpSocket> listen_udp(std::string_view address, const ListenOptions& options) {
  internal::Opened opened = internal::open_bound(address, SOCK_DGRAM, options);
  if (!opened.ok()) return in_context("listen_udp", address, opened.status());
  return UdpSocket(*std::move(opened));
}

absl::StatusOr<UdpSocket> dial_udp(std::string_view address, TimePoint deadline,
                                   const std::stop_token& stop) {
  internal::Opened opened = internal::open_connected(address, SOCK_DGRAM, limit_of(stop, deadline));
  if (!opened.ok()) return in_context("dial_udp", address, opened.status());
  return UdpSocket(*std::move(opened));
}

absl::StatusOr<Datagram> UdpSocket::recv(std::span<char> buffer,
                                         const std::stop_token& stop) const {
  const auto descriptor = share();
  SocketAddress from;
  const auto step = [&](int fd) { return descriptor->kernel().recvfrom(fd, buffer, from); };
  const auto size = descriptor->perform("socket receive", Direction::kRead, limit_of(stop), step);
  if (!size.ok()) return descriptor->describe("recv", size.status());
  return Datagram{.size = std::min(*size, buffer.size()),
                  .truncated = *size > buffer.size(),
                  .from = from.text()};
}

absl::Status UdpSocket::send(std::string_view data, const std::stop_token& stop) const {
  const auto descriptor = share();
  const auto step = [&](int fd) { return descriptor->kernel().sendto(fd, data, nullptr); };
  const auto sent = descriptor->perform("socket send", Direction::kWrite, limit_of(stop), step);
  return descriptor->describe("send", sent.status());
}

absl::Status UdpSocket::send_to(std::string_view data, std::string_view address,
                                const std::stop_token& stop) const {
  const auto descriptor = share();
  const auto found =
      internal::resolve_address(address, internal::Purpose::kSendDatagrams, limit_of(stop));
  if (!found.ok()) return in_context("send_to", address, found.status());
  const auto step = [&](int fd) {
    return send_to_first_in_reach(descriptor->kernel(), fd, data, *found);
  };
  const auto sent = descriptor->perform("socket send", Direction::kWrite, limit_of(stop), step);
  return in_context("send_to", address, sent.status());
}

}  // namespace weft::net
