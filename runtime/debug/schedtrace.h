// WEFT_SCHEDTRACE: a line of scheduler state on standard error, at an interval.

#ifndef WEFT_RUNTIME_DEBUG_SCHEDTRACE_H_
#define WEFT_RUNTIME_DEBUG_SCHEDTRACE_H_

#include <memory>

#include "weft/runtime/threads/background_thread.h"
#include "weft/sched/scheduler.h"

namespace weft::internal {

// The thread that prints them, or null if the variable is unset or empty. Throws
// std::invalid_argument if it is no interval.
std::unique_ptr<BackgroundThread> start_schedtrace(Scheduler& scheduler, int runtime_number);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_DEBUG_SCHEDTRACE_H_
