// Making sockets, and binding them. `type` is SOCK_STREAM or SOCK_DGRAM, and errors
// give only the cause.

#ifndef WEFT_NET_OPEN_H_
#define WEFT_NET_OPEN_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "weft/net/descriptor.h"
#include "weft/net/listen_options.h"

namespace weft::internal {

using Opened = absl::StatusOr<std::shared_ptr<Descriptor>>;

// With weft's default options.
Opened open_socket(int family, int type);

// A stream socket also listens.
Opened open_bound(std::string_view address, int type, const net::ListenOptions& options);

}  // namespace weft::internal

#endif  // WEFT_NET_OPEN_H_
