#include "weft/net/errors.h"

#include <cerrno>
#include <string>
#include <system_error>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "weft/base/clock.h"
#include "weft/base/wait_queue.h"

namespace weft::internal {
namespace {

constexpr const char* kErrnoPayload = "weft/errno";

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

absl::Status make_status(absl::StatusCode code, const std::string& message, int error) {
  absl::Status status(code, message);
  // From a view: Clang 19 and GCC 12 mangle the constructor for a std::string differently.
  if (error != 0)
    status.SetPayload(kErrnoPayload, absl::Cord(absl::string_view(std::to_string(error))));
  return status;
}

}  // namespace

absl::Status errno_status(int error) {
  return make_status(code_of(error), std::generic_category().message(error), error);
}

absl::Status no_port_status(int error) {
  return make_status(absl::StatusCode::kResourceExhausted, "no local port is free", error);
}

absl::Status check_limit(WaitLimit limit) {
  if (limit.stopped()) return stopped_status();
  return now() >= limit.deadline ? timed_out_status() : absl::OkStatus();
}

absl::Status copy_of(const absl::Status& status) {
  return make_status(status.code(), std::string(status.message()), net::errno_of(status));
}

absl::Status in_context(std::string_view operation, std::string_view subject,
                        const absl::Status& cause) {
  if (cause.ok()) return cause;
  std::string message(operation);
  if (!subject.empty()) message.append(" ").append(subject);
  message.append(": ").append(std::string(cause.message()));
  return make_status(cause.code(), message, net::errno_of(cause));
}

}  // namespace weft::internal

namespace weft::net {

int errno_of(const absl::Status& status) {
  const auto payload = status.GetPayload(internal::kErrnoPayload);
  int error = 0;
  return payload && absl::SimpleAtoi(std::string(*payload), &error) ? error : 0;
}

}  // namespace weft::net
