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

void report_exception(const Goroutine& goroutine, std::string_view prefix) {
  Message message;
  message.append(prefix);
  goroutine.describe(message);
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

bool catch_own_fault(const siginfo_t& info) {
  if (info.si_code <= 0) return false;  // Somebody sent it.
  end_walk_at_fault();
  const GoroutineMachine* machine = GoroutineMachine::current();
  if (machine == nullptr) return false;
  const Goroutine* goroutine = machine->overflowed_at(info.si_addr);
  if (goroutine == nullptr) return false;

  const std::size_t limit = machine->pool().limit_of(goroutine->stack_class);
  Message message;
  message.append("fatal: stack overflow in ");
  goroutine->describe(message);
  message.append(": its limit is ");
  message.append(limit);
  message.append(" bytes (");
  message.append(limit >> 10);
  message.append(" KiB); raise GoOptions::stack_limit for it, or Options::stack_limit for all");
  message.print();
  die();
}

}  // namespace weft::internal
