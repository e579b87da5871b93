#include "weft/runtime/goroutine/goroutine_machine.h"

#include <mutex>
#include <utility>

#include "weft/base/simulator.h"
#include "weft/base/tsan_view.h"
#include "weft/runtime/goroutine/blocking_scope.h"
#include "weft/runtime/goroutine/failures.h"
#include "weft/runtime/goroutine/tsan_support.h"
#include "weft/sched/timers/timer_queue.h"

namespace weft::internal {

using State = Goroutine::State;

void GoroutineMachine::run_thread(Processor* first, int preempt_signal) {
  // Whatever may allocate comes before the thread can be given a P.
  if (tsan_views_goroutines()) tsan_exempt_thread_memory();
  Context context;
  const TsanHidden hidden;
  scheduler_context_ = &context;
  exceptions_ = &ExceptionState::of_this_thread();
  os_thread().attach(preempt_signal);
  WaitHook::Slot::set(this);

  scheduler().ownership().join(*this, first);
  schedule();

  WaitHook::Slot::set(nullptr);
  os_thread().detach();
}

std::uintptr_t GoroutineMachine::function_if_new(const Task& task) const {
  const auto& goroutine = static_cast<const Goroutine&>(task);
  return goroutine.state() == State::kNew ? reinterpret_cast<std::uintptr_t>(goroutine.body) : 0;
}

// --- Switching.

inline bool GoroutineMachine::can_run_directly(const Task* task) const {
  if (task == nullptr || task->is_turn()) return false;
  return static_cast<const Goroutine*>(task)->state() != State::kNew ||
         !scheduler().threads_scarce();
}

[[gnu::always_inline]] inline void GoroutineMachine::activate(Goroutine& goroutine,
                                                              Processor& processor,
                                                              Fiber* warm_stack) {
  count_run(processor, goroutine);
  trace<&Tracer::runs>(processor, goroutine);
  goroutine.biased_lock.enter();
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

[[gnu::always_inline]] inline GoroutineMachine& GoroutineMachine::switch_away(Fiber& from,
                                                                              Processor* processor,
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
      from.context.switch_to(*target, this, *exceptions_, after_switch_.kind == AfterSwitch::kEnd);
  GoroutineMachine& machine = *static_cast<GoroutineMachine*>(resumer);
  machine.finish_switch();
  return machine;
}

[[gnu::always_inline]] inline void GoroutineMachine::finish_switch() {
  const AfterSwitch::Kind kind = std::exchange(after_switch_.kind, AfterSwitch::kNothing);
  if (kind == AfterSwitch::kWait || kind == AfterSwitch::kTimedWait) [[likely]] {
    Goroutine& goroutine = *after_switch_.goroutine;
    goroutine.biased_lock.leave();
    if (!after_switch_.waiter->commit_suspension(goroutine, kind == AfterSwitch::kTimedWait))
        [[unlikely]] {
      requeue_woken(goroutine);
    }
  } else if (kind == AfterSwitch::kEnd) {
    pool_.give_fiber(processor(), *after_switch_.fiber);
  } else if (kind != AfterSwitch::kNothing) {
    requeue_yielded(*after_switch_.goroutine, kind);
  }
}

// Its wake came while it was still on its stack, perhaps from this M's own look for a successor.
[[gnu::noinline]] void GoroutineMachine::requeue_woken(Goroutine& goroutine) {
  goroutine.change_state(State::kWaiting, State::kRunnable);
  run_soon(processor(), goroutine);
}

// One that starts more than a ring holds between its yields would pass the overflow again and
// again.
inline bool GoroutineMachine::outruns_backlog(Processor& processor) const {
  if (!scheduler().has_backlog()) [[likely]] {
    return false;
  }
  const std::uint64_t spawns = processor.spawns.get();
  return std::exchange(processor.spawns_at_last_yield.mut(), spawns) != spawns;
}

[[gnu::noinline]] void GoroutineMachine::requeue_yielded(Goroutine& goroutine,
                                                         AfterSwitch::Kind kind) {
  goroutine.biased_lock.leave();
  Processor* const own = processor();
  if (own != nullptr && kind == AfterSwitch::kYield && !outruns_backlog(*own)) {
    run_last(*own, goroutine);
  } else if (kind == AfterSwitch::kLend) {
    run_after_loan(*own, goroutine);
  } else if (kind == AfterSwitch::kRejoin) {
    run_soon(own, goroutine);
  } else {
    run_globally(goroutine);
  }
}

void GoroutineMachine::schedule() {
  while (Task* task = next_task(std::exchange(for_scheduler_, nullptr))) {
    if (!can_run_directly(task)) {
      scheduler().deferred().push(task);
      // Only sysmon admits it, and may see this P idle first.
      // Unmodelled: no model runs this loop, which switches stacks.
      scheduler().monitor().wake();
      continue;
    }
    activate(*static_cast<Goroutine*>(task), *processor());
    scheduler_context_->switch_to(running_->fiber->context, this, *exceptions_);
    finish_switch();
    if (const Processor* own = processor()) trace<&Tracer::stops>(*own);
  }
}

// --- A goroutine's beginning and end.

void GoroutineMachine::run_fiber(void* machine) {
  auto* self = static_cast<GoroutineMachine*>(machine);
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

inline void GoroutineMachine::run_body(Goroutine& goroutine, Body body) {
  if (tsan_views_goroutines()) tsan_name_fiber(goroutine);
  TsanHidden::end();
  goroutine.readied.receive();
  goroutine.run(body);
  TsanHidden::begin();
  if (goroutine.name.get() != nullptr) [[unlikely]] {
    current()->pool_.drop_name(goroutine);
  }
}

// Returns only if another goroutine is to start on the same stack.
bool GoroutineMachine::end_running() {
  Processor* const own = enter();
  Goroutine& ended = *running_;
  Fiber& fiber = *ended.fiber;
  pins_ = 0;
  running_ = nullptr;
  ended.change_state(State::kRunning, State::kFree);
  pool_.give(own, ended);
  scheduler().count_exit(own);

  Task* const next = take_ready(own, nullptr);
  if (can_run_directly(next) && !tsan_views_goroutines()) {  // TSan would see one goroutine.
    auto& goroutine = *static_cast<Goroutine*>(next);
    if (goroutine.state() == State::kNew && goroutine.stack_class == fiber.stack_class) {
      activate(goroutine, *own, &fiber);
      return true;
    }
  }
  after_switch_ = {.kind = AfterSwitch::kEnd, .fiber = &fiber};
  switch_away(fiber, own, next);
  fatal("an ended goroutine was resumed");
}

// --- Waiting.

inline Goroutine& GoroutineMachine::begin_wait(WaitReason reason, State state) {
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

bool GoroutineMachine::park(Waiter& waiter, WaitReason reason, TimePoint deadline) {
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

[[gnu::always_inline]] inline void GoroutineMachine::suspend(Waiter& waiter, WaitReason reason) {
  const TsanHidden hidden;
  Processor* const own = enter();
  Goroutine& self = begin_wait(reason, State::kWaiting);
  after_switch_.kind = AfterSwitch::kWait;
  after_switch_.goroutine = &self;
  after_switch_.waiter = &waiter;
  switch_away(*self.fiber, own, take_ready(own, &self)).leave();
}

[[gnu::noinline]] void GoroutineMachine::suspend_until(Waiter& waiter, WaitReason reason,
                                                       TimePoint deadline) {
  const TsanHidden hidden;
  Processor* own = enter();
  if (own == nullptr) own = &regain_processor(Lane::kTrial);  // Only its M adds to a P's timers.
  WaitTimer timer(deadline, waiter);
  add_timer(*own, timer);
  Goroutine& self = begin_wait(reason, State::kWaiting);
  after_switch_ = {.kind = AfterSwitch::kTimedWait, .goroutine = &self, .waiter = &waiter};
  GoroutineMachine& machine = switch_away(*self.fiber, own, take_ready(own, &self));
  own->timers.cancel(timer);
  machine.leave();
}

// There is no switch, but dumps and debuggers expect a waiting goroutine to have a saved frame.
[[gnu::noinline]] bool GoroutineMachine::park_thread(Waiter& waiter, WaitReason reason,
                                                     TimePoint deadline) {
  bool woken = false;
  running_->fiber->context.call_as_stopped([&] { woken = block(waiter, reason, deadline); });
  return woken;
}

// The goroutine keeps its thread, so this is a blocking call that is known to be slow.
bool GoroutineMachine::block(Waiter& waiter, WaitReason reason, TimePoint deadline) {
  Goroutine& self = *running_;
  {
    const TsanHidden hidden;
    begin_blocking(self, /*site=*/nullptr);
    enter();
    begin_wait(reason, State::kWaitingOnThread);
    self.biased_lock.leave();
    leave();
  }

  const bool woken = waiter.block_thread(deadline);

  const TsanHidden hidden;
  enter();
  self.biased_lock.enter();
  self.change_state(State::kWaitingOnThread, State::kRunning);
  leave();
  end_blocking(self);
  return woken;
}

// --- Joining.

// The caller must keep its thread if it is pinned or in a blocking call, and the fork may not.
bool GoroutineMachine::call_fork(WaitReason reason) {
  if (pins_ != 0 || in_blocking_call()) return false;
  const auto is_in_scope = [&](Task& fork) {
    return scope_of_fork(static_cast<Goroutine&>(fork).closure.data()) == reason.object;
  };
  const TsanHidden hidden;
  Processor* const own = enter();
  Task* const fork =
      own != nullptr && !scheduler().threads_scarce() ? take_fork_if(*own, is_in_scope) : nullptr;
  if (fork == nullptr) {
    leave();
    return false;
  }

  Goroutine& self = begin_wait(reason, State::kWaiting);
  joiner_ = &self;
  auto& callee = *static_cast<Goroutine*>(fork);
  activate(callee, *own);
  Context& context = self.fiber->context;
  auto* const machine = static_cast<GoroutineMachine*>(
      context.call(callee.fiber->context, run_called_fork, this, *exceptions_));
  context.return_to(*machine->exceptions_);

  Processor* const last = machine->processor();
  machine->pins_ = 0;
  callee.change_state(State::kRunning, State::kFree);
  machine->pool_.give_with_fiber(last, callee);
  machine->scheduler().count_exit(last);
  if (last != nullptr) trace<&Tracer::runs>(*last, self);
  machine->leave();
  return true;
}

// The joiner counts as stopped only while this runs: the janitor may trim its stack meanwhile.
void* GoroutineMachine::run_called_fork(void* machine) {
  auto* self = static_cast<GoroutineMachine*>(machine);
  Goroutine& joiner = *std::exchange(self->joiner_, nullptr);
  Goroutine& fork = *self->running_;
  const Body body = self->body_;
  joiner.biased_lock.leave();
  self->leave();

  run_body(fork, body);

  self = current();
  self->enter();
  self->running_ = &joiner;
  joiner.biased_lock.enter();
  joiner.change_state(State::kWaiting, State::kRunning);
  return self;
}

// --- Yielding.

void GoroutineMachine::yield() {
  if (in_blocking_call()) return;
  const TsanHidden hidden;
  go_last(AfterSwitch::kYield, enter());
}

// It would cost a quick goroutine its place.
void GoroutineMachine::yield_if_cheap() {
  if (pins_ == 0 && !is_quick()) yield();
}

void GoroutineMachine::give_way() {
  if (in_blocking_call()) return;
  const TsanHidden hidden;
  Processor* own = enter();
  if (own == nullptr) own = lent() ? &regain_processor() : take_free_processor();
  if (own == nullptr) {
    return go_last(is_quick() ? AfterSwitch::kRejoin : AfterSwitch::kGiveWay, nullptr);
  }

  const Answer answer = answer_sysmon(*own);
  if (answer.slice_is_over) return go_last(AfterSwitch::kGiveWay, own);
  if (answer.borrower == nullptr) return leave();
  abandon_burst(*running_);
  if (pins_ != 0) {
    lend_processor(*answer.borrower);
    return leave();
  }
  own->count_loan(*running_);
  step_aside(AfterSwitch::kLend, own, answer.borrower);
}

// Like step_aside(), it leaves the scheduler.
[[gnu::always_inline]] inline void GoroutineMachine::go_last(AfterSwitch::Kind kind,
                                                             Processor* own) {
  if (pins_ != 0) [[unlikely]] {
    yield_processor(*running_);
    return leave();
  }
  if (own == nullptr) own = take_free_processor();
  Task* const next = take_ready(own, running_);
  if (own != nullptr && next == nullptr) return leave();
  if (own != nullptr && kind == AfterSwitch::kGiveWay) {
    own->preemptions.add();
    trace<&Tracer::gives_way>(*own);
  }
  step_aside(kind, own, next);
}

[[gnu::always_inline]] inline void GoroutineMachine::step_aside(AfterSwitch::Kind kind,
                                                                Processor* own, Task* next) {
  Goroutine& self = *running_;
  self.change_state(State::kRunning, State::kRunnable);
  after_switch_.kind = kind;
  after_switch_.goroutine = &self;
  switch_away(*self.fiber, own, next).leave();
}

void GoroutineMachine::pin() {
  const TsanHidden hidden;
  ++pins_;
}

void GoroutineMachine::unpin() {
  const TsanHidden hidden;
  pins_ -= pins_ > 0 ? 1 : 0;
}

BlockingScope::BlockingScope(CallSite& site) {
  simulation_point("blocking");
  simulate<&Simulator::note_blocking>(1);
  const TsanHidden hidden;
  if (auto* machine = GoroutineMachine::current())
    machine->begin_blocking(machine->running(), &site);
}

BlockingScope::~BlockingScope() {
  simulate<&Simulator::note_blocking>(-1);
  const TsanHidden hidden;
  if (auto* machine = GoroutineMachine::current()) machine->end_blocking(machine->running());
}

const Goroutine* GoroutineMachine::overflowed_at(const void* address) const {
  // In the middle of a switch, the stack in use may still be the last goroutine's.
  const bool switching =
      after_switch_.kind != AfterSwitch::kNothing && after_switch_.kind != AfterSwitch::kEnd;
  for (const Goroutine* goroutine : {running_, switching ? after_switch_.goroutine : joiner_}) {
    if (goroutine != nullptr && is_in_guard(*goroutine, address)) return goroutine;
  }
  return nullptr;
}

}  // namespace weft::internal
