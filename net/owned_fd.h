// Holds a descriptor from the system call that made it until a Descriptor has taken it over. Making
// a Descriptor allocates, and so may throw.

#ifndef WEFT_NET_OWNED_FD_H_
#define WEFT_NET_OWNED_FD_H_

#include <unistd.h>

#include <memory>

#include "weft/net/descriptor.h"
#include "weft/sched/syscall.h"

namespace weft::internal {

class OwnedFd {
 public:
  explicit OwnedFd(int fd) : fd_(fd) {}
  ~OwnedFd() {
    if (fd_ >= 0) system_call([this] { return close(fd_); });
  }
  OwnedFd(const OwnedFd&) = delete;
  OwnedFd& operator=(const OwnedFd&) = delete;

  // If this throws, the descriptor is still ours to close.
  std::shared_ptr<Descriptor> into_descriptor() && {
    auto descriptor = std::make_shared<Descriptor>(fd_);
    fd_ = -1;
    return descriptor;
  }

 private:
  int fd_;
};

}  // namespace weft::internal

#endif  // WEFT_NET_OWNED_FD_H_
