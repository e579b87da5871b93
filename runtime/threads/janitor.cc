#include "weft/runtime/threads/janitor.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/random.h"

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

Janitor::Janitor(GoroutinePool& pool, void (*check_for_deadlock)())
    : pool_(pool),
      check_for_deadlock_(check_for_deadlock),
      check_at_(check_for_deadlock != nullptr ? next_deadlock_check() : kNever) {}

// Returns when the next is due.
TimePoint Janitor::do_due_chores() {
  const TimePoint time = now();
  if (time >= sweep_at_) {
    sweep();
    sweep_at_ = next_sweep();
  }
  if (time >= check_at_) {
    if (scheduler_.parking().idle() == scheduler_.procs()) check_for_deadlock_();
    check_at_ = next_deadlock_check();
  }
  return std::min(sweep_at_, check_at_);
}

TimePoint Janitor::next_sweep() const {
  return deadline_after(std::max(scheduler_.idle_release() / 2, kShortestSweepPeriod));
}

// An idle runtime is not walked again and again, however many goroutines it holds.
void Janitor::sweep() {
  const std::uint64_t runs = scheduler_.total(&Processor::runs);
  // A goroutine that is still on its thread will leave something to trim without running anew.
  const ProcessorOwnership& ownership = scheduler_.ownership();
  const bool running = scheduler_.parking().idle() != ownership.threads() - ownership.spares();
  if (std::exchange(runs_at_last_sweep_, runs) != runs || running) sweeps_left_ = kSweepsToSettle;
  if (sweeps_left_ == 0) return;
  --sweeps_left_;
  pool_.trim();
}

}  // namespace weft::internal
