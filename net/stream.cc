#include "weft/net/stream.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <limits>

#include "weft/base/simulator.h"
#include "weft/net/descriptor.h"
#include "weft/net/dial.h"
#include "weft/net/open.h"

namespace weft::net {
namespace {

using internal::Descriptor;
using internal::Direction;
using internal::limit_of;
using internal::to_iovec;

// accept(2) reports these of a connection that died in the queue. The listener is fine.
constexpr std::array kErrorsOfTheNewcomer = {ECONNABORTED, EPROTO,       ENETDOWN,    ENOPROTOOPT,
                                             EHOSTDOWN,    EHOSTUNREACH, ENETUNREACH, ENONET};

int accept_step(internal::Kernel& kernel, int fd, internal::SocketAddress& peer) {
  while (true) {
    const int accepted = kernel.accept(fd, peer);
    if (accepted >= 0 || std::ranges::count(kErrorsOfTheNewcomer, errno) == 0) return accepted;
  }
}

// Uses `parts` up.
absl::Status write_all(Descriptor& descriptor, std::span<iovec> parts,
                       const std::stop_token& stop) {
  do {
    const absl::StatusOr<std::size_t> sent = descriptor.write_some(parts, stop);
    if (!sent.ok()) return descriptor.describe("write", sent.status());
    std::size_t left = *sent;
    for (; !parts.empty() && parts.front().iov_len <= left; parts = parts.subspan(1)) {
      left -= parts.front().iov_len;
    }
    if (left == 0) continue;
    iovec& cut = parts.front();
    cut = {.iov_base = static_cast<char*>(cut.iov_base) + left, .iov_len = cut.iov_len - left};
  } while (!parts.empty());
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Listener> listen(std::string_view address) { return listen(address, {}); }

absl::StatusOr<Listener> listen(std::string_view address, const ListenOptions& options) {
  internal::Opened opened = internal::open_bound(address, SOCK_STREAM, options);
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
  auto count = descriptor->read_some(buffer, stop);
  if (!count.ok()) return descriptor->describe("read", count.status());
  return count;
}

absl::Status Conn::write(std::string_view data, const std::stop_token& stop) const {
  std::array parts{to_iovec(data)};
  return write_all(*share(), parts, stop);
}

absl::Status Conn::write_parts(std::span<const std::string_view> parts,
                               const std::stop_token& stop) const {
  const auto descriptor = share();
  std::array<iovec, 64> batch;  // NOLINT(*-member-init): filled before use.
  do {
    const std::size_t count = std::min(parts.size(), batch.size());
    std::ranges::transform(parts.first(count), batch.begin(), to_iovec);
    absl::Status status = write_all(*descriptor, std::span(batch).first(count), stop);
    if (!status.ok()) return status;
    parts = parts.subspan(count);
  } while (!parts.empty());
  return absl::OkStatus();
}

absl::StatusOr<std::size_t> Conn::write_some(std::string_view data,
                                             const std::stop_token& stop) const {
  const auto descriptor = share();
  auto sent = descriptor->write_some(std::array{to_iovec(data)}, stop);
  if (!sent.ok()) return descriptor->describe("write", sent.status());
  return sent;
}

absl::Status Conn::close_write() const {
  const auto descriptor = share();
  internal::simulation_point("close_write");
  const auto step = [&](int fd) { return descriptor->kernel().shutdown_write(fd); };
  return descriptor->describe("close_write", descriptor->control(step));
}

void Conn::abort() const {
  const auto descriptor = share();
  internal::simulation_point("Conn::abort");
  descriptor->control([&](int fd) { return descriptor->kernel().reset_on_close(fd); })
      .IgnoreError();
  descriptor->close();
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
  const auto step = [&](int fd) { return accept_step(listener->kernel(), fd, peer); };
  const auto fd = listener->perform("socket accept", Direction::kRead, limit_of(stop), step);
  if (!fd.ok()) return listener->describe("accept", fd.status());
  auto accepted = Descriptor::adopt(static_cast<int>(*fd), listener->shared_kernel());
  accepted->address = peer;
  return Conn(std::move(accepted));
}

std::string Listener::address() const { return share()->address.text(); }

std::uint16_t Listener::port() const { return share()->address.port(); }

}  // namespace weft::net
