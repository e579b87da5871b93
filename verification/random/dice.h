// The choices of one part of a random program. Each goroutine or thread has dice of its own.

#ifndef WEFT_VERIFICATION_RANDOM_DICE_H_
#define WEFT_VERIFICATION_RANDOM_DICE_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <random>

#include "weft/base/clock.h"

namespace weft::internal {

class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::size_t below(std::size_t count) { return engine_() % count; }
  bool one_in(std::size_t count) { return below(count) == 0; }
  Duration delay() { return std::chrono::microseconds(below(one_in(8) ? 1000 : 30)); }
  Dice split() { return Dice(engine_()); }

 private:
  std::mt19937_64 engine_;
};

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_RANDOM_DICE_H_
