// Carries one client's bytes to the upstream server, and that one's back.

#ifndef WEFT_EXAMPLES_TCP_PROXY_RELAY_H_
#define WEFT_EXAMPLES_TCP_PROXY_RELAY_H_

#include <string_view>

#include "weft/weft.h"

namespace proxy_example {

using weft::net::Conn;

// Copies a stream, and then its end. The deadlines also reach the opposite direction's calls.
inline absl::Status copy(const Conn& from, const Conn& to, weft::Duration idle,
                         const std::stop_token& stop) {
  weft::net::Reader reader(from, 16 << 10);
  for (std::string_view unsent;;) {
    const weft::TimePoint deadline = weft::TimePoint::clock::now() + idle;
    from.set_deadline(deadline);
    to.set_deadline(deadline);
    if (unsent.empty()) {
      const absl::StatusOr<std::string_view> bytes = reader.read_some(stop);
      if (!bytes.ok()) return bytes.status();
      if ((unsent = *bytes).empty()) return to.close_write();
    } else {
      const absl::StatusOr<std::size_t> count = to.write_some(unsent, stop);
      if (!count.ok()) return count.status();
      unsent.remove_prefix(*count);
    }
  }
}

// Returns once both streams have ended, or nothing has moved either way for `idle`. If a side
// breaks it resets both, since a plain close would pass a part of a stream off as the whole.
inline absl::Status relay(const Conn& client, std::string_view address, weft::Duration idle,
                          const std::stop_token& stop) {
  const auto upstream = weft::net::dial(address, weft::TimePoint::clock::now() + idle, stop);
  if (!upstream.ok()) return client.abort(), upstream.status();
  const auto pump = [&](const Conn& from, const Conn& to) {
    absl::Status status = copy(from, to, idle, stop);
    if (weft::net::errno_of(status) != 0) from.abort(), to.abort();
    if (!status.ok()) from.close(), to.close();
    return status;
  };
  weft::Future<absl::Status> there = weft::async([&] { return pump(client, *upstream); });
  const absl::Status back = pump(*upstream, client);
  return back.ok() || absl::IsCancelled(back) ? there.get() : back;
}

}  // namespace proxy_example

#endif  // WEFT_EXAMPLES_TCP_PROXY_RELAY_H_
