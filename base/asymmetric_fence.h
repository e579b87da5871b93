// A store-load fence whose cost falls on one side.
//
// A light fence and a heavy fence order memory as two seq_cst fences would. Two light fences
// order nothing. With membarrier(2) the light one costs no instruction and the heavy one
// interrupts the process's running threads; without it, both are full fences.

#ifndef WEFT_BASE_ASYMMETRIC_FENCE_H_
#define WEFT_BASE_ASYMMETRIC_FENCE_H_

#include "weft/base/atomic.h"

namespace weft::internal {

[[gnu::always_inline]] inline void light_fence(Site site = {}) { seam::light_fence(site); }

inline void heavy_fence(Site site = {}) { seam::heavy_fence(site); }

// Registers for membarrier and says whether the kernel agreed. It is quickest while the process
// has one thread.
using seam::enable_light_fences;

}  // namespace weft::internal

#endif  // WEFT_BASE_ASYMMETRIC_FENCE_H_
