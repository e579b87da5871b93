#include "weft/net/open.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <limits>
#include <vector>

#include "weft/net/owned_fd.h"

namespace weft::internal {
namespace {

constexpr int kLongestBacklog = std::numeric_limits<int>::max();  // The kernel cuts it to its own.
constexpr Duration kShortestDial = std::chrono::seconds(2);
constexpr Duration kBacklogRetry = std::chrono::milliseconds(5);

Opened open_socket(int family, int type) {
  if (family == AF_UNIX && type != SOCK_STREAM) {
    return absl::InvalidArgumentError("UDP needs host:port");
  }
  // The poller takes descriptors too, and must have them before connections can use up the rest.
  if (const auto poller = current_poller(); !poller.ok()) return poller.status();
  const long fd =
      system_call([&] { return socket(family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0); });
  if (fd < 0) return errno_status(error_of(fd));

  auto descriptor = OwnedFd(static_cast<int>(fd)).into_descriptor();
  absl::Status status;
  if (family == AF_INET6) status.Update(descriptor->set_option(IPPROTO_IPV6, IPV6_V6ONLY, 0));
  if (family != AF_UNIX && type == SOCK_STREAM) {
    // Accepted connections inherit it from their listener.
    status.Update(descriptor->set_option(IPPROTO_TCP, TCP_NODELAY, 1));
  }
  if (!status.ok()) return status;
  return descriptor;
}

absl::Status bind_to(Descriptor& descriptor, const SocketAddress& address, int type) {
  absl::Status status;
  // A restarted server must not wait for its old connections to leave TIME_WAIT.
  if (type == SOCK_STREAM) status = descriptor.set_option(SOL_SOCKET, SO_REUSEADDR, 1);
  status.Update(descriptor.control([&](int fd) { return bind(fd, address.data(), address.size); }));
  if (!status.ok()) return status;
  descriptor.address = descriptor.local_address();
  descriptor.owns_path = !address.path().empty();
  if (type != SOCK_STREAM) return status;
  return descriptor.control([](int fd) { return listen(fd, kLongestBacklog); });
}

// Asking again is how a connection in progress reports its outcome.
int connect_step(int fd, const SocketAddress& address) {
  if (connect(fd, address.data(), address.size) == 0 || errno == EISCONN) return 0;
  if (errno == EINPROGRESS || errno == EALREADY) errno = EAGAIN;
  return -1;
}

// A Unix listener whose backlog is full gives no event when it has room again.
absl::Status connect_unix(Descriptor& descriptor, WaitLimit limit) {
  while (true) {
    if (limit.stopped()) return stopped_status();
    if (now() >= limit.deadline) return timed_out_status();
    const SocketAddress& peer = descriptor.address;
    const int fd = descriptor.fd();
    const int error = error_of(system_call([&] { return connect(fd, peer.data(), peer.size); }));
    if (error != EAGAIN) return error == 0 ? absl::OkStatus() : errno_status(error);
    const TimePoint retry = std::min(limit.deadline, deadline_after(kBacklogRetry));
    Wait(Wait::Claimants::kMany).park_within({retry, limit.stop}, {"dial", &descriptor});
  }
}

absl::Status connect_ip(Descriptor& descriptor, WaitLimit limit) {
  SocketAddress& peer = descriptor.address;
  const auto step = [&](int fd) { return connect_step(fd, peer); };
  absl::Status status = descriptor.perform("dial", Direction::kWrite, limit, step).status();
  if (!status.ok()) return status;
  // The kernel knows what a wildcard stood for. It forgets if the peer has already reset.
  descriptor.control([&](int fd) { return getpeername(fd, peer.data(), &peer.size); })
      .IgnoreError();
  // With nobody on a local port, the kernel may choose that very port and connect it to itself.
  if (descriptor.local_address().text() == peer.text()) return errno_status(ECONNREFUSED);
  return status;
}

Opened connect_to(const SocketAddress& address, int type, WaitLimit limit) {
  Opened opened = open_socket(address.family(), type);
  if (!opened.ok()) return opened;
  Descriptor& descriptor = **opened;
  descriptor.address = address;
  const absl::Status status =
      address.family() == AF_UNIX ? connect_unix(descriptor, limit) : connect_ip(descriptor, limit);
  return status.ok() ? opened : status;
}

void prefer_ipv4(std::vector<SocketAddress>& addresses) {
  const auto v4 = std::ranges::find(addresses, AF_INET, &SocketAddress::family);
  if (v4 != addresses.end()) std::iter_swap(addresses.begin(), v4);
}

// One address that does not answer must leave time for the others.
WaitLimit share_of(WaitLimit limit, std::size_t addresses_left) {
  const TimePoint start = now();
  if (limit.deadline == kNever || limit.deadline <= start) return limit;
  const Duration share = (limit.deadline - start) / static_cast<Duration::rep>(addresses_left);
  return {std::min(limit.deadline, start + std::max(share, kShortestDial)), limit.stop};
}

}  // namespace

Opened open_bound(std::string_view address, int type) {
  auto candidates = resolve_address(address, {});
  if (!candidates.ok()) return candidates.status();
  // More clients reach a name's IPv4 address. The IPv6 wildcard serves both kinds, and stays first.
  if (!address.starts_with(':')) prefer_ipv4(*candidates);
  Opened opened;
  for (const SocketAddress& candidate : *candidates) {
    opened = open_socket(candidate.family(), type);
    if (!opened.ok()) continue;  // This host may lack the family.
    const absl::Status status = bind_to(**opened, candidate, type);
    return status.ok() ? opened : status;
  }
  return opened;
}

Opened open_connected(std::string_view address, int type, WaitLimit limit) {
  // A host with IPv6 turned off can bind [::] and not connect to it, so both wildcards are tried.
  const bool wildcard = address.starts_with("[::]:");
  auto candidates = resolve_address(wildcard ? address.substr(4) : address, limit);
  if (!candidates.ok()) return candidates.status();
  // UDP cannot tell which address has a listener, so it chooses as open_bound() does.
  if (type == SOCK_DGRAM && !wildcard) prefer_ipv4(*candidates);
  absl::Status error;
  std::size_t left = candidates->size();
  for (const SocketAddress& candidate : *candidates) {
    Opened opened = connect_to(candidate, type, share_of(limit, left--));
    if (opened.ok() || limit.stopped() || now() >= limit.deadline) return opened;
    // A share's timeout, or a family that this host lacks, says less than a later answer.
    if (!absl::IsUnavailable(error)) error = opened.status();
  }
  return error;
}

}  // namespace weft::internal
