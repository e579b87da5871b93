// Whether the declared blocking calls made at one place have been slow. If so the next passes its
// P on as it begins, and spares sysmon the finding out. It is pure.
//
// Any thread may make any call; one that races may be lost.

#ifndef WEFT_SCHED_POLICY_CALL_SITE_H_
#define WEFT_SCHED_POLICY_CALL_SITE_H_

#include <algorithm>
#include <chrono>

#include "weft/base/atomic.h"
#include "weft/base/seam_types.h"

namespace weft::internal {

class CallSite {
 public:
  // About what it costs to pass a P to another thread and get one back.
  static constexpr Duration kSlowCall = std::chrono::microseconds(30);

  bool is_slow() const { return score_.load(relaxed) >= kSlowScore; }

  // It takes two calls to change a settled verdict. While they agree, nothing is written.
  void note_call(Duration took) {
    const int before = score_.load(relaxed);
    const int after = std::clamp(before + (took >= kSlowCall ? 1 : -1), 0, kSlowScore + 1);
    if (after != before) score_.store(after, relaxed);
  }

 private:
  static constexpr int kSlowScore = 2;

  Atomic<int> score_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_POLICY_CALL_SITE_H_
