// A server's outer loop: a goroutine for each connection, a limit on those, and an orderly end.

#ifndef WEFT_NET_SERVE_H_
#define WEFT_NET_SERVE_H_

#include <exception>
#include <functional>
#include <stop_token>

#include "weft/base/seam_types.h"
#include "weft/net/stream.h"  // IWYU pragma: export

namespace weft::net {

struct ServeOptions {
  // Ends the accepting, as the listener's close or deadline does.
  std::stop_token stop = {};

  // Clients beyond this many wait in the listener's queue. 0: no limit.
  int max_connections = 0;

  // The time that open connections then get, before their tokens are stopped.
  Duration drain = {};

  // Gets each exception that leaves a handler, which ends that connection alone. It must not throw.
  // By default it is print_exception().
  std::function<void(std::exception_ptr)> on_error = {};
};

// Calls `handler(conn, token)` for each connection, in a goroutine of the caller's runtime. If an
// accept fails, it warns, pauses and goes on. It closes the listener before the drain, and returns
// once every handler has: true if none had to be stopped.
//
// Outside a goroutine it throws std::logic_error, and for a negative limit std::invalid_argument.
bool serve(const Listener& listener, const ServeOptions& options,
           const std::function<void(Conn, const std::stop_token&)>& handler);

}  // namespace weft::net

#endif  // WEFT_NET_SERVE_H_
