// The one source of random choice. A model explores the choices instead of drawing them.

#ifndef WEFT_BASE_RANDOM_H_
#define WEFT_BASE_RANDOM_H_

#include "weft/base/seam.h"

namespace weft::internal {

// random_below(bound): uniform in [0, bound), from the calling thread's own stream.
using seam::random_below;

// seed_random(seed): restarts the calling thread's stream, and those of threads yet to draw.
using seam::seed_random;

}  // namespace weft::internal

#endif  // WEFT_BASE_RANDOM_H_
