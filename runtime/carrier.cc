#include "weft/runtime/carrier.h"

#include <exception>
#include <mutex>
#include <utility>

#include "weft/base/tsan_view.h"
#include "weft/fiber/stack.h"
#include "weft/runtime/core.h"
#include "weft/runtime/failures.h"
#include "weft/runtime/tsan_support.h"
#include "weft/sched/timer_queue.h"

namespace weft::internal {

using State = Goroutine::State;

Carrier::Carrier(Core& core) : Machine(core.scheduler()), core_(core), pool_(core.pool()) {}

void Carrier::run_thread(Processor* first) {
  // Whatever may allocate comes before the thread can be given a P.
  if (tsan_views_goroutines()) tsan_exempt_thread_memory();
  Context context;
  const TsanHidden hidden;
  scheduler_context_ = &context;
  exceptions_ = &ExceptionState::of_this_thread();
  host().attach(core_.options().preempt_signal);
  WaitHook::Slot::set(this);

  scheduler().roster().join(*this, first);
  schedule();

  WaitHook::Slot::set(nullptr);
  host().detach();
}

// --- Switching.

inline bool Carrier::can_run_directly(const Task* task) const {
  if (task == nullptr || task->is_turn()) return false;
  return static_cast<const Goroutine*>(task)->state() != State::kNew ||
         !scheduler().threads_scarce();
}

[[gnu::always_inline]] inline void Carrier::activate(Goroutine& goroutine, Processor& processor,
                                                     Fiber* warm_stack) {
  processor.runs.add();
  trace<&Tracer::runs>(processor, goroutine);
  goroutine.lease.enter();
  if (goroutine.state() == State::kNew) {
    goroutine.change_state(State::kNew, State::kRunning);
    body_ = goroutine.body;
    goroutine.fiber =
        warm_stack != nullptr ? warm_stack : &pool_.take_fiber(processor, goroutine, run_fiber);
  } else {
    goroutine.change_state(State::kRunnable, State::kRunning);
  }
  running_ = &goroutine;
}

[[gnu::always_inline]] inline Carrier& Carrier::switch_away(Fiber& from, Processor* processor,
                                                            Task* next) {
  Context* target = scheduler_context_;
  if (can_run_directly(next)) [[likely]] {
    activate(*static_cast<Goroutine*>(next), *processor);
    target = &running_->fiber->context;
  } else {
    running_ = nullptr;
    for_scheduler_ = next;
  }
  void* const resumer =
      from.context.switch_to(*target, this, *exceptions_, note_.kind == Note::kEnd);
  Carrier& carrier = *static_cast<Carrier*>(resumer);
  carrier.finish_switch();
  return carrier;
}

[[gnu::always_inline]] inline void Carrier::finish_switch() {
  const Note::Kind kind = std::exchange(note_.kind, Note::kNothing);
  if (kind == Note::kWait || kind == Note::kTimedWait) [[likely]] {
    Goroutine& goroutine = *note_.goroutine;
    goroutine.lease.leave();
    if (!note_.waiter->commit_suspension(goroutine, kind == Note::kTimedWait)) [[unlikely]] {
      requeue_woken(goroutine);
    }
  } else if (kind == Note::kEnd) {
    pool_.give_fiber(processor(), *note_.fiber);
  } else if (kind != Note::kNothing) {
    requeue_yielded(*note_.goroutine, kind);
  }
}

// Its wake came while it was still on its stack.
[[gnu::noinline]] void Carrier::requeue_woken(Goroutine& goroutine) {
  goroutine.change_state(State::kWaiting, State::kRunnable);
  run_next(processor(), goroutine);
}

// One that starts more than a ring holds between its yields would pass the overflow again and
// again.
inline bool Carrier::outruns_backlog(Processor& processor) const {
  const std::uint64_t spawns = processor.spawns.get();
  return std::exchange(processor.spawns_at_last_yield.mut(), spawns) != spawns &&
         scheduler().has_backlog();
}

[[gnu::noinline]] void Carrier::requeue_yielded(Goroutine& goroutine, Note::Kind kind) {
  goroutine.lease.leave();
  Processor* const own = processor();
  if (own != nullptr && kind == Note::kYield && !outruns_backlog(*own)) {
    run_last(*own, goroutine);
  } else {
    scheduler().inject(goroutine);
  }
}

void Carrier::schedule() {
  while (Task* task = next_task(std::exchange(for_scheduler_, nullptr))) {
    if (!can_run_directly(task)) {
      scheduler().deferred().push(task);
      scheduler().monitor().wake();  // Only sysmon admits it, and may see this P idle first.
      continue;
    }
    activate(*static_cast<Goroutine*>(task), *processor());
    scheduler_context_->switch_to(running_->fiber->context, this, *exceptions_);
    finish_switch();
    if (const Processor* own = processor()) trace<&Tracer::stops>(*own);
  }
}

// --- A goroutine's beginning and end.

void Carrier::run_fiber(void* carrier) {
  auto* self = static_cast<Carrier*>(carrier);
  self->running_->fiber->context.arrive();
  self->finish_switch();
  do {
    Goroutine& goroutine = *self->running_;
    const Body body = self->body_;
    self->leave();
    run_body(goroutine, body);
    self = current();
  } while (self->end_running());
}

inline void Carrier::run_body(Goroutine& goroutine, Body body) {
  if (tsan_views_goroutines()) tsan_name_fiber(goroutine);
  TsanHidden::end();
  goroutine.readied.receive();
  try {
    body(goroutine.closure.data());
  } catch (...) {
    report_exception(goroutine, "fatal: uncaught exception in ");
    std::terminate();
  }
  TsanHidden::begin();
  if (goroutine.name.get() != nullptr) [[unlikely]] {
    goroutine.core->pool().drop_name(goroutine);
  }
}

// Returns only if another goroutine is to start on the same stack.
bool Carrier::end_running() {
  Processor* const own = enter();
  Goroutine& ended = *running_;
  Fiber& fiber = *ended.fiber;
  pins_ = 0;
  running_ = nullptr;
  ended.change_state(State::kRunning, State::kFree);
  pool_.give(own, ended);
  scheduler().count_exit(own);

  Task* const next = own != nullptr ? take_ready(*own) : nullptr;
  if (can_run_directly(next) && !tsan_views_goroutines()) {  // TSan would see one goroutine.
    auto& goroutine = *static_cast<Goroutine*>(next);
    if (goroutine.state() == State::kNew && goroutine.stack_class == fiber.stack_class) {
      activate(goroutine, *own, &fiber);
      return true;
    }
  }
  note_ = {.kind = Note::kEnd, .fiber = &fiber};
  switch_away(fiber, own, next);
  fatal("an ended goroutine was resumed");
}

// --- Waiting.

inline Goroutine& Carrier::begin_wait(WaitReason reason, State state) {
  Goroutine& self = *running_;
  self.change_state(State::kRunning, state);
  self.idle_sweeps.store(0, relaxed);
  // GCC would spill the two words and reload them as one vector, a stall that costs a pingpong 10%.
  const char* what = reason.what;
  asm("" : "+r"(what));
  self.fiber->reason.what = what;
  self.fiber->reason.object = reason.object;
  self.fiber->waiting_since = scheduler().coarse_now();
  return self;
}

bool Carrier::park(Waiter& waiter, WaitReason reason, TimePoint deadline) {
  if (pins_ != 0 || in_blocking_call()) [[unlikely]] {
    return park_thread(waiter, reason, deadline);
  }
  const Goroutine& self = *running_;
  if (deadline == kNever) {
    suspend(waiter, reason);
  } else {
    suspend_until(waiter, reason, deadline);
  }
  self.readied.receive();
  return waiter.finish_wait();
}

[[gnu::always_inline]] inline void Carrier::suspend(Waiter& waiter, WaitReason reason) {
  const TsanHidden hidden;
  Processor* const own = enter();
  Goroutine& self = begin_wait(reason, State::kWaiting);
  note_.kind = Note::kWait;
  note_.goroutine = &self;
  note_.waiter = &waiter;
  switch_away(*self.fiber, own, own != nullptr ? take_ready(*own) : nullptr).leave();
}

[[gnu::noinline]] void Carrier::suspend_until(Waiter& waiter, WaitReason reason,
                                              TimePoint deadline) {
  const TsanHidden hidden;
  Processor* own = enter();
  if (own == nullptr) own = regain_processor();  // Only its holder may add to a P's timers.
  Timer timer(deadline, waiter);
  own->timers.add(timer);
  Goroutine& self = begin_wait(reason, State::kWaiting);
  note_ = {.kind = Note::kTimedWait, .goroutine = &self, .waiter = &waiter};
  Carrier& carrier = switch_away(*self.fiber, own, take_ready(*own));
  own->timers.cancel(timer);
  carrier.leave();
}

// There is no switch, but dumps and debuggers expect a waiting goroutine to have a saved frame.
[[gnu::noinline]] bool Carrier::park_thread(Waiter& waiter, WaitReason reason, TimePoint deadline) {
  bool woken = false;
  running_->fiber->context.call_as_stopped([&] { woken = block(waiter, reason, deadline); });
  return woken;
}

// The goroutine keeps its thread, so this is a blocking call that is known to be slow.
bool Carrier::block(Waiter& waiter, WaitReason reason, TimePoint deadline) {
  Goroutine& self = *running_;
  {
    const TsanHidden hidden;
    begin_blocking();
    enter();
    begin_wait(reason, State::kWaitingOnThread);
    self.lease.leave();
    release_processor();
    leave();
  }

  const bool woken = waiter.block_thread(deadline);

  const TsanHidden hidden;
  enter();
  self.lease.enter();
  self.change_state(State::kWaitingOnThread, State::kRunning);
  leave();
  end_blocking();
  return woken;
}

// --- Yielding.

void Carrier::yield() { step_aside(Note::kYield); }

void Carrier::yield_if_cheap() {
  if (pins_ == 0) yield();
}

void Carrier::give_way() { step_aside(Note::kGiveWay); }

[[gnu::always_inline]] inline void Carrier::step_aside(Note::Kind kind) {
  if (in_blocking_call()) return;
  const TsanHidden hidden;
  Processor* own = enter();
  if (pins_ != 0) [[unlikely]] {
    yield_processor();
    leave();
    return;
  }
  if (own == nullptr) own = take_idle_processor();
  Task* const next = own != nullptr ? take_ready(*own) : nullptr;
  if (own != nullptr && next == nullptr) {
    leave();
    return;
  }
  if (own != nullptr && kind == Note::kGiveWay) {
    own->preemptions.add();
    trace<&Tracer::gives_way>(*own);
  }
  Goroutine& self = *running_;
  self.change_state(State::kRunning, State::kRunnable);
  note_.kind = kind;
  note_.goroutine = &self;
  switch_away(*self.fiber, own, next).leave();
}

void Carrier::pin() {
  const TsanHidden hidden;
  ++pins_;
}

void Carrier::unpin() {
  const TsanHidden hidden;
  pins_ -= pins_ > 0 ? 1 : 0;
}

const Goroutine* Carrier::overflowed_at(const void* address) const {
  // In the middle of a switch, the stack in use may still be the last goroutine's.
  const bool switching = note_.kind != Note::kNothing && note_.kind != Note::kEnd;
  for (const Goroutine* goroutine : {running_, switching ? note_.goroutine : nullptr}) {
    if (goroutine == nullptr) continue;
    const auto guard = reinterpret_cast<std::uintptr_t>(goroutine->fiber->slot.address());
    if (reinterpret_cast<std::uintptr_t>(address) - guard < kStackGuard) return goroutine;
  }
  return nullptr;
}

}  // namespace weft::internal
