// Chooses what `weft::internal::seam` means: the machine, or the model checker.
//
// The two backends define the same names. native_seam.h is the reference for their signatures;
// library code uses them through atomic.h, futex.h, clock.h, random.h and asymmetric_fence.h.

#ifndef WEFT_BASE_SEAM_H_
#define WEFT_BASE_SEAM_H_

#ifdef WEFT_MODEL
#include "weft/verification/model_seam.h"  // IWYU pragma: export
#else
#include "weft/base/native_seam.h"  // IWYU pragma: export
#endif

#endif  // WEFT_BASE_SEAM_H_
