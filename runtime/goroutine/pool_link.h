// How something that may outlive a runtime reaches it.

#ifndef WEFT_RUNTIME_GOROUTINE_POOL_LINK_H_
#define WEFT_RUNTIME_GOROUTINE_POOL_LINK_H_

#include <mutex>

#include "weft/base/lock.h"

namespace weft::internal {

class PoolLink {
 public:
  // Any thread. Calls `use()` unless the link is cut. Meanwhile the pool and its scheduler stay in
  // memory, though their threads may have gone.
  template <typename Use>
  void if_whole(Use use) {
    const std::lock_guard guard(lock_);
    if (whole_) use();
  }

  // Once nothing expires the runtime's timers any more.
  void cut() {
    const std::lock_guard guard(lock_);
    whole_ = false;
  }

 private:
  Lock lock_;
  bool whole_ = true;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_POOL_LINK_H_
