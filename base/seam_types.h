// The vocabulary that both sides of the atomics seam share.

#ifndef WEFT_BASE_SEAM_TYPES_H_
#define WEFT_BASE_SEAM_TYPES_H_

#include <chrono>

#include "weft/base/config.h"

namespace weft {

enum class MemoryOrder {
  kRelaxed = __ATOMIC_RELAXED,
  kAcquire = __ATOMIC_ACQUIRE,
  kRelease = __ATOMIC_RELEASE,
  kAcqRel = __ATOMIC_ACQ_REL,
  kSeqCst = __ATOMIC_SEQ_CST,
};

// NOLINTBEGIN(readability-identifier-naming): spelled as the standard spells them.
inline constexpr MemoryOrder relaxed = MemoryOrder::kRelaxed;
inline constexpr MemoryOrder acquire = MemoryOrder::kAcquire;
inline constexpr MemoryOrder release = MemoryOrder::kRelease;
inline constexpr MemoryOrder acq_rel = MemoryOrder::kAcqRel;
inline constexpr MemoryOrder seq_cst = MemoryOrder::kSeqCst;
// NOLINTEND(readability-identifier-naming)

using TimePoint = std::chrono::steady_clock::time_point;
using Duration = std::chrono::steady_clock::duration;

// The deadline of a wait that has none.
inline constexpr TimePoint kNever = TimePoint::max();

namespace internal {

// Where a caller's deadline saturates. Unlike kNever it is one, so a wait for it is no deadlock. In
// a model it never comes.
inline constexpr TimePoint kLatest = kNever - Duration(1);

}  // namespace internal
}  // namespace weft

#endif  // WEFT_BASE_SEAM_TYPES_H_
