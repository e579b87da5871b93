// From an address to a connected socket.
//
// A name's addresses race, as in Happy Eyeballs (RFC 8305). They are tried in the resolver's order,
// but with the families taking turns. Each attempt begins a quarter of a second after the last, or
// as soon as one fails, and the earlier ones go on. The first to connect wins.

#ifndef WEFT_NET_DIAL_H_
#define WEFT_NET_DIAL_H_

#include <string_view>

#include "weft/base/wait_queue.h"
#include "weft/net/open.h"

namespace weft::internal {

// `type` is SOCK_STREAM or SOCK_DGRAM. An error gives only the cause.
Opened open_connected(std::string_view address, int type, WaitLimit limit);

}  // namespace weft::internal

#endif  // WEFT_NET_DIAL_H_
