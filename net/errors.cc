#include "weft/net/errors.h"

#include <cerrno>
#include <string>
#include <system_error>

namespace weft::internal {
namespace {

absl::StatusCode code_of(int error) {
  switch (error) {
    // kDeadlineExceeded is kept for the caller's own deadlines, and a lost peer has one code.
    case ETIMEDOUT:
    case EPIPE:
    case ENOTCONN:
      return absl::StatusCode::kUnavailable;
    case EADDRNOTAVAIL:  // Abseil's kAlreadyExists says the opposite.
      return absl::StatusCode::kFailedPrecondition;
    case EMSGSIZE:  // Abseil has no code for it.
      return absl::StatusCode::kInvalidArgument;
    default:
      return absl::ErrnoToStatusCode(error);
  }
}

}  // namespace

absl::Status errno_status(int error) {
  return {code_of(error), std::generic_category().message(error)};
}

absl::Status in_context(std::string_view operation, std::string_view subject,
                        const absl::Status& cause) {
  if (cause.ok()) return cause;
  std::string message(operation);
  if (!subject.empty()) message.append(" ").append(subject);
  return {cause.code(), message.append(": ").append(std::string(cause.message()))};
}

}  // namespace weft::internal
