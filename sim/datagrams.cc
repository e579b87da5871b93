// A Network's datagram sockets.

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "weft/base/clock.h"
#include "weft/sim/network.h"
#include "weft/sim/report.h"
#include "weft/sim/run.h"

namespace weft::internal::simulation {
namespace {

constexpr std::size_t kLargestDatagram = 65507;

// One that is reordered is held up for as much as this, and twice the delay.
constexpr Duration kHoldUp = std::chrono::milliseconds(10);

}  // namespace

long Network::recvfrom(int fd, std::span<char> buffer, SocketAddress& from) {
  Socket& socket = socket_of(fd);
  if (socket.error != 0) return socket.take_error();
  if (socket.datagrams.empty()) return fail_with(EAGAIN);
  const Socket::Datagram datagram = std::move(socket.datagrams.front());
  socket.datagrams.pop_front();
  socket.unread -= datagram.data.size();
  datagram.data.copy(buffer.data(), buffer.size());
  from = datagram.from;
  return static_cast<long>(datagram.data.size());
}

long Network::sendto(int fd, std::string_view data, const SocketAddress* to) {
  Socket& socket = socket_of(fd);
  if (to == nullptr && socket.state != Socket::State::kConnected) return fail_with(EDESTADDRREQ);
  const SocketAddress target = as_destination(to != nullptr ? *to : socket.remote);
  if (target.family() != AF_INET && target.family() != socket.family)
    return fail_with(EAFNOSUPPORT);
  if (target.port() == 0) return fail_with(EINVAL);
  if (data.size() > kLargestDatagram) return fail_with(EMSGSIZE);
  if (socket.error != 0) return socket.take_error();

  const std::optional<Host> host = links_.host_at(target, socket.host);
  const Duration delay = links_.draw_passage(socket.host, host.value_or(socket.host));
  const Duration held =
      links_.draw_time(Decision::kHoldUp, options_.reordered_datagrams,
                       std::min<Duration>(kHoldUp + 2 * options_.delay, std::chrono::hours(1)));
  if (happens(Decision::kLoss, options_.lost_datagrams) || !host ||
      links_.is_cut(socket.host, *host)) {
    run_.note([&] { return "loses a datagram to " + target.text(); });
    return static_cast<long>(data.size());
  }
  if (held != Duration::zero())
    run_.note([&] { return "has a datagram held up for " + describe(held); });

  // Each arrives after the one before, unless that was held up.
  const bool is_alone = socket.last_arrival <= run_.now();
  socket.last_arrival = std::max(socket.last_arrival, deadline_after(delay));
  const auto arrive = [this, &socket, host = *host, target,
                       datagram = Socket::Datagram{std::string(data), source_for(socket, target)}] {
    hand_over(socket, host, target, datagram);
  };
  if (is_alone && delay + held == Duration::zero()) {
    arrive();
  } else {
    links_.at(deadline_after(held, socket.last_arrival), arrive);
  }
  return static_cast<long>(data.size());
}

void Network::hand_over(Socket& sender, Host host, const SocketAddress& to,
                        Socket::Datagram datagram) {
  if (links_.is_cut(sender.host, host)) return;
  Socket* const receiver = find_bound(SOCK_DGRAM, host, to, datagram.from.port());
  const auto is_connected = [](const Socket& each) {
    return each.state == Socket::State::kConnected;
  };
  if (receiver == nullptr ||
      (is_connected(*receiver) && receiver->remote.text() != datagram.from.text())) {
    if (!is_connected(sender)) return;
    sender.error = ECONNREFUSED;
    return sender.raise(kReadable | kWritable);
  }
  if (receiver->unread >= kWindow) return;
  receiver->unread += datagram.data.size();
  receiver->datagrams.push_back(std::move(datagram));
  receiver->raise(kReadable);
}

}  // namespace weft::internal::simulation
