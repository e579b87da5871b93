// M: one thread's side of the scheduler. It finds tasks, and follows its P when that moves.
//
// A thread is *inside the scheduler* from enter() to leave(), and outside while it runs a task's
// own code. Outside, sysmon may take its P and a signal may suspend it. Inside, neither happens, so
// code there must not wait for anything that a suspended thread may hold: it never allocates, and
// never runs a user's code. Calls below are made inside, by this M's own thread, unless they say
// otherwise.
//
// How tasks run is left to a subclass: GoroutineMachine gives them stacks, and the models use
// stand-ins.

#ifndef WEFT_SCHED_MACHINE_H_
#define WEFT_SCHED_MACHINE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/base/os/os_thread.h"
#include "weft/base/waiter.h"
#include "weft/sched/policy/call_site.h"
#include "weft/sched/policy/idle_policy.h"
#include "weft/sched/policy/pacer.h"
#include "weft/sched/processor.h"
#include "weft/sched/processor_ownership.h"
#include "weft/sched/scheduler.h"
#include "weft/sched/task.h"

namespace weft::internal {

class Machine : public WaitHook, public MachineBase, private MachineParking::Worker {
 public:
  explicit Machine(Scheduler& scheduler);
  Machine(const Machine&) = delete;
  Machine& operator=(const Machine&) = delete;

  // The calling thread's M, of whatever runtime, or null. Callable anywhere.
  static Machine* current() { return static_cast<Machine*>(WaitHook::Slot::get()); }

  Scheduler& scheduler() const { return scheduler_; }
  Processor* processor() const { return static_cast<Processor*>(MachineBase::processor()); }

  // Returns the P, or null if it was retaken meanwhile.
  Processor* enter() {
    biased_lock().enter();
    return processor();
  }
  void leave() { biased_lock().leave(); }

  // --- Finding tasks.

  // The scheduling loop. Sleeps until there is a task, starting with `found` if that is one, and
  // returns null when this thread should end.
  Task* next_task(Task* found = nullptr);

  // The part of the search that is quick and needs little stack, for when a task stops: that is
  // `stopping`, or null if it has ended. Without a P it finds nothing. The result may be a turn,
  // which must go to next_task(); anything else may be run at once.
  [[gnu::always_inline]] Task* take_ready(Processor* processor, Task* stopping) {
    if (processor == nullptr) [[unlikely]] {
      end_burst_without_processor(stopping);
      return nullptr;
    }
    if (looks_.step() || asked_to_give_way()) [[unlikely]] {
      if (Task* task = look(*processor, stopping)) return task;
    }
    if (const std::optional<Task*> next = processor->queue.pop_next()) return *next;
    if (Task* task = processor->forks.may_hold_any() ? take_fork(*processor) : nullptr) return task;
    if (Task* task = take_global_for_fairness(*processor)) return task;
    if (Task* task = in_new_slice(*processor, processor->queue.pop_ring())) return task;
    return take_last_resort(*processor);
  }

  // For a join, which will run the result at once: the newest fork, if `wanted(task)`.
  template <typename Wanted>
  [[gnu::always_inline]] Task* take_fork_if(Processor& processor, Wanted wanted) {
    if (!processor.forks.may_hold_any()) return nullptr;
    Task* const task = processor.forks.pop_if(wanted);
    if (task == nullptr && processor.forks.may_hold_any()) scheduler_.parking().notify();
    return task;
  }

  // Whoever runs a task calls this first.
  [[gnu::always_inline]] void count_run(Processor& processor, Task& task) {
    processor.runs.add();
    if (task.ready.get()) [[unlikely]] {
      start_stamped(processor, task);
    }
  }

  // What the running task should do, now that sysmon has asked for the P. It goes on if neither is
  // set, so a request that was meant for another task costs it nothing.
  struct Answer {
    bool slice_is_over = false;  // It goes behind the ordinary work.
    Task* borrower = nullptr;    // This runs first, and the task comes straight back.
  };
  Answer answer_sysmon(Processor& processor);

  // --- Queueing tasks. `processor` is this M's, and may be null.

  // A task that was just started or woken runs next, while what it needs is still in cache.
  [[gnu::always_inline]] void run_next(Processor* processor, Task& task) {
    if (processor == nullptr) [[unlikely]] {
      run_without_processor(task);
      return;
    }
    trace<&Tracer::readies>(*processor, task);
    if (processor->policy.get().contested()) [[unlikely]] {
      run_as_follower(*processor, task);
    } else {
      sample_delay(task);
      processor->queue.push_next(&task, scheduler_.global());
    }
    scheduler_.parking().notify();
  }

  // A new task that the running one is going to wait for. A contested boost covers it as it does
  // any other, since the running task would otherwise wait behind the backlog after all.
  [[gnu::always_inline]] void fork(Processor* processor, Task& task) {
    if (processor == nullptr || processor->policy.get().contested()) [[unlikely]] {
      run_next(processor, task);
      return;
    }
    trace<&Tracer::readies>(*processor, task);
    sample_delay(task);
    processor->forks.push(task, scheduler_.global());
    scheduler_.parking().notify();
  }

  // A task that an event may have woken.
  void run_soon(Processor* processor, Task& task);

  // A task that yields goes behind the others. That adds no work, so the wake-up may be missed.
  void run_last(Processor& processor, Task& task) {
    sample_delay(task);
    processor.queue.push(&task, scheduler_.global());
    scheduler_.parking().notify_unfenced();
  }

  // Behind the other Ps' tasks too.
  void run_globally(Task& task);

  // A task that has lent its P comes first among the ordinary work.
  void run_after_loan(Processor& processor, Task& task);

  // A timer of the running task.
  void add_timer(Processor& processor, TimerEntry& timer) {
    if (processor.timers.add(timer)) scheduler_.call_sysmon(processor.timers.earliest());
  }

  // Queues a woken task of `scheduler`. Any thread, inside the scheduler or not.
  [[gnu::always_inline]] static void make_runnable(Scheduler& scheduler, Task& task) {
    Machine* self = current();
    if (self == nullptr || &self->scheduler_ != &scheduler || self->biased_lock().inside())
        [[unlikely]] {
      make_runnable_elsewhere(self, scheduler, task);
      return;
    }
    self->run_next(self->enter(), task);
    self->leave();
  }

  // --- Keeping a task on this thread while the P moves.

  // Outside: brackets a declared blocking call of `running`. Calls nest. The outermost ends with a
  // P. A null `site` stands for a call that is known to be slow.
  void begin_blocking(Task& running, CallSite* site);
  void end_blocking(Task& running);
  bool in_blocking_call() const { return blocking_depth_ != 0; }

  // Without a P: takes one that is vacant or idle, unless this thread already waits for its turn.
  Processor* take_free_processor();

  // Takes a free P, or waits for this thread's turn in `lane`.
  Processor& regain_processor(Lane lane = Lane::kOrdinary);

  // Lets the queued tasks run, or `borrower` alone, on another thread. Returns with a P.
  void yield_processor(Task& running);
  void lend_processor(Task& borrower);

  // Without a P, after starting a task. A loop that starts tasks cannot change threads, so once it
  // has lost its P, only this keeps it from starting them faster than they run.
  void wait_behind_backlog();

  // Outside, in the handler of the preemption signal: waits here while this thread has no P.
  void suspend_until_turn();

  // --- For sysmon, from its own thread.

  OsThread& os_thread() { return os_thread_; }
  Task& turn(TurnKind kind) { return turns_[static_cast<std::size_t>(kind)]; }
  std::uint64_t blocking_call() const { return call_.load(relaxed); }

 protected:
  ~Machine() = default;

  // Identifies the function of a task that has yet to start. It is 0 for any other.
  virtual std::uintptr_t function_if_new(const Task& task) const = 0;

  // Whether an event woke the running task, and it has neither stopped nor been preempted since.
  bool is_quick() const { return burst_.running() && !preempted(); }

  // The running task stops before its work is done.
  void abandon_burst(Task& task);

 private:
  struct Turn : Task {
    Turn(Machine& machine, TurnKind kind) : Task(true), owner(machine), kind(kind) {}
    Machine& owner;
    const TurnKind kind;
  };

  static void make_runnable_elsewhere(Machine* self, Scheduler& scheduler, Task& task);
  void run_without_processor(Task& task);

  Task* take_global_for_fairness(Processor& processor) {
    if (processor.slices_until_global_look.get() > 0) [[likely]] {
      return nullptr;
    }
    processor.slices_until_global_look.set(Processor::kSlicesBetweenGlobalLooks);
    return in_new_slice(processor, scheduler_.global().pop());
  }

  static Task* in_new_slice(Processor& processor, Task* task) {
    if (task != nullptr) processor.start_slice();
    return task;
  }
  static Task* in_new_slice(Processor& processor, std::optional<Task*> task) {
    if (!task) return nullptr;
    processor.start_slice();
    return *task;
  }

  void sample_delay(Task& task) {
    if (samples_.step()) [[unlikely]] {
      stamp_sample(task);
    }
  }

  // In machine.cc: the search, and resting.
  Task* find_work(Processor& processor);
  Task* take_after_look(Processor* processor, Task* stopping = nullptr);
  static Task* take_fork(Processor& processor);
  Task* take_last_resort(Processor& processor);
  Task* take_shared(Processor& processor);
  Task* take_global_batch(Processor& processor);
  Task* steal(Processor& thief);
  Task* steal_from(Processor& thief, Processor& victim);
  Task* steal_leftovers(Processor& thief, Processor& victim);
  bool run_timers(Processor& processor, TimerQueue& timers, TimePoint now);
  bool poll_network();
  bool deliver_events();
  void share_surplus(const Processor& processor, Site site = {});
  Processor* await_processor();
  bool rest(Processor& processor);
  void nap(Processor& processor);
  bool beside_lively_processor(const Processor& own, TimePoint time);
  bool park_with(Processor& processor);
  void resume_after_idling(Processor& processor);
  void end_long_slice(Processor& processor);
  void start_afresh();

  // In machine_lanes.cc.
  Task* look(Processor& processor, Task* stopping);
  Task* take_unmeasured(Processor& processor, const Task* stopping);
  TimePoint begin_look(Processor& processor);
  TimePoint gather_events(Processor& processor, TimePoint time);
  void set_borrower(bool borrower);
  Task* take_quick(Processor& processor, TimePoint time, bool interrupting);
  void watch_lanes(const Processor& processor, TimePoint time);
  Task* take_follower(Processor& processor, TimePoint time);
  void undo_boost(Processor& processor);
  Task* take_leader(Processor& processor, TimePoint time, bool contested);
  Task* pop_lane(Processor& processor, Lane lane);
  bool admit(Processor& processor, Task& task, TimePoint time);
  Task* steal_quick(Processor& thief, Processor& victim);
  void queue_in_lane(Processor& processor, Task& task, TimePoint time);
  void run_as_follower(Processor& processor, Task& task);
  void stamp_sample(Task& task);
  void start_stamped(Processor& processor, Task& task, TimePoint time = kNever);
  void end_burst(Task* task, Duration used);
  void end_burst_without_processor(Task* task);
  TaskKind* kind_if_new(const Task& task);

  // In machine_handoff.cc.
  void release_processor(Task& running);
  void vacate(Processor& processor, const Turn* popped);
  Processor* try_regain_processor(Lane lane, TimePoint deadline);
  bool grant_turn(Processor& processor, const Turn& turn, bool blocks);
  void hand_off(Processor& processor, Task& next, ProcessorOwnership::Cause cause);

  Scheduler& scheduler_;
  Pacer looks_;    // Of switches.
  Pacer samples_;  // Of tasks made runnable.
  BurstMeter burst_;
  bool burst_is_shared_ = false;
  int unmeasured_left_ = 0;
  TaskKind* burst_kind_ = nullptr;  // If this is its task's first.
  TimePoint event_time_;            // Of the timers or events that it is delivering.
  bool borrower_ = false;
  std::uint64_t borrowed_slice_ = 0;  // In which it was given its P.
  bool shared_lane_first_ = false;
  IdlePolicy idle_policy_;
  const Processor* busy_victim_ = nullptr;  // The last that a search came across.
  int blocking_depth_ = 0;
  CallSite* call_site_ = nullptr;  // Of the outermost call.
  TimePoint call_began_;
  std::uint64_t calls_ = 0;
  Atomic<std::uint64_t> call_ = 0;                         // The declared call in progress, or 0.
  Atomic<TimePoint> recallable_until_ = TimePoint::min();  // Only a hint.
  std::array<Turn, kTurnKinds> turns_{
      {{*this, TurnKind::kOrdinary}, {*this, TurnKind::kTrial}, {*this, TurnKind::kLoan}}};
  OsThread os_thread_;
};

// Keeps the calling thread, if it is an M, from being suspended or losing its P.
class InsideScheduler {
 public:
  explicit InsideScheduler(Machine* machine = Machine::current()) : machine_(machine) {
    if (machine_ != nullptr) machine_->enter();
  }
  ~InsideScheduler() {
    if (machine_ != nullptr) machine_->leave();
  }
  InsideScheduler(const InsideScheduler&) = delete;
  InsideScheduler& operator=(const InsideScheduler&) = delete;

 private:
  Machine* machine_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_MACHINE_H_
