// The one source of random choice. A model or a simulation explores the choices.

#ifndef WEFT_BASE_RANDOM_H_
#define WEFT_BASE_RANDOM_H_

#include <cstdint>

#include "weft/base/seam.h"
#include "weft/base/simulator.h"

namespace weft::internal {

// Uniform in [0, bound), from the calling thread's own stream.
[[gnu::always_inline]] inline std::uint32_t random_below(std::uint32_t bound) {
  Simulator* const simulator = Simulator::current();
  return simulator != nullptr ? simulator->choose_below(bound) : seam::random_below(bound);
}

// seed_random(seed): restarts the calling thread's stream, and those of threads yet to draw.
using seam::seed_random;

}  // namespace weft::internal

#endif  // WEFT_BASE_RANDOM_H_
