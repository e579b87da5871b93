// The statuses of net's calls. Each message reads "operation subject: cause".

#ifndef WEFT_NET_ERRORS_H_
#define WEFT_NET_ERRORS_H_

#include <string_view>

#include "absl/status/status.h"  // IWYU pragma: export
#include "weft/base/config.h"

namespace weft::net {

// The errno value behind a status from weft::net, such as ECONNREFUSED. It is 0 if no system call
// failed: for success, a deadline, a stop, a close or a malformed address.
int errno_of(const absl::Status& status);

}  // namespace weft::net

namespace weft::internal {

// Causes.
struct WaitLimit;

absl::Status errno_status(int error);
inline absl::Status closed_status() { return absl::CancelledError("the socket is closed"); }
inline absl::Status stopped_status() { return absl::CancelledError("a stop was requested"); }
inline absl::Status timed_out_status() { return absl::DeadlineExceededError("deadline exceeded"); }
absl::Status no_port_status(int error);

// The error of a stop that was requested, or else of a deadline that has come.
absl::Status check_limit(WaitLimit limit);

// An equal status that shares no memory with `status`.
absl::Status copy_of(const absl::Status& status);

// Puts the operation and its subject before a cause. Success stays as it is.
absl::Status in_context(std::string_view operation, std::string_view subject,
                        const absl::Status& cause);

}  // namespace weft::internal

#endif  // WEFT_NET_ERRORS_H_
