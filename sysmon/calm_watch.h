// How much later than planned sysmon may look. While the Ms keep looking for themselves, its looks
// find nothing, and on a full machine each takes a CPU from one of them.
//
// It is pure, as SliceWatch is.

#ifndef WEFT_SYSMON_CALM_WATCH_H_
#define WEFT_SYSMON_CALM_WATCH_H_

#include <algorithm>
#include <chrono>

#include "weft/base/seam_types.h"

namespace weft::internal {

class CalmWatch {
 public:
  static constexpr int kCalmLooks = 8;
  // What a quick task may lose, once, when a calm spell ends.
  static constexpr Duration kLateness = std::chrono::milliseconds(1);

  // After each look. It is `calm` if no P needed sysmon.
  Duration lateness(bool calm) {
    in_a_row_ = calm ? std::min(in_a_row_ + 1, kCalmLooks) : 0;
    return in_a_row_ == kCalmLooks ? kLateness : Duration::zero();
  }

 private:
  int in_a_row_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_SYSMON_CALM_WATCH_H_
