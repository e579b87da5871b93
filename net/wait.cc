#include "weft/net/wait.h"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>
#include <string>

#include "weft/net/descriptor.h"
#include "weft/net/owned_fd.h"

namespace weft::internal {
namespace {

// Fails as a read or a write would, if it would block or `fd` is not open.
int probe(int fd, Direction direction) {
  const short events = direction == Direction::kRead ? POLLIN : POLLOUT;
  pollfd request{.fd = fd, .events = events, .revents = 0};
  const int ready = poll(&request, 1, 0);
  if (fd < 0 || (request.revents & POLLNVAL) != 0) {
    errno = EBADF;
    return -1;
  }
  if (ready == 0) errno = EAGAIN;
  return ready > 0 ? 0 : -1;
}

absl::Status wait_until_ready(int fd, Direction direction, WaitLimit limit) {
  preemption_point();
  if (limit.stopped()) return stopped_status();
  const int error = error_of(system_call([&] { return probe(fd, direction); }));
  if (error == 0) return absl::OkStatus();
  if (error != EAGAIN && error != EINTR) return errno_status(error);

  const absl::StatusOr<EpollPoller*> poller = current_poller();
  if (!poller.ok()) return poller.status();
  // Epoll takes each number once, and the user may close this one. So the wait has its own.
  const long copy = system_call([&] { return fcntl(fd, F_DUPFD_CLOEXEC, 0); });
  if (copy < 0) return errno_status(error_of(copy));
  const auto descriptor = OwnedFd(static_cast<int>(copy)).into_descriptor();
  const auto step = [&](int own) { return probe(own, direction); };
  const auto ready = descriptor->perform("descriptor", direction, limit, step);
  if (*poller != nullptr) (*poller)->forget(descriptor->fd());
  return ready.status();
}

}  // namespace
}  // namespace weft::internal

namespace weft::net {

absl::Status wait_readable(int fd, TimePoint deadline, const std::stop_token& stop) {
  return internal::in_context("wait_readable", std::to_string(fd),
                              internal::wait_until_ready(fd, internal::Direction::kRead,
                                                         internal::limit_of(stop, deadline)));
}

absl::Status wait_writable(int fd, TimePoint deadline, const std::stop_token& stop) {
  return internal::in_context("wait_writable", std::to_string(fd),
                              internal::wait_until_ready(fd, internal::Direction::kWrite,
                                                         internal::limit_of(stop, deadline)));
}

}  // namespace weft::net
