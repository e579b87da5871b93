// A readers-writer lock for goroutines and threads alike. It follows std::shared_mutex, but belongs
// to no thread.
//
// Waiters are served as they queued, neighbouring readers together, so neither side starves.
// A reader therefore waits behind a waiting writer, and must not lock again what it already holds.
// It may be destroyed as soon as it is unlocked. Unlocking what is not held is fatal.

#ifndef WEFT_SYNC_SHARED_MUTEX_H_
#define WEFT_SYNC_SHARED_MUTEX_H_

#include <cstdint>
#include <mutex>

#include "weft/base/atomic.h"
#include "weft/base/fatal.h"
#include "weft/base/lock.h"
#include "weft/base/wait_queue.h"
#include "weft/base/waiter.h"
#include "weft/sync/convoy_breaker.h"
#include "weft/sync/destruction.h"

namespace weft {

class SharedMutex {
 public:
  ~SharedMutex() {
    if (!waiters_.looks_empty()) internal::destroyed_with_waiters("SharedMutex", this);
  }

  void lock() { enter(kWriter, "shared mutex, to write"); }
  [[nodiscard]] bool try_lock() { return try_enter(kWriter); }
  void unlock() { leave(kWriter, "unlock of a SharedMutex that no writer holds"); }

  void lock_shared() { enter(kReader, "shared mutex, to read"); }
  [[nodiscard]] bool try_lock_shared() { return try_enter(kReader); }
  void unlock_shared() { leave(kReader, "unlock_shared of a SharedMutex that no reader holds"); }

 private:
  // What a holder adds to holders_.
  using Role = std::int64_t;
  static constexpr Role kReader = 1;
  static constexpr Role kWriter = -1;

  struct Request : internal::WaitNode {
    const Role role;
  };

  // These two need the lock.
  bool admit(Role role) {
    if (role == kWriter ? holders_.get() != 0 : holders_.get() < 0) return false;
    holders_.mut() += role;
    return true;
  }

  bool admit_newcomer(Role role) { return waiters_.looks_empty() && admit(role); }

  bool try_enter(Role role) {
    const std::lock_guard guard(lock_);
    return admit_newcomer(role);
  }

  void enter(Role role, const char* what) {
    internal::preemption_point();
    internal::LockHold guard(lock_);
    if (admit_newcomer(role) || (convoy_.yield_to_receiver(guard) && admit_newcomer(role))) return;
    Request request{{}, role};
    waiters_.wait(request, guard, {what, this});
    convoy_.received();
  }

  void leave(Role role, const char* misuse) {
    internal::WakeList woken;
    const std::lock_guard guard(lock_);
    internal::check(holders_.get() * role > 0, misuse);
    holders_.mut() -= role;
    while (!waiters_.looks_empty() && admit(static_cast<Request*>(waiters_.front())->role)) {
      waiters_.claim_one(woken);
      convoy_.handed_off();
    }
  }

  internal::Lock lock_;
  internal::ConvoyBreaker convoy_;
  Shared<std::int64_t> holders_ = 0;  // The number of readers, or kWriter.
  internal::WaitQueue waiters_;
};

}  // namespace weft

#endif  // WEFT_SYNC_SHARED_MUTEX_H_
