// The system's resolver, shared by every runtime and plain thread of the process.
//
// Nothing interrupts getaddrinfo(3), so it runs beside its callers, who may leave without the
// answer. It takes a thread but no P. A runtime's destructor waits for the calls that it began.
//
//   - At most kMostLookUps calls run at once, abandoned ones included.
//   - Callers who want one name at the same time share one call. No answer is kept after it.
//   - A call that has not begun is dropped when its last caller leaves.

#ifndef WEFT_NET_RESOLVER_H_
#define WEFT_NET_RESOLVER_H_

#include <cstddef>
#include <string>

#include "weft/base/wait_queue.h"
#include "weft/net/address.h"

namespace weft::internal {

inline constexpr std::size_t kMostLookUps = 500;  // As in Go.

// The addresses of `host`, with port 0, in the resolver's order. An error gives only the cause.
Addresses look_up(const std::string& host, WaitLimit limit);

// The same for a numeric host, which may have a zone. It asks nobody, and never waits.
Addresses look_up_numeric(const std::string& host);

}  // namespace weft::internal

#endif  // WEFT_NET_RESOLVER_H_
