// The scheduling loop: where an M looks for work, in what order, and how it sleeps.

#include "weft/sched/machine.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/futex.h"
#include "weft/base/mutant.h"
#include "weft/sched/steal_order.h"

namespace weft::internal {
namespace {

// Half of a ring, but more than one even where that is as small as a model's.
constexpr std::size_t kLargestGlobalBatch = std::max<std::size_t>(LocalTasks::capacity() / 2, 2);

// A thief with few victims goes round them several times, and one with many only once.
constexpr int steal_rounds(int procs) { return kModelBuild ? 1 : std::clamp(16 / procs, 1, 4); }

// A borrower may have pushed sysmon off its CPU, which then went to the lender. Linux would not
// choose again before its next tick, up to 10 ms later, unless a thread wakes there. So one does.
constexpr Duration kBorrowersNudge = 3 * kLookPeriod;

// How soon, at the earliest, a spare that has children looks again whether it may retire.
constexpr Duration kChildCheck = std::chrono::seconds(1);

void spin_for(Duration delay) {
  const TimePoint until = now() + delay;
  do {
    spin_hint();
  } while (!kModelBuild && now() < until);  // A model's clock does not move by itself.
}

void sleep_thread_until(TimePoint deadline) {
  const FutexWord never_woken;
  futex_wait(never_woken, 0, deadline);
}

}  // namespace

Machine::Machine(Scheduler& scheduler) : scheduler_(scheduler) {
  idle_sleep().attach(scheduler.poller_slot());
}

Task* Machine::next_task(Task* found) {
  while (Processor* processor = await_processor()) {
    Task* task = found != nullptr ? std::exchange(found, nullptr) : find_work(*processor);
    if (task == nullptr) {
      if (!rest(*processor)) break;
      continue;
    }
    scheduler_.parking().found_work(*this);
    idle_policy_.note_work();
    // Whoever queued quick work while this M was free has left it to us.
    if (scheduler_.has_quick_work(*processor)) watch_lanes(*processor, now());
    if (!task->is_turn()) return task;
    const Turn& turn = *static_cast<Turn*>(task);
    if (grant_turn(*processor, turn, /*blocks=*/false) && turn.kind == TurnKind::kLoan) {
      set_borrower(true);  // As the newest spare, this thread will be the next to borrow too.
    }
  }
  return nullptr;
}

Task* Machine::find_work(Processor& processor) {
  if (Task* task = take_after_look(&processor)) return task;
  if (Task* task = poll_network() ? take_after_look(&processor) : nullptr) return task;
  return steal(processor);
}

Task* Machine::take_after_look(Processor* processor, Task* stopping) {
  looks_.hurry();
  unmeasured_left_ = 0;
  return take_ready(processor, stopping);
}

// A round that is due still lets the global queue have its turn first.
[[gnu::noinline]] Task* Machine::take_fork(Processor& processor) {
  ForkQueue& forks = processor.forks;
  if (Task* task = forks.pop_in_slice()) return task;
  const bool due = processor.slices_until_global_look.get() > 0 && forks.claims_slice();
  return due ? in_new_slice(processor, forks.begin_round()) : nullptr;
}

[[gnu::noinline]] Task* Machine::take_last_resort(Processor& processor) {
  if (Task* task = take_shared(processor)) return task;
  if (!processor.forks.may_hold_any()) return nullptr;
  return in_new_slice(processor, processor.forks.begin_round());
}

inline Task* Machine::take_shared(Processor& processor) {
  if (!scheduler_.global().empty()) return take_global_batch(processor);
  if (!scheduler_.has_shared_quick_work()) return nullptr;
  if (Task* task = take_quick(processor, begin_look(processor), /*interrupting=*/false))
    return task;
  return in_new_slice(processor, processor.queue.pop_ring());  // It may have turned some away.
}

// Not inlined, to keep the batch out of the frames of parked goroutines.
[[gnu::noinline]] Task* Machine::take_global_batch(Processor& processor) {
  GlobalTasks& global = scheduler_.global();
  const std::size_t fair_share = global.size() / scheduler_.processors().size() + 1;
  std::array<Task*, kLargestGlobalBatch> batch;  // NOLINT(*-member-init): filled before use.
  const std::size_t count =
      global.pop_batch(std::span(batch).first(std::min(fair_share, batch.size())));
  if (count == 0) return nullptr;
  for (Task* task : std::span(batch).subspan(1, count - 1)) processor.queue.push(task, global);
  // While in our hands they were in no queue, and a spinner may have given up.
  if (count > 1) scheduler_.parking().notify();
  return in_new_slice(processor, batch[0]);
}

Task* Machine::steal(Processor& thief) {
  const bool backs_off = idle_policy_.begin_search(now());
  if (idle_policy_.has_credit()) scheduler_.parking().spin(*this);
  if (!scheduler_.parking().try_spin(*this)) return nullptr;
  if (backs_off) nap(thief);

  const std::span<Processor> processors = scheduler_.processors();
  for (int rounds_left = steal_rounds(scheduler_.procs()); rounds_left-- > 0;) {
    for (StealOrder order(static_cast<std::uint32_t>(processors.size())); !order.done();) {
      Processor& victim = processors[order.next()];
      if (&victim == &thief || victim.idle.load(relaxed)) continue;
      busy_victim_ = &victim;
      Task* task = steal_from(thief, victim);
      if (task == nullptr && rounds_left == 0) task = steal_leftovers(thief, victim);
      if (task == nullptr) continue;
      thief.steals.add();
      idle_policy_.note_steal(now());
      trace<&Tracer::steals>(thief, victim);
      return in_new_slice(thief, task);
    }
  }
  return nullptr;
}

Task* Machine::steal_from(Processor& thief, Processor& victim) {
  if (Task* task = steal_quick(thief, victim)) return task;
  if (const std::optional<Task*> task = victim.queue.steal_into(thief.queue)) return *task;
  return victim.forks.steal();
}

// What a victim would rather keep: its due timers, and its runnext.
Task* Machine::steal_leftovers(Processor& thief, Processor& victim) {
  if (victim.timers.earliest() != kNever && run_timers(thief, victim.timers, now())) {
    if (Task* task = take_after_look(&thief)) return task;
  }
  if (!victim.queue.has_next() && !victim.followers.has_next()) return nullptr;
  const std::uint64_t runs = victim.runs.get();
  spin_for(idle_policy_.runnext_grace());
  if (victim.runs.get() != runs) return nullptr;
  if (const std::optional<Task*> next = victim.queue.steal_next()) return *next;
  return victim.followers.steal_next().value_or(nullptr);
}

// Queues the tasks of due `timers` on `processor`, and says whether there were any.
bool Machine::run_timers(Processor& processor, TimerQueue& timers, TimePoint now) {
  if (timers.earliest() > now) return false;
  event_time_ = now;
  const bool any = timers.resume_due(now);
  if (any) share_surplus(processor);
  return any;
}

// Says whether there were any events.
bool Machine::poll_network() {
  EventSource* source = scheduler_.poller_slot().source();
  if (source == nullptr || !source->has_waiters()) return false;
  return scheduler_.poller_slot().try_collect(idle_sleep().batch()) && deliver_events();
}

bool Machine::deliver_events() {
  event_time_ = now();
  scheduler_.note_poll(event_time_);
  if (idle_sleep().batch().size == 0) return false;
  scheduler_.poller_slot().source()->deliver(idle_sleep().batch());
  if (const Processor* own = processor()) share_surplus(*own);
  return true;
}

// Tasks that this M has queued for itself need another M only if there is more than one.
void Machine::share_surplus(const Processor& processor, Site site) {
  if (mutant::dropped(site)) return;
  if (processor.queued() + scheduler_.queued_globally() > 1) scheduler_.parking().notify();
}

// Whatever wakes a task from outside a task's own code is an event.
void Machine::make_runnable_elsewhere(Machine* self, Scheduler& scheduler, Task& task) {
  trace<&Tracer::readied_elsewhere>(scheduler.processors().front(), task);
  if (self == nullptr) {
    scheduler.wake_from_outside(task);
    simulate<&Simulator::note_real_wake>();
  } else if (&self->scheduler_ != &scheduler) {
    const bool outside = !self->biased_lock().inside();
    if (outside) self->enter();
    scheduler.wake_from_outside(task);
    if (outside) self->leave();
  } else if (Processor* processor = self->processor(); processor == nullptr) {
    scheduler.inject_woken(task);
  } else {
    // This M is expiring timers or delivering events, and calls share_surplus() afterwards.
    self->queue_in_lane(*processor, task, self->event_time_);
  }
}

// The usual number of slices, if each ran to its end, would keep the global queue waiting for most
// of a second. So it has its turn after just one more, which in turn keeps it from starving the
// ring.
void Machine::end_long_slice(Processor& processor) {
  if (!scheduler_.end_slice(processor)) return;
  int& slices = processor.slices_until_global_look.mut();
  slices = std::min(slices, 1);
}

// Forgets what sysmon held against the task that ran here last.
void Machine::start_afresh() {
  ask_to_give_way(false);
  looks_.hurry();
  if (preempted()) scheduler_.ownership().finish_task(*this);
}

// Without a P, this thread is a spare until it is given one or retires.
Processor* Machine::await_processor() {
  if (Processor* own = processor()) [[likely]] {
    return own;
  }
  ProcessorOwnership& ownership = scheduler_.ownership();
  ownership.finish_task(*this);
  scheduler_.check_drained();
  if (borrower_) ownership.await(*this, now() + kBorrowersNudge);
  TimePoint deadline = deadline_after(scheduler_.idle_release());
  while (true) {
    const IdleScope idle;
    if (ownership.await(*this, deadline) != nullptr) break;
    // To Linux a child's parent is the thread that made it, whose end sets off PR_SET_PDEATHSIG.
    const bool is_parent = os_thread_.has_children();
    const int others_kept = is_parent ? scheduler_.max_threads() : Scheduler::kSparesKept;
    if (ownership.try_retire(*this, others_kept)) return nullptr;
    deadline =
        is_parent ? deadline_after(std::max(scheduler_.idle_release(), kChildCheck)) : kNever;
  }
  start_afresh();
  borrowed_slice_ = processor()->slices.get();
  return processor();
}

// There is nothing to run. Returns false at shutdown.
bool Machine::rest(Processor& processor) {
  if (!spinning()) return park_with(processor);
  const TimePoint time = now();
  const bool others_are_busy = scheduler_.any_busy();
  if (idle_policy_.spins(time, others_are_busy)) {
    processor.start_slice();  // Sysmon must not hold this time against the next task.
    spin_hint();
    return true;
  }
  if (!others_are_busy || !beside_lively_processor(processor, time)) return park_with(processor);
  nap(processor);
  return true;
}

void Machine::nap(Processor& processor) {
  sleep_thread_until(std::min(now() + idle_policy_.next_nap(), processor.timers.earliest()));
  processor.start_slice();
}

// It watches one P, for as long as that is lively.
bool Machine::beside_lively_processor(const Processor& own, TimePoint time) {
  const auto is_lively = [&](const Processor* other) {
    return other != nullptr && other != &own &&
           idle_policy_.is_lively(other->index, other->runs.get(), time);
  };
  const Processor* const watched =
      &scheduler_.processors()[static_cast<std::size_t>(idle_policy_.watched())];
  return is_lively(watched) || (busy_victim_ != watched && is_lively(busy_victim_));
}

bool Machine::park_with(Processor& processor) {
  scheduler_.check_drained();
  const TimePoint deadline = processor.timers.earliest();
  processor.idle.store(true, relaxed);
  MachineParking& parking = scheduler_.parking();
  const Unparked why = parking.park(*this, [this] { return scheduler_.has_work(); }, deadline);
  if (why == Unparked::kShutdown) return false;

  idle_policy_.note_park(/*woken_for_work=*/why == Unparked::kSpinning);
  if (why != Unparked::kEvicted) resume_after_idling(processor);
  if (idle_sleep().take_left_slot()) {
    deliver_events();
    // Another idle M should take the poller's slot, and a spinner that finds work wakes one.
    if (why == Unparked::kEvicted) {
      parking.notify();
    } else {
      parking.try_spin(*this);
    }
  }
  return true;
}

void Machine::resume_after_idling(Processor& processor) {
  processor.start_slice();
  processor.idle.store(false, relaxed);
  const TimePoint time = now();
  scheduler_.set_coarse_now(time);
  if (!mutant::dropped()) scheduler_.monitor().wake();
  // With no M left to sleep in the poller, sysmon must mind it.
  if (scheduler_.poller_slot().source() != nullptr && scheduler_.parking().idle() == 0) {
    scheduler_.call_sysmon(time);
  }
}

}  // namespace weft::internal
