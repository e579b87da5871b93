#include "weft/runtime/janitor.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "weft/base/clock.h"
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
  sweep_at_ = next_sweep();
  if (core_.options().detect_deadlock) check_at_ = next_deadlock_check();
  thread_.emplace("weft-janitor", bell_, [this] { return do_due_chores(); });
}

// Returns when the next is due.
TimePoint Janitor::do_due_chores() {
  const TimePoint time = now();
  if (time >= sweep_at_) {
    sweep();
    sweep_at_ = next_sweep();
  }
  if (time >= check_at_) {
    if (core_.scheduler().parking().idle() == core_.scheduler().procs()) abort_if_deadlocked();
    check_at_ = next_deadlock_check();
  }
  return std::min(sweep_at_, check_at_);
}

TimePoint Janitor::next_sweep() const {
  return deadline_after(std::max(core_.scheduler().idle_release() / 2, kShortestSweepPeriod));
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
