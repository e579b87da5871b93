#include "weft/net/open.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <limits>
#include <memory>
#include <string>

#include "weft/base/simulator.h"
#include "weft/net/naming.h"

namespace weft::internal {
namespace {

constexpr int kLongestBacklog = std::numeric_limits<int>::max();  // The kernel cuts it to its own.

absl::Status apply(const net::ListenOptions& options, Descriptor& descriptor, int family) {
  absl::Status status;
  if (options.reuse_port && family != AF_UNIX) {
    status.Update(descriptor.set_option(SOL_SOCKET, SO_REUSEPORT, 1));
  }
  if (options.ipv6_only && family == AF_INET6) {
    status.Update(descriptor.set_option(IPPROTO_IPV6, IPV6_V6ONLY, 1));
  }
  return status;
}

absl::Status bind_to(Descriptor& descriptor, const SocketAddress& address, int type,
                     const net::ListenOptions& options) {
  Kernel& kernel = descriptor.kernel();
  if (const std::string path = address.path(); !path.empty() && kernel.has_files()) {
    descriptor.file = std::make_unique<SocketFile>(path);
  }
  absl::Status status = apply(options, descriptor, address.family());
  // A restarted server must not wait for its old connections to leave TIME_WAIT.
  if (type == SOCK_STREAM) status.Update(descriptor.set_option(SOL_SOCKET, SO_REUSEADDR, 1));
  if (status.ok()) status = descriptor.control([&](int fd) { return kernel.bind(fd, address); });
  if (!status.ok()) return status;
  if (descriptor.file != nullptr) descriptor.file->adopt();
  descriptor.address = descriptor.local_address();
  if (type != SOCK_STREAM) return status;
  const int backlog = options.backlog != 0 ? options.backlog : kLongestBacklog;
  return descriptor.control([&](int fd) { return kernel.listen(fd, backlog); });
}

// "In use" is said of port 0 when every port is.
absl::Status explain_bind(const absl::Status& error, const SocketAddress& address) {
  const bool any_port = address.family() != AF_UNIX && address.port() == 0;
  return any_port && net::errno_of(error) == EADDRINUSE ? no_port_status(EADDRINUSE) : error;
}

}  // namespace

Opened open_socket(int family, int type) {
  if (family == AF_UNIX && type != SOCK_STREAM) {
    return absl::InvalidArgumentError("UDP needs host:port");
  }
  // The poller takes descriptors too, and must have them before connections can use up the rest.
  const std::shared_ptr<Kernel> kernel = Kernel::current();
  if (const auto poller = kernel->poller(); !poller.ok()) return poller.status();
  const long fd = system_call([&] { return kernel->socket(family, type); });
  if (fd < 0) return errno_status(error_of(fd));

  auto descriptor = Descriptor::adopt(static_cast<int>(fd), kernel);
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

Opened open_bound(std::string_view address, int type, const net::ListenOptions& options) {
  simulation_point("listen");
  if (options.backlog < 0) return absl::InvalidArgumentError("ListenOptions::backlog is negative");
  const Addresses candidates = resolve_address(address, Purpose::kListen, {});
  if (!candidates.ok()) return candidates.status();
  Opened opened;
  for (const SocketAddress& candidate : *candidates) {
    opened = open_socket(candidate.family(), type);
    if (!opened.ok()) continue;  // This host may lack the family.
    const absl::Status status = bind_to(**opened, candidate, type, options);
    return status.ok() ? opened : explain_bind(status, candidate);
  }
  return opened;
}

}  // namespace weft::internal
