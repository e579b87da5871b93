// Says which of a stream of steps should read the clock, which costs more than a switch: each one
// while they are slow, and ever fewer, down to one in 127, while they are quick. It is pure.

#ifndef WEFT_SCHED_POLICY_PACER_H_
#define WEFT_SCHED_POLICY_PACER_H_

#include <algorithm>
#include <chrono>
#include <utility>

#include "weft/base/seam_types.h"

namespace weft::internal {

class Pacer {
 public:
  // Readings that come closer together than this are thinned out.
  static constexpr Duration kQuickRound = std::chrono::microseconds(40);
  static constexpr int kHighestLevel = kModelBuild ? 1 : 7;

  // Odd, so as not to fall in step with a pair of tasks.
  static constexpr int steps_at(int level) { return (1 << level) - 1; }

  // Counts a step. After true, the caller reads the clock and calls restart().
  bool step() { return --steps_left_ <= 0; }

  void restart(TimePoint now) {
    const bool quick = now - kQuickRound < std::exchange(last_, now);
    level_ = quick ? std::min(level_ + 1, kHighestLevel) : 1;
    steps_left_ = steps_at(level_);
  }

  // Makes the next step read the clock.
  void hurry() { steps_left_ = 0; }

  // Of the round in progress; at least 1.
  int level() const { return level_; }

 private:
  int steps_left_ = 0;
  int level_ = 1;
  TimePoint last_ = TimePoint::min();
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_POLICY_PACER_H_
