// Socket addresses, as the kernel takes them and as text. naming.h goes the other way.

#ifndef WEFT_NET_ADDRESS_H_
#define WEFT_NET_ADDRESS_H_

#include <sys/socket.h>

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace weft::internal {

inline constexpr std::string_view kUnixPrefix = "unix:";

struct SocketAddress {
  // From any kind of sockaddr. An IPv4 address in IPv6's form becomes a plain one.
  static SocketAddress from(const void* bytes, std::size_t size);

  sockaddr* data() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage); }
  int family() const { return storage.ss_family; }

  std::uint16_t port() const;         // 0 for a Unix address.
  void set_port(std::uint16_t port);  // Only for IPv4 and IPv6.

  // In the form that resolve_address() takes. Empty if there is no address.
  std::string text() const;

  // The file that a Unix socket with this address makes, or nothing.
  std::string path() const;

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

// At least one, or an error.
using Addresses = absl::StatusOr<std::vector<SocketAddress>>;

}  // namespace weft::internal

#endif  // WEFT_NET_ADDRESS_H_
