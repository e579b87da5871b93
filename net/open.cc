#include "weft/net/open.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <limits>
#include <memory>
#include <string>

#include "weft/net/naming.h"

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

  auto descriptor = Descriptor::adopt(static_cast<int>(fd));
  absl::Status status;
  if (family == AF_INET6) status.Update(descriptor->set_option(IPPROTO_IPV6, IPV6_V6ONLY, 0));
  if (type == SOCK_DGRAM) status.Update(descriptor->set_option(SOL_SOCKET, SO_BROADCAST, 1));
  if (family != AF_UNIX && type == SOCK_STREAM) {
    // Accepted connections inherit it from their listener.
    status.Update(descriptor->set_option(IPPROTO_TCP, TCP_NODELAY, 1));
  }
  if (!status.ok()) return status;
  return descriptor;
}

absl::Status bind_to(Descriptor& descriptor, const SocketAddress& address, int type) {
  if (const std::string path = address.path(); !path.empty()) {
    descriptor.file = std::make_unique<SocketFile>(path);
  }
  absl::Status status;
  // A restarted server must not wait for its old connections to leave TIME_WAIT.
  if (type == SOCK_STREAM) status = descriptor.set_option(SOL_SOCKET, SO_REUSEADDR, 1);
  status.Update(descriptor.control([&](int fd) { return bind(fd, address.data(), address.size); }));
  if (!status.ok()) return status;
  if (descriptor.file != nullptr) descriptor.file->adopt();
  descriptor.address = descriptor.local_address();
  if (type != SOCK_STREAM) return status;
  return descriptor.control([](int fd) { return listen(fd, kLongestBacklog); });
}

// "In use" is said of port 0 when every port is.
absl::Status explain_bind(const absl::Status& error, const SocketAddress& address) {
  const bool any_port = address.family() != AF_UNIX && address.port() == 0;
  return any_port && error == errno_status(EADDRINUSE) ? no_port_status() : error;
}

// Asking again is how a connection in progress reports its outcome. EAGAIN from connect(2) itself
// promises no event: it is how UDP says that the ports have run out, where TCP says EADDRNOTAVAIL.
int connect_step(int fd, const SocketAddress& address) {
  if (connect(fd, address.data(), address.size) == 0 || errno == EISCONN) return 0;
  if (errno == EAGAIN) {
    errno = EADDRNOTAVAIL;
  } else if (errno == EINPROGRESS || errno == EALREADY) {
    errno = EAGAIN;
  }
  return -1;
}

// EADDRNOTAVAIL means no port, or no address to send from. Connecting a UDP socket sends nothing,
// and gives that error for the second alone.
absl::Status explain_connect(const absl::Status& error, const SocketAddress& peer) {
  if (error != errno_status(EADDRNOTAVAIL)) return error;
  const Opened probe = open_socket(peer.family(), SOCK_DGRAM);
  if (!probe.ok()) return probe.status();
  const auto step = [&](int fd) { return connect(fd, peer.data(), peer.size); };
  return (*probe)->control(step) == error ? error : no_port_status();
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
  if (!status.ok()) return explain_connect(status, peer);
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

// How much an address's error says of why the dial failed. A shortage here may have hidden a
// listener, and a share's timeout or a family that this host lacks says least.
int weight_of(const absl::Status& error) {
  if (absl::IsResourceExhausted(error)) return 2;
  return absl::IsUnavailable(error) ? 1 : 0;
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
  const Addresses candidates = resolve_address(address, Purpose::kListen, {});
  if (!candidates.ok()) return candidates.status();
  Opened opened;
  for (const SocketAddress& candidate : *candidates) {
    opened = open_socket(candidate.family(), type);
    if (!opened.ok()) continue;  // This host may lack the family.
    const absl::Status status = bind_to(**opened, candidate, type);
    return status.ok() ? opened : explain_bind(status, candidate);
  }
  return opened;
}

Opened open_connected(std::string_view address, int type, WaitLimit limit) {
  const Purpose purpose = type == SOCK_STREAM ? Purpose::kDialStream : Purpose::kSendDatagrams;
  const Addresses candidates = resolve_address(address, purpose, limit);
  if (!candidates.ok()) return candidates.status();
  absl::Status error;
  std::size_t left = candidates->size();
  for (const SocketAddress& candidate : *candidates) {
    Opened opened = connect_to(candidate, type, share_of(limit, left--));
    if (opened.ok() || limit.stopped() || now() >= limit.deadline) return opened;
    if (weight_of(error) == 0 || weight_of(opened.status()) > weight_of(error)) {
      error = opened.status();
    }
  }
  return error;
}

}  // namespace weft::internal
