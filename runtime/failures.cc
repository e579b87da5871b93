#include "weft/runtime/failures.h"

#include <cxxabi.h>

#include <cstdlib>
#include <exception>
#include <iostream>
#include <memory>
#include <sstream>
#include <typeinfo>

#include "weft/base/fatal.h"
#include "weft/base/idle_census.h"
#include "weft/fiber/backtrace.h"
#include "weft/runtime/carrier.h"
#include "weft/runtime/core.h"
#include "weft/runtime/goroutine.h"
#include "weft/runtime/runtime.h"
#include "weft/sched/proc_fs.h"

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

bool any_timer_pending() {
  bool pending = false;
  Core::for_each([&](Core& core) { pending = pending || core.scheduler().has_timers(); });
  return pending;
}

// The census alone is not enough: a thread that has been woken counts as idle until it runs. But
// the kernel shows it as runnable from the moment of the wake, and once it runs the census changes.
bool deadlocked() {
  const IdleCensus census = IdleCensus::read();
  return count_threads() == static_cast<int>(census.idle_threads()) + 1 && !any_timer_pending() &&
         all_other_threads_sleep() && IdleCensus::read() == census;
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
  const Carrier* carrier = Carrier::current();
  if (carrier == nullptr) return false;
  const Goroutine* goroutine = carrier->overflowed_at(info.si_addr);
  if (goroutine == nullptr) return false;

  const std::size_t limit = carrier->core().pool().limit_of(goroutine->stack_class);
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

void abort_if_deadlocked() {
  if (!deadlocked()) return;
  warn("fatal: deadlock: every thread waits in weft, with no deadline, socket or signal to end it");
  std::ostringstream dump;
  dump_goroutines(dump);
  std::cerr << dump.view() << std::flush;
  die();
}

}  // namespace weft::internal
