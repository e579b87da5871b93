#include "weft/sched/poll_bell.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <stop_token>

#include "weft/sched/syscall.h"

namespace weft::internal {

PollBell::PollBell()
    : fd_(static_cast<int>(system_call([] { return eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK); }))) {}

PollBell::~PollBell() {
  if (fd_ >= 0) close(fd_);
}

void PollBell::ring() const {
  const std::uint64_t one = 1;
  if (fd_ >= 0) system_call([&] { return write(fd_, &one, sizeof one); });
}

void PollBell::silence() const {
  std::uint64_t rings = 0;
  system_call([&] { return read(fd_, &rings, sizeof rings); });
}

void PollBell::sleep(int fd, Direction direction, WaitLimit limit) const {
  if (fd_ < 0) {
    limit.deadline = std::min(limit.deadline, deadline_after(std::chrono::milliseconds(10)));
  }
  const std::stop_callback on_stop(limit.stop != nullptr ? *limit.stop : std::stop_token(),
                                   [this] { ring(); });
  // It skips a bell that has no descriptor.
  std::array fds{poll_request(fd, direction), poll_request(fd_, Direction::kRead)};
  const timespec timeout = time_until(limit.deadline);
  system_call([&] {
    return ppoll(fds.data(), fds.size(), limit.deadline == kNever ? nullptr : &timeout, nullptr);
  });
}

}  // namespace weft::internal
