// Waiting on a descriptor of your own: a pipe, a timerfd, or a client library's socket.

#ifndef WEFT_NET_WAIT_H_
#define WEFT_NET_WAIT_H_

#include <stop_token>

#include "absl/status/status.h"    // IWYU pragma: export
#include "weft/base/seam_types.h"  // IWYU pragma: export

namespace weft::net {

// These wait as poll(2) does, with no thread held: until a read, or a write, would not block, which
// includes a hang-up or an error. They leave `fd` and its flags alone, and any number may wait on
// it. They open no copy of it. Closing it wakes no wait; the token does, with kCancelled.
absl::Status wait_readable(int fd, TimePoint deadline = kNever, const std::stop_token& stop = {});
absl::Status wait_writable(int fd, TimePoint deadline = kNever, const std::stop_token& stop = {});

}  // namespace weft::net

#endif  // WEFT_NET_WAIT_H_
