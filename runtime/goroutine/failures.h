// The reports of a goroutine that ends the program: by an uncaught exception, or a stack overflow.

#ifndef WEFT_RUNTIME_GOROUTINE_FAILURES_H_
#define WEFT_RUNTIME_GOROUTINE_FAILURES_H_

#include <csignal>
#include <cstddef>
#include <string_view>

namespace weft::internal {

class Goroutine;

// In a handler: prints `prefix`, the goroutine, and the exception's type and what(). A null
// `goroutine` is a plain thread.
void report_exception(const Goroutine* goroutine, std::string_view prefix);

// Whether `address` is in the guard of a goroutine that has a stack.
bool is_in_guard(const Goroutine& goroutine, const void* address);

[[noreturn]] void die_of_overflow(const Goroutine& goroutine, std::size_t stack_limit);

// The filter for SIGSEGV. If the fault is in a goroutine's guard, reports it and aborts. If it is
// in a walk of a goroutine's stack, ends the walk.
bool catch_own_fault(const siginfo_t& info);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_FAILURES_H_
