#include "weft/runtime/runtime.h"

#include <algorithm>
#include <thread>

#include "weft/base/fatal.h"
#include "weft/base/tsan_view.h"
#include "weft/base/waiter.h"
#include "weft/runtime/carrier.h"
#include "weft/runtime/core.h"
#include "weft/runtime/failures.h"

namespace weft {

using internal::Carrier;

namespace internal {

Core& core_of(Runtime& runtime) { return *runtime.core_; }

void run_and_wait(Core& core, Body body, void* argument, std::source_location origin) {
  constexpr std::size_t kMainStack = std::size_t{8} << 20;  // As a Linux program's main thread.
  const GoOptions options{.name = "main",
                          .stack_limit = std::max(kMainStack, core.options().stack_limit)};
  std::exception_ptr error;
  Waiter done;
  const auto main = [&] {
    try {
      body(argument);
    } catch (...) {
      error = std::current_exception();
    }
    done.wake();
  };
  launch(&core, &options, main, origin);
  done.park({"Runtime::run", &core});
  if (error) std::rethrow_exception(error);
}

void report_if_others_live() {
  const Carrier& carrier = *Carrier::current();
  if (carrier.scheduler().live_tasks() > 1) {
    report_exception(carrier.running(), "waiting for the other goroutines after an exception in ");
  }
}

BlockingScope::BlockingScope() {
  const TsanHidden hidden;
  if (Carrier* carrier = Carrier::current()) carrier->begin_blocking();
}

BlockingScope::~BlockingScope() {
  const TsanHidden hidden;
  if (Carrier* carrier = Carrier::current()) carrier->end_blocking();
}

}  // namespace internal

Runtime::Runtime(Options options) : core_(std::make_unique<internal::Core>(options)) {}

Runtime::~Runtime() {
  const Carrier* carrier = Carrier::current();
  internal::check(carrier == nullptr || &carrier->core() != core_.get(),
                  "a weft::Runtime was destroyed by one of its own goroutines, which it waits for"
                  " (exit() does that to a static Runtime: return, or use quick_exit())");
  core_->scheduler().drain();
}

int Runtime::procs() const { return core_->options().procs; }

Stats Runtime::stats() const { return core_->stats(); }

void yield() {
  Carrier* carrier = Carrier::current();
  if (carrier != nullptr && !carrier->in_blocking_call()) [[likely]] {
    carrier->yield();
  } else {
    std::this_thread::yield();
  }
}

PinThread::PinThread() {
  if (Carrier* carrier = Carrier::current()) carrier->pin();
}

PinThread::~PinThread() {
  if (Carrier* carrier = Carrier::current()) carrier->unpin();
}

int procs() {
  const Carrier* carrier = Carrier::current();
  return carrier != nullptr ? carrier->scheduler().procs() : internal::resolve({}).procs;
}

Stats stats() { return internal::current_core("weft::stats").stats(); }

}  // namespace weft
