// The reports that end a program: an uncaught exception, a stack overflow and a deadlock.

#ifndef WEFT_RUNTIME_FAILURES_H_
#define WEFT_RUNTIME_FAILURES_H_

#include <csignal>
#include <string_view>

namespace weft::internal {

class Goroutine;

// In a handler: prints `prefix`, the goroutine, and the exception's type and what().
void report_exception(const Goroutine& goroutine, std::string_view prefix);

// The filter for SIGSEGV. If the fault is in a goroutine's guard, reports it and aborts. If it is
// in a walk of a goroutine's stack, ends the walk.
bool catch_own_fault(const siginfo_t& info);

// If every other thread of the process is idle in weft for good, reports it and aborts. The caller
// is not counted as idle itself, and will wake nobody.
void abort_if_deadlocked();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_FAILURES_H_
