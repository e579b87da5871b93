// WEFT_SCHEDTRACE: a line of scheduler state on standard error, at an interval.

#ifndef WEFT_RUNTIME_SCHEDTRACE_H_
#define WEFT_RUNTIME_SCHEDTRACE_H_

#include <memory>

#include "weft/base/clock.h"
#include "weft/base/event.h"
#include "weft/runtime/chore_thread.h"

namespace weft::internal {

class Core;

class SchedTrace {
 public:
  // Null if the variable is unset or empty. Throws std::invalid_argument if it is no interval.
  static std::unique_ptr<SchedTrace> from_environment(Core& core, int runtime_number);

  SchedTrace(Core& core, int runtime_number, Duration interval);

 private:
  void print() const;

  Core& core_;
  const int runtime_number_;
  const TimePoint start_ = now();
  Event bell_;
  ChoreThread thread_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SCHEDTRACE_H_
