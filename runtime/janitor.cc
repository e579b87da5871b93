#include "weft/runtime/janitor.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/idle_census.h"
#include "weft/base/random.h"
#include "weft/runtime/core.h"
#include "weft/runtime/failures.h"

namespace weft::internal {
namespace {

constexpr Duration kShortestSweepPeriod = std::chrono::milliseconds(5);

// Unused memory is noticed by one sweep and freed by the next; a P's cache adds one more.
constexpr int kSweepsToSettle = 4;

// A deadlock can arise with no event in weft, when the last outside thread ends, so it is polled
// for. The jitter keeps two runtimes' janitors from always waking in each other's way.
TimePoint next_deadlock_check() {
  return deadline_after(std::chrono::milliseconds(450 + random_below(100)));
}

}  // namespace

void Janitor::start() {
  thread_ = std::thread([this] { run(); });
}

void Janitor::stop() {
  stopping_.store(true, relaxed);
  bell_.post();
  if (thread_.joinable()) thread_.join();
}

void Janitor::run() {
  pthread_setname_np(pthread_self(), "weft-janitor");
  const Duration period = std::max(core_.scheduler().idle_release() / 2, kShortestSweepPeriod);
  TimePoint sweep_at = deadline_after(period);
  TimePoint check_at = core_.options().detect_deadlock ? next_deadlock_check() : kNever;
  while (!stopping_.load(relaxed)) {
    const TimePoint time = now();
    if (time >= sweep_at) {
      sweep();
      sweep_at = deadline_after(period);
    }
    if (time >= check_at) {
      if (core_.scheduler().parking().idle() == core_.scheduler().procs()) abort_if_deadlocked();
      check_at = next_deadlock_check();
    }
    const IdleScope idle;
    bell_.wait_until(std::min(sweep_at, check_at));
  }
}

// An idle runtime is not walked again and again, however many goroutines it holds.
void Janitor::sweep() {
  const Scheduler& scheduler = core_.scheduler();
  std::uint64_t runs = 0;
  for (const Processor& processor : scheduler.processors()) runs += processor.runs.get();
  // A goroutine that is still on its thread will leave something to trim without running anew.
  const Roster& roster = core_.scheduler().roster();
  const bool running = core_.scheduler().parking().idle() != roster.threads() - roster.spares();
  if (std::exchange(runs_at_last_sweep_, runs) != runs || running) sweeps_left_ = kSweepsToSettle;
  if (sweeps_left_ == 0) return;
  --sweeps_left_;
  core_.pool().trim();
}

}  // namespace weft::internal
