#include "weft/runtime/core.h"

#include <pthread.h>

#include <mutex>
#include <system_error>

#include "weft/base/asymmetric_fence.h"
#include "weft/base/tsan_view.h"
#include "weft/runtime/carrier.h"
#include "weft/runtime/failures.h"

namespace weft::internal {
namespace {

// Only dumps read this. No scheduling goes through it.
constinit Lock registry_lock;
constinit IntrusiveList<Core> registry;

bool suspend_on_signal(const siginfo_t& info) {
  if (!HostThread::sent(info)) return false;
  const TsanHidden hidden;
  if (Machine* machine = Machine::current()) machine->suspend_until_turn();
  return true;
}

}  // namespace

Core::Core(const Options& options)
    : options_(resolve(options)),
      scheduler_(options_.procs, options_.max_threads, options_.idle_release),
      pool_(options_.procs, options_.stack_limit),
      fault_handler_(SIGSEGV, catch_own_fault),
      preempt_handler_(options_.preempt_signal, suspend_on_signal),
      factory_(*this),
      overseer_(scheduler_),
      janitor_(*this) {
  enable_light_fences();
  try {
    sysmon_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "weft-sysmon");
      const TsanHidden hidden;
      scheduler_.monitor().run([this](Tick tick) { return overseer_.look(tick); });
    });
    janitor_.start();
    factory_.start();
  } catch (const std::system_error& error) {
    stop_threads();
    throw std::system_error(error.code(), "weft: cannot create the threads for Options::procs");
  } catch (...) {
    stop_threads();
    throw;
  }
  const std::lock_guard guard(registry_lock);
  registry.push_back(*this);
}

Core::~Core() {
  stop_threads();
  const std::lock_guard guard(registry_lock);
  registry.remove(*this);
}

void Core::stop_threads() {
  factory_.stop();
  {
    const TsanHidden hidden;
    const InsideRuntime inside;
    scheduler_.shut_down();
  }
  if (sysmon_.joinable()) sysmon_.join();
  janitor_.stop();
  factory_.join();
}

void Core::for_each(absl::FunctionRef<void(Core&)> visit) {
  const std::lock_guard guard(registry_lock);
  for (Core* core = registry.front(); core != nullptr; core = IntrusiveList<Core>::next(*core)) {
    visit(*core);
  }
}

std::shared_ptr<EventSource> Core::event_source(
    absl::FunctionRef<std::shared_ptr<EventSource>()> make) {
  const std::lock_guard guard(event_source_lock_);
  if (event_source_ != nullptr) return event_source_;
  event_source_ = make();
  if (event_source_ != nullptr) {
    const InsideRuntime inside;
    scheduler_.install(*event_source_);
  }
  return event_source_;
}

Stats Core::stats() {
  Stats stats{
      .spawns = scheduler_.spawns(),
      .wakeups = scheduler_.parking().wakeups(),
      .goroutines = scheduler_.live_tasks(),
      .global_queue = scheduler_.global().size() + scheduler_.deferred().size(),
      .threads =
          std::max(scheduler_.roster().threads(), scheduler_.procs()),  // Some may be starting.
      .processors = {},
  };
  for (const Processor& processor : scheduler_.processors()) {
    const ProcessorStats& own = stats.processors.emplace_back(ProcessorStats{
        .runs = processor.runs.get(),
        .spawns = processor.spawns.get(),
        .steals = processor.steals.get(),
        .handoffs = processor.handoffs.get(),
        .preemptions = processor.preemptions.get(),
        .queue = processor.queue.size(),
    });
    stats.steals += own.steals;
    stats.handoffs += own.handoffs;
    stats.preemptions += own.preemptions;
  }
  return stats;
}

}  // namespace weft::internal
