// The first rule that a random program broke. Any goroutine or thread may add to it. A check that
// holds synchronises with nothing, and so hides no race from a sanitizer.

#ifndef WEFT_VERIFICATION_RANDOM_VERDICT_H_
#define WEFT_VERIFICATION_RANDOM_VERDICT_H_

#include <chrono>
#include <mutex>
#include <string>

#include "weft/base/clock.h"

namespace weft::internal {

class Verdict {
 public:
  void expect(bool holds, const char* violation) {
    if (holds) return;
    const std::lock_guard guard(mutex_);
    if (violation_.empty()) violation_ = violation;
  }

  void expect_reached(TimePoint deadline) {
    expect(std::chrono::steady_clock::now() >= deadline, "a timer fired early");
  }

  // Once the program has ended. Empty if it broke none.
  const std::string& violation() const { return violation_; }

 private:
  std::mutex mutex_;
  std::string violation_;
};

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_RANDOM_VERDICT_H_
