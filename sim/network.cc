// What the streams and datagrams of a Network share: descriptors, addresses, events and draws.

#include "weft/sim/network.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <limits>
#include <utility>
#include <vector>

#include "weft/base/idle_threads.h"
#include "weft/sim/run.h"

namespace weft::internal::simulation {
namespace {

// Linux's default range.
constexpr std::uint16_t kFirstPort = 32768;
constexpr std::uint16_t kLastPort = 60999;

}  // namespace

// The poller's id is one that no real poller reaches.
Network::Network(Run& run, const sim::NetworkOptions& options)
    : Poller(std::numeric_limits<std::uint64_t>::max()),
      run_(run),
      options_(options),
      links_(run, options) {}

void Network::end() {
  ended_ = true;
  if (has_waiters())
    IdleThreads::let_go();  // They would keep the deadlock detector quiet for good.
}

absl::StatusOr<Poller*> Network::poller() {
  if (Run::current() != &run_ || ended_) {
    return absl::FailedPreconditionError("the socket belongs to another run of a simulation");
  }
  return static_cast<Poller*>(this);
}

Addresses Network::look_up(const std::string& host, WaitLimit /*limit*/) {
  if (host == "localhost") return std::vector{loopback(AF_INET), loopback(AF_INET6)};
  if (const std::optional<Host> known = links_.host_named(host)) {
    return std::vector{Links::address_of(*known)};
  }
  return absl::NotFoundError("the simulation has no host of that name");
}

int Network::fail_with(int error) {
  errno = error;
  return -1;
}

// --- Descriptors.

Network::Socket& Network::add_socket(int family, int type, Host host) {
  const int fd = kFirstDescriptor + static_cast<int>(sockets_.size());
  return sockets_.emplace_back(Socket{.fd = fd, .family = family, .type = type, .host = host});
}

int Network::socket(int family, int type) { return add_socket(family, type, run_.host()).fd; }

int Network::setsockopt(int fd, int level, int name, int value) {
  Socket& socket = socket_of(fd);
  if (level == SOL_SOCKET && name == SO_REUSEPORT) socket.reuse_port = value != 0;
  if (level == IPPROTO_IPV6 && name == IPV6_V6ONLY) socket.ipv6_only = value != 0;
  return level == IPPROTO_TCP && socket.family == AF_UNIX ? fail_with(EOPNOTSUPP) : 0;
}

int Network::getsockname(int fd, SocketAddress& local) {
  local = socket_of(fd).local.value_or(SocketAddress());
  return 0;
}

int Network::getpeername(int fd, SocketAddress& peer) {
  peer = socket_of(fd).remote;
  return 0;
}

int Network::connect(int fd, const SocketAddress& peer) {
  Socket& socket = socket_of(fd);
  if (socket.state == Socket::State::kFresh) {
    socket.remote = as_destination(peer);
    socket.local = source_for(socket, socket.remote);
  }
  if (socket.type == SOCK_STREAM) return connect_stream(socket);
  bound_.emplace(socket.local->port(), &socket);
  socket.state = Socket::State::kConnected;
  return 0;
}

int Network::close(int fd) {
  if (ended_) return 0;
  Socket& socket = socket_of(fd);
  socket.open = false;
  if (socket.local) {
    const auto [first, last] = bound_.equal_range(socket.local->port());
    const auto own =
        std::find_if(first, last, [&](const auto& each) { return each.second == &socket; });
    if (own != last) bound_.erase(own);
  }
  if (socket.type == SOCK_STREAM) close_stream(socket);
  socket.datagrams.clear();
  return 0;
}

// --- Addresses.

bool Network::Socket::covers(const SocketAddress& address) const {
  if (!is_wildcard(*local)) return ip_of(*local) == ip_of(address);
  return address.family() == family || (family == AF_INET6 && !ipv6_only);
}

int Network::bind(int fd, const SocketAddress& address) {
  Socket& socket = socket_of(fd);
  if (!links_.claim(address, socket.host)) return fail_with(EADDRNOTAVAIL);
  SocketAddress& local = socket.local.emplace(address);
  if (address.family() != AF_UNIX && address.port() == 0) local.set_port(free_port(0));
  const auto [first, last] = bound_.equal_range(local.port());
  const bool in_use = std::any_of(first, last, [&](const auto& each) {
    const Socket& other = *each.second;
    return other.host == socket.host && other.type == socket.type &&
           (other.covers(local) || socket.covers(*other.local)) &&
           !(other.reuse_port && socket.reuse_port);
  });
  if (in_use) return fail_with(EADDRINUSE);
  bound_.emplace(local.port(), &socket);
  return 0;
}

// Of several that share the port, `spread` picks one.
Network::Socket* Network::find_bound(int type, Host host, const SocketAddress& address,
                                     std::size_t spread) {
  std::vector<Socket*> found;
  for (auto [each, last] = bound_.equal_range(address.port()); each != last; ++each) {
    Socket* const socket = each->second;
    if (socket->host == host && socket->type == type && socket->covers(address))
      found.push_back(socket);
  }
  return found.empty() ? nullptr : found[spread % found.size()];
}

std::uint16_t Network::free_port(std::uint16_t other_than) {
  for (int left = kLastPort - kFirstPort; left > 0; --left) {
    last_port_ = last_port_ >= kFirstPort && last_port_ < kLastPort ? last_port_ + 1 : kFirstPort;
    if (last_port_ != other_than && !bound_.contains(last_port_)) break;
  }
  return last_port_;
}

// The address that `to`, which is no wildcard, sees.
SocketAddress Network::source_for(const Socket& socket, const SocketAddress& to) {
  if (to.family() == AF_UNIX) return SocketAddress::from(&to.storage, sizeof(sa_family_t));
  if (socket.local && !is_wildcard(*socket.local)) return *socket.local;
  SocketAddress source = is_loopback(to) ? loopback(to.family()) : Links::address_of(socket.host);
  source.set_port(socket.local ? socket.local->port() : free_port(to.port()));
  return source;
}

// --- Events.

bool Network::Socket::is_ready(Direction direction) const {
  if (error != 0 || state == State::kBroken) return true;
  if (direction == Direction::kRead) {
    return !backlog.empty() || inbox_read != inbox.size() || read_ended || !datagrams.empty();
  }
  return type == SOCK_DGRAM || (state == State::kConnected && (unread < kWindow || write_ended));
}

void Network::Socket::raise(std::uint32_t flags) const {
  if (open && key != 0) PollTarget::dispatch({key, flags});
}

int Network::Socket::take_error() { return fail_with(std::exchange(error, 0)); }

int Network::subscribe(int fd, std::uint64_t key) {
  Socket& socket = socket_of(fd);
  socket.key = key;
  socket.raise((socket.is_ready(Direction::kRead) ? kReadable : 0) |
               (socket.is_ready(Direction::kWrite) ? kWritable : 0));
  return 0;
}

int Network::probe(int fd, Direction direction) {
  if (fd < kFirstDescriptor || std::cmp_greater_equal(fd - kFirstDescriptor, sockets_.size())) {
    return fail_with(EBADF);
  }
  return socket_of(fd).is_ready(direction) ? 0 : fail_with(EAGAIN);
}

// --- Draws.

bool Network::happens(Decision kind, double probability) {
  return run_.choose(kind, 2, [&](Dice& dice) { return dice.chance(probability) ? 1U : 0U; }) != 0;
}

// All of `size`, or with `probability` from one byte to all but one. Cuts near either end find most
// bugs, and in a long message a uniform choice would seldom make them.
std::size_t Network::draw_part(Decision kind, std::size_t size, double probability) {
  constexpr std::uint32_t kNear = 8;
  if (size < 2) return size;
  const auto bound = static_cast<std::uint32_t>(size);
  const std::uint32_t part = run_.choose(kind, bound, [&](Dice& dice) -> std::uint32_t {
    if (!dice.chance(probability)) return 0;
    if (dice.chance(0.5)) return 1 + dice.below(bound - 1);
    const std::uint32_t edge = 1 + dice.below(std::min(bound - 1, kNear));
    return dice.chance(0.5) ? edge : bound - edge;
  });
  return part != 0 ? part : size;
}

}  // namespace weft::internal::simulation
