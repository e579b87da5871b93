// Decides whose stack to trim, and when that is safe. A goroutine that stays parked from one sweep
// to the next is trimmed, once for each wait.
//
// Its BiasedLock keeps it from starting meanwhile, but says only that it is stopped. Since it was
// chosen it may have woken and begun a wait on its thread, which uses the stack below its saved
// frame. So its state counts only when read with that lock held.
//
// One thread sweeps at a time, as the revoker of those locks. It never waits.

#ifndef WEFT_RUNTIME_GOROUTINE_STACK_TRIM_H_
#define WEFT_RUNTIME_GOROUTINE_STACK_TRIM_H_

#include <cstdint>
#include <span>

#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"

namespace weft::internal {

// Calls `discard(goroutine)` for each that is due, while it is parked and held so. That returns
// whether it took long. A G has a `biased_lock`; a `state()`, which is G::State::kWaiting while it
// is parked; and an atomic `idle_sweeps`, which it zeroes as it parks.
template <typename G, typename Discard>
void sweep_stacks(std::span<G> goroutines, Discard discard) {
  constexpr std::uint8_t kSeen = 1;
  constexpr std::uint8_t kTrimmed = 2;
  // All that are due are held together, and an M that wakes one waits with its P.
  constexpr int kSlowDiscardsForEachHold = 4;
  const auto is_parked = [](const G& goroutine) { return goroutine.state() == G::State::kWaiting; };
  const auto is_due = [&](const G& goroutine) {
    return is_parked(goroutine) && goroutine.idle_sweeps.load(relaxed) == kSeen;
  };
  for (int slow = kSlowDiscardsForEachHold; slow == kSlowDiscardsForEachHold;) {
    slow = 0;
    BiasedLock::revoke_each(goroutines, is_due, [&](G& goroutine, bool held) {
      if (slow == kSlowDiscardsForEachHold) return;
      if (!held || !is_parked(goroutine)) return;
      if (discard(goroutine)) ++slow;
      goroutine.idle_sweeps.store(kTrimmed, relaxed);
    });
  }
  for (G& goroutine : goroutines) {
    if (is_parked(goroutine) && goroutine.idle_sweeps.load(relaxed) == 0) {
      goroutine.idle_sweeps.store(kSeen, relaxed);
    }
  }
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_STACK_TRIM_H_
