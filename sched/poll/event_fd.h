// An eventfd, which wakes a thread that sleeps on descriptors.

#ifndef WEFT_SCHED_POLL_EVENT_FD_H_
#define WEFT_SCHED_POLL_EVENT_FD_H_

#include <poll.h>

#include "weft/base/wait_queue.h"
#include "weft/sched/poll/poll_state.h"

namespace weft::internal {

inline pollfd poll_request(int fd, Direction direction) {
  const short events = direction == Direction::kRead ? POLLIN : POLLOUT;
  return {.fd = fd, .events = events, .revents = 0};
}

class EventFd {
 public:
  EventFd();
  ~EventFd();
  EventFd(const EventFd&) = delete;
  EventFd& operator=(const EventFd&) = delete;

  // Readable from a post until it is cleared. Minus an errno value if there was no descriptor to be
  // had.
  int fd() const { return fd_; }

  // Any thread. Async-signal-safe.
  void post() const;
  void clear() const;

  // Blocks the thread until `fd` is ready, a post comes or `limit` is reached. It may return
  // early, and without a descriptor of its own it always does, within 10 ms.
  void sleep(int fd, Direction direction, WaitLimit limit) const;

 private:
  int fd_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_POLL_EVENT_FD_H_
