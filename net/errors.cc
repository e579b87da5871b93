#include "weft/net/errors.h"

#include <cerrno>
#include <string>
#include <system_error>

namespace weft::internal {

absl::Status errno_status(int error) {
  // kDeadlineExceeded is kept for the caller's own deadlines, and a lost peer has one code.
  const bool peer_is_gone = error == ETIMEDOUT || error == EPIPE || error == ENOTCONN;
  return {peer_is_gone ? absl::StatusCode::kUnavailable : absl::ErrnoToStatusCode(error),
          std::generic_category().message(error)};
}

absl::Status in_context(std::string_view operation, std::string_view subject,
                        const absl::Status& cause) {
  if (cause.ok()) return cause;
  std::string message(operation);
  if (!subject.empty()) message.append(" ").append(subject);
  return {cause.code(), message.append(": ").append(std::string(cause.message()))};
}

}  // namespace weft::internal
