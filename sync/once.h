// One-time initialisation for goroutines and threads alike. It follows std::once_flag, and unlike
// that or a static's initialiser, the function may wait without holding up a thread.
//
// Callers wait while the function runs, and its end happens before they return. If it throws, the
// exception goes to that caller and the next one tries. It must not call its own Once.

#ifndef WEFT_SYNC_ONCE_H_
#define WEFT_SYNC_ONCE_H_

#include <functional>
#include <mutex>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/waiter.h"
#include "weft/sync/mutex.h"

namespace weft {

class Once {
 public:
  template <typename Function, typename... Args>
  void call(Function&& function, Args&&... args) {
    // Acquire, with the release below: sees what the function did.
    if (done_.load(acquire)) [[likely]] {
      internal::preemption_point("Once::call");
      return;
    }
    const std::lock_guard guard(mutex_);
    if (done_.load(relaxed)) return;
    std::invoke(std::forward<Function>(function), std::forward<Args>(args)...);
    // Release, with the acquire above.
    done_.store(true, release);
  }

 private:
  Atomic<bool> done_ = false;
  Mutex mutex_;
};

// As std::call_once.
template <typename Function, typename... Args>
void call_once(Once& once, Function&& function, Args&&... args) {
  once.call(std::forward<Function>(function), std::forward<Args>(args)...);
}

}  // namespace weft

#endif  // WEFT_SYNC_ONCE_H_
