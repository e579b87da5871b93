#include "weft/sysmon/sysmon.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "weft/base/fatal.h"

namespace weft::internal {
namespace {

constexpr Duration kLongestPollGap = std::chrono::milliseconds(10);

// How soon to look again at a P that has changed hands, to see its new slice begin, or at one
// that could not for want of a thread.
constexpr Duration kFollowUp = std::chrono::milliseconds(1);

// How long new tasks wait for the started ones to free a thread, before the reserve is lent.
constexpr Duration kHoldReserve = std::chrono::milliseconds(100);
constexpr Duration kHoldReserveForTimers = std::chrono::seconds(2);

}  // namespace

Sysmon::Sysmon(Scheduler& scheduler)
    : scheduler_(scheduler), watches_(scheduler.processors().size()) {}

void Sysmon::run() {
  scheduler_.monitor().run([this](Tick tick) { return look(tick); });
}

Look Sysmon::look(Tick tick) {
  scheduler_.set_coarse_now(tick.now);
  const bool admitted = admit_deferred(tick.now);
  if (scheduler_.parking().idle() == scheduler_.procs() && scheduler_.deferred().empty()) {
    return {Activity::kIdle};
  }
  poll_neglected_network(tick.now);

  // Never two in a row, or a machine that is always overloaded would have no sysmon at all.
  dropped_last_look_ = tick.overslept && !dropped_last_look_;
  if (dropped_last_look_) return {Activity::kBusy, tick.now + kFollowUp};

  Look look{admitted ? Activity::kActed : Activity::kBusy};
  if (!scheduler_.awaits_thread()) awaiting_thread_since_ = kNever;
  for (Processor& processor : scheduler_.processors()) watch(processor, tick.now, look);
  return look;
}

void Sysmon::watch(Processor& processor, TimePoint now, Look& look) {
  auto* machine = static_cast<Machine*>(processor.owner());
  if (machine == nullptr || processor.idle.load(relaxed)) return;

  const SliceWatch::Observation seen = observe(processor, *machine, now);
  if (seen.work_waits && !seen.wanted) scheduler_.parking().notify();
  SliceWatch& watch = watches_[static_cast<std::size_t>(processor.index)];
  auto [verdict, again_by] = watch.judge(seen, machine->os_thread());

  switch (verdict) {
    case SliceWatch::Verdict::kLeave:
      break;
    case SliceWatch::Verdict::kAsk:
      machine->ask_to_give_way(true);
      break;
    case SliceWatch::Verdict::kTakeBlocked:
      // A suspended thread may hold the lock that this one is blocked on; a spare would only run
      // the next goroutine into the same lock. The waiter gets no more than the rest of the slice,
      // so that threads which keep blocking cannot pass the P among themselves for ever.
      if (keeps_last_spare(now) || retake(processor, *machine, ProcessorOwnership::Cause::kBlocked,
                                          !watch.slice_over(now))) {
        look.activity = Activity::kActed;  // Blocking calls come in bursts.
      }
      again_by = now + kFollowUp;
      break;
    case SliceWatch::Verdict::kTakeComputing:
      if (retake(processor, *machine, ProcessorOwnership::Cause::kComputing,
                 /*waiter_first=*/false)) {
        watch.note_preemption();
      }
      again_by = now + kFollowUp;
      break;
  }
  look.again_by = std::min(look.again_by, again_by);
}

SliceWatch::Observation Sysmon::observe(const Processor& processor, Machine& machine,
                                        TimePoint now) const {
  const bool work_waits = !processor.queue.empty() || !scheduler_.global().empty() ||
                          processor.timers.earliest() <= now;
  const MachineParking& parking = scheduler_.parking();
  const std::uint64_t slice = processor.slices.get();
  // A thread that was preempted has left our request unanswered ever since, and taking its P again
  // ties up no other.
  const Duration wait = machine.preempted()
                            ? Duration::zero()
                            : patience(scheduler_.ownership().preempted(), scheduler_.procs());
  return {
      .now = now,
      .slice = slice,
      .run = slice + processor.runs.get() + processor.handoffs.get() + processor.preemptions.get(),
      .call = machine.blocking_call(),
      .thread = &machine,
      .in_task = !machine.biased_lock().inside(),
      .work_waits = work_waits,
      .wanted = work_waits && parking.idle() == 0 && parking.spinning() == 0,
      .patience = wait,
  };
}

bool Sysmon::retake(Processor& processor, Machine& machine, ProcessorOwnership::Cause cause,
                    bool waiter_first) {
  ProcessorOwnership& ownership = scheduler_.ownership();
  if (ownership.spares() == 0 && ownership.threads() >= scheduler_.max_threads())
    warn_of_thread_limit();
  ProcessorOwnership::Handoff handoff;
  if (ownership.spares() != 0 || ownership.waiting() != 0) {
    handoff = ownership.retake(processor, machine, cause, waiter_first, [&](bool to_spare) {
      (cause == ProcessorOwnership::Cause::kBlocked ? processor.handoffs : processor.preemptions)
          .add();
      trace<&Tracer::retaken>(processor, cause == ProcessorOwnership::Cause::kBlocked);
      if (to_spare || !waiter_first) processor.start_slice();
      machine.ask_to_give_way(true);
      if (machine.blocking_call() == 0) machine.os_thread().start_signals();
    });
  }
  if (handoff.queue_turn) scheduler_.inject(machine.turn());
  scheduler_.replenish_spares();
  return handoff.successor != nullptr;
}

// If the system is about to refuse a thread, the last spare must become the reserve, and not run
// one more new task into the lock that the others are blocked on. So it waits for the answer,
// unless a thread that wants a P may be what holds the factory up.
bool Sysmon::keeps_last_spare(TimePoint now) {
  const ProcessorOwnership& ownership = scheduler_.ownership();
  if (ownership.spares() != 1 || ownership.waiting() != 0 || !scheduler_.awaits_thread())
    return false;
  if (awaiting_thread_since_ == kNever) {
    awaiting_thread_since_ = now;
    scheduler_.replenish_spares();
  }
  return now - awaiting_thread_since_ < kHoldReserve;
}

void Sysmon::poll_neglected_network(TimePoint now) {
  EventSource* source = scheduler_.poller_slot().source();
  if (source == nullptr) return;
  const std::uint32_t polls = scheduler_.polls();
  if (std::exchange(polls_, polls) != polls || scheduler_.poller_slot().occupied()) {
    last_poll_ = now;
  } else if (now - last_poll_ >= kLongestPollGap && source->has_waiters()) {
    last_poll_ = now;
    bool full = true;
    for (int round = 0; full && round < 8; ++round) {
      source->collect(batch_, EventSource::kNow);
      full = batch_.size == EventBatch::kCapacity;
      source->deliver(batch_);
    }
  }
}

// Returns whether it admitted any.
bool Sysmon::admit_deferred(TimePoint now) {
  if (scheduler_.reserve_in_use() <= 0) scheduler_.lend_reserve(0);
  GlobalTasks& deferred = scheduler_.deferred();
  if (deferred.empty()) {
    deferring_since_ = kNever;
    return false;
  }
  if (scheduler_.threads_scarce()) {
    if (scheduler_.ownership().threads() >= scheduler_.max_threads() - scheduler_.reserve()) {
      warn_of_thread_limit();
    }
    // What the blocked threads wait for may be one of the deferred tasks after all.
    deferring_since_ = std::min(deferring_since_, now);
    const Duration hold = scheduler_.has_timers() ? kHoldReserveForTimers : kHoldReserve;
    if (now - deferring_since_ < hold) return false;
    scheduler_.lend_reserve(scheduler_.reserve_in_use());
  }
  deferring_since_ = kNever;
  // A few at a time: the first to block may make threads scarce again.
  std::array<Task*, kModelBuild ? 1 : 64> batch{};
  scheduler_.global().push_batch(std::span(batch).first(deferred.pop_batch(batch)));
  scheduler_.parking().notify();
  return true;
}

void Sysmon::warn_of_thread_limit() {
  if (std::exchange(warned_, true)) return;
  warn("warning: blocked or looping goroutines have used up Options::max_threads (",
       scheduler_.max_threads(), "); the others will wait for them");
}

}  // namespace weft::internal
