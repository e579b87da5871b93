#include "weft/runtime/runtime.h"

#include <algorithm>
#include <ostream>
#include <thread>

#include "weft/base/fatal.h"
#include "weft/base/tsan_view.h"
#include "weft/base/waiter.h"
#include "weft/runtime/debug/dump.h"
#include "weft/runtime/goroutine/failures.h"
#include "weft/runtime/goroutine/goroutine_machine.h"
#include "weft/runtime/goroutine/locals.h"
#include "weft/runtime/goroutine/simulated_runtime.h"
#include "weft/runtime/runtime_state.h"

namespace weft {

using internal::GoroutineMachine;

namespace internal {
namespace {

void add_delays(const DelayCounters& counters, DelayHistogram& histogram) {
  static_assert(DelayCounters::kBuckets == DelayHistogram::kBuckets);
  for (std::size_t bucket = 0; bucket < DelayHistogram::kBuckets; ++bucket) {
    histogram.counts[bucket] += counters.buckets[bucket].get();
  }
  histogram.total += std::chrono::microseconds(counters.total_micros.get());
}

Stats stats_of(Scheduler& scheduler) {
  Stats stats{.spawns = scheduler.spawns(),
              .wakeups = scheduler.parking().wakeups(),
              .goroutines = scheduler.live_tasks(),
              .global_queue = scheduler.queued_globally(),
              .threads = scheduler.threads(),
              .processors = {}};
  for (const Processor& processor : scheduler.processors()) {
    const ProcessorStats& own = stats.processors.emplace_back(ProcessorStats{
        .runs = processor.runs.get(),
        .spawns = processor.spawns.get(),
        .steals = processor.steals.get(),
        .handoffs = processor.handoffs.get(),
        .preemptions = processor.preemptions.get(),
        .queue = processor.queued(),
    });
    stats.steals += own.steals;
    stats.handoffs += own.handoffs;
    stats.preemptions += own.preemptions;
    stats.loans += processor.loans.get();
    add_delays(processor.delays, stats.delays);
  }
  return stats;
}

}  // namespace

GoroutinePool& pool_of(Runtime& runtime) { return runtime.state_->pool(); }

GoroutinePool& own_or_helper_pool() {
  if (GoroutinePool* const own = running_pool()) return *own;
  // Never destroyed: its users may outlast main().
  static auto* const helper =
      new Runtime({.procs = 1, .preempt_signal = 0, .detect_deadlock = false});
  return pool_of(*helper);
}

void run_and_wait(GoroutinePool& pool, Body body, void* argument, std::source_location origin) {
  const GoOptions options{.name = "main",
                          .stack_limit = std::max(kMainStack, pool.limit_of(kDefaultStack))};
  std::exception_ptr error;
  Waiter done;
  const auto main = [&] {
    try {
      body(argument);
    } catch (...) {
      error = std::current_exception();
    }
    erase_locals(own_locals());
    // Unmodelled: no model starts a runtime. Every test that calls run() needs it.
    done.wake();
  };
  launch(&pool, &options, main, origin);
  done.park({"Runtime::run", &pool});
  if (error) std::rethrow_exception(error);
}

void report_if_others_live() {
  const GoroutineMachine& machine = *GoroutineMachine::current();
  if (machine.scheduler().live_tasks() > 1) {
    report_exception(&machine.running(), "waiting for the other goroutines after an exception in ");
  }
}

}  // namespace internal

Runtime::Runtime(Options options) {
  internal::simulate<&internal::Simulator::refuse>("a real weft::Runtime");
  state_ = std::make_unique<internal::RuntimeState>(internal::resolve(options));
}

Runtime::~Runtime() {
  const GoroutineMachine* machine = GoroutineMachine::current();
  internal::check(machine == nullptr || &machine->scheduler() != &state_->scheduler(),
                  "a weft::Runtime was destroyed by one of its own goroutines, which it waits for"
                  " (exit() does that to a static Runtime: return, or use quick_exit())");
  state_->scheduler().drain();
}

int Runtime::procs() const { return state_->scheduler().procs(); }

Stats Runtime::stats() const { return internal::stats_of(state_->scheduler()); }

void yield() {
  GoroutineMachine* machine = GoroutineMachine::current();
  if (machine != nullptr && !machine->in_blocking_call()) [[likely]] {
    machine->yield();
  } else if (internal::Simulator* simulator = internal::Simulator::current()) {
    simulator->step("yield", /*could_wait=*/true);
  } else {
    std::this_thread::yield();
  }
}

PinThread::PinThread() {
  internal::simulate<&internal::Simulator::note_pin>(1);
  if (GoroutineMachine* machine = GoroutineMachine::current()) machine->pin();
}

PinThread::~PinThread() {
  internal::simulate<&internal::Simulator::note_pin>(-1);
  if (GoroutineMachine* machine = GoroutineMachine::current()) machine->unpin();
}

int procs() {
  const internal::GoroutinePool* pool = internal::running_pool();
  return pool != nullptr ? pool->scheduler().procs() : internal::resolve({}).procs;
}

Stats stats() {
  Stats counters = internal::stats_of(internal::current_pool("weft::stats").scheduler());
  if (const auto* simulator = internal::SimulatedRuntime::current()) {
    counters.spawns = simulator->spawns();
    counters.goroutines = simulator->live_goroutines();
  }
  return counters;
}

void print_exception(const std::exception_ptr& error) {
  try {
    if (error) std::rethrow_exception(error);
  } catch (...) {
    internal::report_exception(internal::running_goroutine(), "warning: exception in ");
  }
}

void dump_goroutines(std::ostream& out) { out << internal::describe_goroutines(); }

}  // namespace weft
