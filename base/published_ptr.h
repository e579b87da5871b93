// A heap object that its owner reads freely, and that other threads may read at any time under a
// lock. The owner takes that lock only to free the object. So that this is one word, the lock lives
// elsewhere: every call on one pointer passes the same lock, which many pointers may share.
//
// One owner at a time; the role may pass between threads that synchronise. The object never changes
// once it is set, and only reset() frees it.

#ifndef WEFT_BASE_PUBLISHED_PTR_H_
#define WEFT_BASE_PUBLISHED_PTR_H_

#include <memory>
#include <mutex>
#include <type_traits>

#include "weft/base/atomic.h"
#include "weft/base/lock.h"

namespace weft::internal {

// T may be an array, as for std::unique_ptr.
template <typename T>
class PublishedPtr {
 public:
  using Pointer = const std::remove_extent_t<T>*;

  // Owner, while it is null. Wait-free.
  void set(std::unique_ptr<const T> object) {
    // Release, with the acquire in read(): publishes the object.
    pointer_.store(object.release(), release);
  }

  // Owner. Async-signal-safe.
  Pointer get() const { return pointer_.load(relaxed); }

  // Owner. Waits for any reader, and frees the object after it has let go of the lock.
  void reset(Lock& lock) {
    const std::unique_ptr<const T> object(get());
    const std::lock_guard guard(lock);
    pointer_.store(nullptr, relaxed);
  }

  // Any thread. Returns `reader(pointer)`. The pointer may be null, and is good until then.
  template <typename Reader>
  auto read(Lock& lock, Reader reader) const {
    const std::lock_guard guard(lock);
    // Acquire, with the release in set().
    return reader(pointer_.load(acquire));
  }

 private:
  Atomic<Pointer> pointer_ = nullptr;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_PUBLISHED_PTR_H_
