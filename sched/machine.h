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

#include <cstdint>

#include "weft/base/os/os_thread.h"
#include "weft/base/waiter.h"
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
  // returns null when this thread should end. Whoever runs a task counts it in the P's `runs`.
  Task* next_task(Task* found = nullptr);

  // The part of the search that is quick and needs little stack. The result may be a turn, which
  // must go to next_task(); anything else may be run at once.
  [[gnu::always_inline]] Task* take_ready(Processor& processor) {
    if (processor.timers.earliest() != kNever) run_timers_if_due(processor);
    if (asked_to_give_way()) [[unlikely]] {
      end_long_slice(processor);
    }
    if (Task* task = take_global_for_fairness(processor)) return task;
    if (Task* task = take_local(processor)) return task;
    return scheduler_.global().empty() ? nullptr : take_global_batch(processor);
  }

  // --- Queueing tasks. `processor` is this M's, and may be null.

  // A task that was just started or woken runs next, while what it needs is still in cache.
  [[gnu::always_inline]] void run_next(Processor* processor, Task& task) {
    if (processor == nullptr) [[unlikely]] {
      trace<&Tracer::readied_elsewhere>(scheduler_.processors().front(), task);
      scheduler_.inject(task);
      return;
    }
    trace<&Tracer::readies>(*processor, task);
    processor->queue.push_next(&task, scheduler_.global());
    scheduler_.parking().notify();
  }

  // A task that yields goes behind the others. That adds no work, so the wake-up may be missed.
  void run_last(Processor& processor, Task& task) {
    processor.queue.push(&task, scheduler_.global());
    scheduler_.parking().notify_unfenced();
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

  // Outside: brackets a declared blocking call. Calls nest. The outermost ends with a P.
  void begin_blocking() {
    if (blocking_depth_++ == 0) call_.store(++calls_, relaxed);
  }
  void end_blocking();
  bool in_blocking_call() const { return blocking_depth_ != 0; }

  // Without a P: takes one that is idle, unless this thread already waits for its turn.
  Processor* take_idle_processor();

  // Takes an idle P, or waits for this thread's turn. Null if `deadline` passes first.
  Processor* regain_processor(TimePoint deadline = kNever);

  // Gives the P to a spare thread, if there is one, because this thread is about to sleep.
  void release_processor();

  // Lets the queued tasks run, on another thread, and returns with a P.
  void yield_processor();

  // Without a P, after starting a task. A loop that starts tasks cannot change threads, so once it
  // has lost its P, only this keeps it from starting them faster than they run.
  void wait_behind_backlog();

  // Outside, in the handler of the preemption signal: waits here while this thread has no P.
  void suspend_until_turn();

  // --- For sysmon, from its own thread.

  OsThread& os_thread() { return os_thread_; }
  Task& turn() { return turn_; }
  std::uint64_t blocking_call() const { return call_.load(relaxed); }

 protected:
  ~Machine() = default;

 private:
  struct Turn : Task {
    explicit Turn(Machine& machine) : Task(true), owner(machine) {}
    Machine& owner;
  };

  static void make_runnable_elsewhere(Machine* self, Scheduler& scheduler, Task& task);

  Task* take_global_for_fairness(Processor& processor) {
    if (processor.slices_until_global_look.get() > 0) [[likely]] {
      return nullptr;
    }
    processor.slices_until_global_look.set(Processor::kSlicesBetweenGlobalLooks);
    return in_new_slice(processor, scheduler_.global().pop());
  }

  [[gnu::always_inline]] static Task* take_local(Processor& processor) {
    if (const std::optional<Task*> next = processor.queue.pop_next()) return *next;
    return in_new_slice(processor, processor.queue.pop_ring());
  }

  static Task* in_new_slice(Processor& processor, std::optional<Task*> task) {
    if (!task) return nullptr;
    processor.start_slice();
    return *task;
  }

  // Reading the clock costs more than a switch, so while tasks are short it is done for one
  // switch in many. Sysmon's clock bounds the delay when they suddenly turn long.
  void run_timers_if_due(Processor& processor) {
    if (--switches_until_clock_ <= 0 || scheduler_.coarse_now() > last_clock_) {
      run_own_timers(processor);
    }
  }

  Task* find_work(Processor& processor);
  Task* take_global_batch(Processor& processor);
  Task* take_own_timers(Processor& processor);
  Task* poll_network(Processor& processor);
  Task* steal(Processor& thief);
  void back_off_after_vain_steals(Processor& thief);
  Task* steal_leftovers(Processor& thief, Processor& victim);

  void run_own_timers(Processor& processor);
  bool run_timers(Processor& processor, TimerQueue& timers, TimePoint now);
  void deliver_events();
  void share_surplus(const Processor& processor);

  Processor* await_processor();
  bool rest(Processor& processor);
  void nap(Processor& processor);
  bool others_are_lively(const Processor& own);
  bool park_with(Processor& processor);
  TimePoint wake_deadline(const Processor& processor) const;
  void resume_after_idling(Processor& processor);
  void end_slice(Processor& processor);
  void end_long_slice(Processor& processor);
  void start_afresh();

  Scheduler& scheduler_;
  int switches_until_clock_ = 0;
  TimePoint last_clock_;
  std::uint64_t others_runs_ = 0;  // The other Ps' switches, as of the last rest.
  TimePoint others_runs_at_;
  TimePoint stole_at_ = kNever;  // Until the next search.
  int vain_steals_ = 0;
  Duration nap_{};
  int blocking_depth_ = 0;
  std::uint64_t calls_ = 0;
  Atomic<std::uint64_t> call_ = 0;  // The declared call in progress, or 0.
  Turn turn_{*this};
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
