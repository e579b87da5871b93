// The deadlock detector. A deadlock is the fate of a whole process, so it looks at every thread.

#ifndef WEFT_RUNTIME_DEBUG_DEADLOCK_H_
#define WEFT_RUNTIME_DEBUG_DEADLOCK_H_

namespace weft::internal {

// If every other thread of the process is idle in weft for good, reports it and aborts. The caller
// is not counted as idle itself, and will wake nobody.
void abort_if_deadlocked();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_DEBUG_DEADLOCK_H_
