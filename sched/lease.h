// A lock that is free for the party that takes it all the time, and dear for the one that rarely
// does. The *tenant* enters and leaves with plain stores. An *inspector* may seize the lease while
// the tenant is outside, and pays for both with a heavy fence.
//
// It is Dekker's algorithm with the fence split unevenly: each side raises its flag, fences, and
// reads the other's. When both are raised the tenant steps back, so a tenant that enters a million
// times a second cannot starve the inspector. The inspector never waits; it fails, and tries later.
//
// One tenant and one inspector at a time; either role may pass between threads that synchronise.
// A lease starts with its tenant inside. All calls are async-signal-safe.

#ifndef WEFT_SCHED_LEASE_H_
#define WEFT_SCHED_LEASE_H_

#include <cstdint>

#include "weft/base/asymmetric_fence.h"
#include "weft/base/atomic.h"
#include "weft/base/futex.h"

namespace weft::internal {

class Lease {
 public:
  // Tenant. Waits only while an inspector has it.
  void enter() {
    if (!try_enter()) [[unlikely]] {
      wait_to_enter();
    }
  }

  void leave() {
    // Release, with the acquire in granted(): publishes what the tenant did inside.
    inside_.store(false, release);
  }

  // Exact for the tenant, and a hint for others.
  bool inside() const { return inside_.load(relaxed); }

  // Inspector. Call restore() afterwards, whatever the answer.
  bool try_seize() {
    request();
    heavy_fence();  // With the light fence in try_enter().
    return granted();
  }

  // The halves of try_seize(), so that one heavy fence can serve many leases.
  void request() { claim_.store(kClaimed, relaxed); }
  bool granted() const {
    // Acquire, with the release in leave().
    return !inside_.load(acquire);
  }

  void restore() {
    const FutexKey key(claim_);
    // Release, with the acquire in try_enter(): publishes what the inspector did.
    if (claim_.exchange(kFree, release) == kAwaited) key.wake();
  }

 private:
  static constexpr std::uint32_t kFree = 0;
  static constexpr std::uint32_t kClaimed = 1;
  static constexpr std::uint32_t kAwaited = 2;  // Claimed, and the tenant sleeps on it.

  bool try_enter() {
    inside_.store(true, relaxed);
    light_fence();  // With the inspector's heavy fence.
    // Acquire, with the release in restore().
    return claim_.load(acquire) == kFree;
  }

  [[gnu::noinline]] void wait_to_enter() {
    do {
      leave();
      std::uint32_t claim = kClaimed;
      claim_.compare_exchange_strong(claim, kAwaited, relaxed, relaxed);
      if (claim != kFree) futex_wait(claim_, kAwaited);
    } while (!try_enter());
  }

  FutexWord claim_ = kFree;     // Raised and cleared by the inspector.
  Atomic<bool> inside_ = true;  // Written by the tenant.
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_LEASE_H_
