#include "weft/runtime/goroutine/failures.h"

#include <cxxabi.h>

#include <cstdlib>
#include <exception>
#include <memory>
#include <typeinfo>

#include "weft/base/fatal.h"
#include "weft/runtime/goroutine/backtrace.h"
#include "weft/runtime/goroutine/goroutine.h"
#include "weft/runtime/goroutine/goroutine_machine.h"
#include "weft/runtime/goroutine/stack.h"

namespace weft::internal {
namespace {

void append_exception_type(Message& message) {
  const std::type_info* type = abi::__cxa_current_exception_type();
  if (type == nullptr) {
    message.append("a foreign exception, or pthread_exit");
    return;
  }
  const std::unique_ptr<char, decltype(&std::free)> readable(
      abi::__cxa_demangle(type->name(), nullptr, nullptr, nullptr), &std::free);
  message.append(readable != nullptr ? readable.get() : type->name());
}

}  // namespace

void report_exception(const Goroutine* goroutine, std::string_view prefix) {
  Message message;
  message.append(prefix);
  goroutine != nullptr ? goroutine->describe(message) : message.append("a plain thread");
  message.append(": ");
  append_exception_type(message);
  try {
    if (const std::exception_ptr error = std::current_exception()) std::rethrow_exception(error);
  } catch (const std::exception& error) {
    message.append(": ");
    message.append(error.what());
  } catch (...) {  // NOLINT(bugprone-empty-catch): its type is all that can be said.
  }
  message.print();
}

bool is_in_guard(const Goroutine& goroutine, const void* address) {
  const auto guard = reinterpret_cast<std::uintptr_t>(goroutine.fiber->slot.address());
  return reinterpret_cast<std::uintptr_t>(address) - guard < kStackGuard;
}

void die_of_overflow(const Goroutine& goroutine, std::size_t stack_limit) {
  Message message;
  message.append("fatal: stack overflow in ");
  goroutine.describe(message);
  message.append(": its limit is ");
  message.append(stack_limit);
  message.append(" bytes (");
  message.append(stack_limit >> 10);
  message.append(" KiB); raise GoOptions::stack_limit for it, or Options::stack_limit for all");
  message.print();
  die();
}

bool catch_own_fault(const siginfo_t& info) {
  if (info.si_code <= 0) return false;  // Somebody sent it.
  end_walk_at_fault();
  const GoroutineMachine* machine = GoroutineMachine::current();
  if (machine == nullptr) return false;
  const Goroutine* goroutine = machine->overflowed_at(info.si_addr);
  if (goroutine == nullptr) return false;
  die_of_overflow(*goroutine, machine->pool().limit_of(goroutine->stack_class));
}

}  // namespace weft::internal
