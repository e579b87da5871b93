// From an address to a bound or connected socket. `type` is SOCK_STREAM or SOCK_DGRAM, and errors
// give only the cause.

#ifndef WEFT_NET_OPEN_H_
#define WEFT_NET_OPEN_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "weft/net/descriptor.h"

namespace weft::internal {

using Opened = absl::StatusOr<std::shared_ptr<Descriptor>>;

// A stream socket also listens.
Opened open_bound(std::string_view address, int type);

// Tries each of a name's addresses in turn.
Opened open_connected(std::string_view address, int type, WaitLimit limit);

}  // namespace weft::internal

#endif  // WEFT_NET_OPEN_H_
