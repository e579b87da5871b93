// A doorbell for a thread that sleeps on descriptors: an eventfd.

#ifndef WEFT_SCHED_POLL_BELL_H_
#define WEFT_SCHED_POLL_BELL_H_

#include <poll.h>

#include "weft/base/wait_queue.h"
#include "weft/sched/poll_state.h"

namespace weft::internal {

inline pollfd poll_request(int fd, Direction direction) {
  const short events = direction == Direction::kRead ? POLLIN : POLLOUT;
  return {.fd = fd, .events = events, .revents = 0};
}

class PollBell {
 public:
  PollBell();
  ~PollBell();
  PollBell(const PollBell&) = delete;
  PollBell& operator=(const PollBell&) = delete;

  // Readable while the bell rings. Minus an errno value if there was no descriptor to be had.
  int fd() const { return fd_; }

  // Any thread. Async-signal-safe.
  void ring() const;
  void silence() const;

  // Blocks the thread until `fd` is ready, the bell rings or `limit` is reached. It may return
  // early, and a bell without a descriptor always does, within 10 ms.
  void sleep(int fd, Direction direction, WaitLimit limit) const;

 private:
  int fd_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_POLL_BELL_H_
