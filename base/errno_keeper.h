// Keeps errno as it was. weft makes system calls inside users' calls that cannot fail, and in
// signal handlers. The scope must not contain a wait, which could end on another thread.

#ifndef WEFT_BASE_ERRNO_KEEPER_H_
#define WEFT_BASE_ERRNO_KEEPER_H_

#include <cerrno>

namespace weft::internal {

class ErrnoKeeper {
 public:
  ErrnoKeeper() = default;
  ErrnoKeeper(const ErrnoKeeper&) = delete;
  ErrnoKeeper& operator=(const ErrnoKeeper&) = delete;
  ~ErrnoKeeper() { errno = saved_; }

 private:
  int saved_ = errno;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_ERRNO_KEEPER_H_
