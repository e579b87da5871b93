// Visits 0 to count - 1 once each, in a random order, with no storage: from a random start, by a
// random stride that is coprime to the count. Thieves that take different strides do not trail
// each other from victim to victim.

#ifndef WEFT_SCHED_STEAL_ORDER_H_
#define WEFT_SCHED_STEAL_ORDER_H_

#include <cstdint>
#include <numeric>

#include "weft/base/random.h"

namespace weft::internal {

class StealOrder {
 public:
  explicit StealOrder(std::uint32_t count) : count_(count), left_(count) {
    if (count <= 2) return;  // A thief has one victim at most.
    position_ = random_below(count);
    stride_ = 1 + random_below(count - 1);
    while (std::gcd(stride_, count) != 1) ++stride_;  // Ends by count - 1.
  }

  bool done() const { return left_ == 0; }

  std::uint32_t next() {
    --left_;
    position_ += stride_;
    if (position_ >= count_) position_ -= count_;
    return position_;
  }

 private:
  std::uint32_t count_;
  std::uint32_t left_;
  std::uint32_t position_ = 0;
  std::uint32_t stride_ = 1;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_STEAL_ORDER_H_
