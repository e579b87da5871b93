// The calls in which a task keeps its thread while the P leaves and another comes.

#include <chrono>

#include "weft/base/clock.h"
#include "weft/sched/machine.h"

namespace weft::internal {

void Machine::end_blocking() {
  if (--blocking_depth_ != 0) return;
  const bool kept_processor = enter() != nullptr;
  call_.store(0, relaxed);
  if (!kept_processor) {
    regain_processor();
    start_afresh();
  }
  leave();
}

Processor* Machine::take_idle_processor() {
  ProcessorOwnership& ownership = scheduler_.ownership();
  const auto take_over = [&](MachineParking::Worker& idle) {
    ownership.take_over(*this, static_cast<Machine&>(idle));
  };
  if (ownership.detached(*this) && scheduler_.parking().evict(take_over)) {
    resume_after_idling(*processor());
  }
  Processor* const own = processor();
  if (own != nullptr) trace<&Tracer::rejoins>(*own, *this);
  return own;
}

Processor* Machine::regain_processor(TimePoint deadline) {
  if (Processor* own = take_idle_processor()) return own;
  ProcessorOwnership& ownership = scheduler_.ownership();
  if (ownership.start_waiting(*this)) scheduler_.inject(turn_);
  auto* const own = static_cast<Processor*>(ownership.await(*this, deadline));
  if (own != nullptr) trace<&Tracer::rejoins>(*own, *this);
  return own;
}

void Machine::release_processor() {
  if (processor() == nullptr) return;
  trace<&Tracer::hands_off>(*processor());
  scheduler_.ownership().hand_off(*this, /*wait_for_turn=*/false);
  scheduler_.replenish_spares();
}

void Machine::yield_processor() {
  if (Processor* own = processor()) {
    const bool timer_due = own->timers.earliest() != kNever && own->timers.earliest() <= now();
    if (timer_due || !own->queue.empty() || !scheduler_.global().empty()) {
      trace<&Tracer::hands_off>(*own);
      if (scheduler_.ownership().hand_off(*this, /*wait_for_turn=*/true).queue_turn) {
        scheduler_.inject(turn_);
      }
      scheduler_.replenish_spares();
    }
  }
  if (processor() == nullptr) regain_processor();
  start_afresh();
}

void Machine::wait_behind_backlog() {
  if (in_blocking_call() || !scheduler_.has_backlog()) return;
  regain_processor();
  start_afresh();
}

void Machine::suspend_until_turn() {
  if (biased_lock().inside()) return;  // It may hold a scheduler lock. The signal will come again.
  Processor* own = enter();
  const bool declared = blocking_call() != 0;  // Those may compute; end_blocking() does the rest.
  if (own == nullptr && !declared) {
    // This thread may hold a lock that the scheduler's progress needs in a way we cannot foresee,
    // so the wait is bounded, at well over the time that the queue ahead of us should take.
    const auto limit = std::chrono::milliseconds(200 + 40 * scheduler_.ownership().waiting());
    own = regain_processor(deadline_after(limit));
  }
  if (own != nullptr || declared) os_thread_.stop_signals();
  leave();
}

}  // namespace weft::internal
