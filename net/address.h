// Socket addresses, as text and as the kernel takes them.

#ifndef WEFT_NET_ADDRESS_H_
#define WEFT_NET_ADDRESS_H_

#include <sys/socket.h>

#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "weft/base/wait_queue.h"

namespace weft::internal {

struct SocketAddress {
  sockaddr* data() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* data() const { return reinterpret_cast<const sockaddr*>(&storage); }
  int family() const { return storage.ss_family; }

  // In the form that resolve_address() takes. Empty if there is no address.
  std::string text() const;

  // The file that a Unix socket with this address makes, or nothing.
  std::string path() const;

  sockaddr_storage storage{};
  socklen_t size = sizeof storage;
};

// The addresses, at least one, that `text` stands for. A host name goes to the system's resolver,
// which holds no P meanwhile. An error's message gives only the cause.
absl::StatusOr<std::vector<SocketAddress>> resolve_address(std::string_view text, WaitLimit limit);

}  // namespace weft::internal

#endif  // WEFT_NET_ADDRESS_H_
