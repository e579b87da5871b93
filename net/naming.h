// Which addresses a text stands for, and in what order a call tries them.
//
// A listener takes one address of a name, and the sender of a datagram cannot find out which. So
// both put the name's first IPv4 address first, since more clients reach it. A stream learns of a
// refusal and moves on, so it keeps the resolver's order.
//
// ":port" and "[::]:port" stand for both wildcards. The IPv6 one serves both families, so a
// listener takes it if it can. A sender who lacks either family gets there with the other.

#ifndef WEFT_NET_NAMING_H_
#define WEFT_NET_NAMING_H_

#include <cstdint>
#include <string_view>

#include "weft/base/wait_queue.h"
#include "weft/net/address.h"

namespace weft::internal {

enum class Purpose : std::uint8_t { kListen, kSendDatagrams, kDialStream };

// A host name goes to Kernel::look_up(), within `limit`. An error gives only the cause.
Addresses resolve_address(std::string_view text, Purpose purpose, WaitLimit limit);

}  // namespace weft::internal

#endif  // WEFT_NET_NAMING_H_
