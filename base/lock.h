// The lock for short critical sections inside weft. It blocks the thread, never just a goroutine.
//
// Taking it is one atomic exchange and releasing it is a plain store. A thread that gives up
// spinning pays for that: it counts itself as a sleeper and issues a heavy fence, so that either
// it sees the release or the releaser sees it. The count lives outside the lock, because the next
// holder may destroy the lock as soon as the store lands.
//
// It is not fair. Contenders back off for a long time on purpose: a core that keeps the lock's
// cache line for many operations in a row does far more than two cores passing it back and forth.

#ifndef WEFT_BASE_LOCK_H_
#define WEFT_BASE_LOCK_H_

#include <algorithm>
#include <array>
#include <cstdint>

#include "weft/base/asymmetric_fence.h"
#include "weft/base/atomic.h"
#include "weft/base/futex.h"

namespace weft::internal {

// The protocol. Every call on one lock passes the same `sleepers`, which many locks may share.
class LockWord {
 public:
  bool try_lock() {
    // Acquire, with the release in unlock(): sees the last holder's writes.
    return held_.exchange(1, acquire) == 0;
  }

  void lock(Atomic<int>& sleepers) {
    if (!try_lock()) [[unlikely]] {
      lock_contended(sleepers);
    }
  }

  void unlock(const Atomic<int>& sleepers) {
    const FutexKey key(held_);
    // Release, with the acquire in try_lock(): publishes the critical section.
    held_.store(0, release);
    light_fence();  // With the heavy fence in lock_contended().
    if (sleepers.load(relaxed) != 0) [[unlikely]] {
      key.wake();
    }
  }

 private:
  static constexpr int kSpinRounds = kModelBuild ? 0 : 40;
  static constexpr int kFirstPause = 32;
  static constexpr int kLongestPause = 256;

  [[gnu::noinline]] void lock_contended(Atomic<int>& sleepers) {
    int pause = kFirstPause;
    for (int round = 0; round < kSpinRounds; ++round) {
      for (int i = 0; i < pause; ++i) spin_hint();
      if (held_.load(relaxed) == 0 && try_lock()) return;
      // Sleepers suggest that the holder has lost its CPU, and a crowd of spinners would delay it.
      if (round * sleepers.load(relaxed) >= kSpinRounds) break;
      pause = std::min(2 * pause, kLongestPause);
    }
    sleepers.fetch_add(1, relaxed);
    heavy_fence();  // With the light fence in unlock().
    while (!try_lock()) futex_wait(held_, 1);
    sleepers.fetch_sub(1, relaxed);
  }

  FutexWord held_ = 0;
};

#ifdef WEFT_MODEL

// LockWord has models of its own. All others take the checker's mutex, which is one step.
using Lock = seam::Mutex;

#else

// Works with std::lock_guard and std::unique_lock.
class [[gnu::visibility("default")]] Lock {
 public:
  bool try_lock() { return word_.try_lock(); }
  void lock() { word_.lock(sleepers()); }
  void unlock() { word_.unlock(sleepers()); }

 private:
  static constexpr std::size_t kBuckets = 256;

  Atomic<int>& sleepers() const {
    return sleepers_[(reinterpret_cast<std::uintptr_t>(this) / kCacheLine) % kBuckets];
  }

  alignas(kCacheLine) static constinit inline std::array<Atomic<int>, kBuckets> sleepers_{};
  LockWord word_;
};

#endif

}  // namespace weft::internal

#endif  // WEFT_BASE_LOCK_H_
