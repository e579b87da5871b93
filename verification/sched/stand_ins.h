// What the scheduling loop needs around it, without stacks, signals or a kernel.
//
// StandInMachine takes the same steps around a task as GoroutineMachine does around a goroutine. A
// task has no stack, so one that stops names the code that it goes on with.

#ifndef WEFT_VERIFICATION_SCHED_STAND_INS_H_
#define WEFT_VERIFICATION_SCHED_STAND_INS_H_

#include <cstdint>
#include <functional>
#include <optional>

#include "weft/base/event.h"
#include "weft/base/waiter.h"
#include "weft/sched/machine.h"
#include "weft/sched/scheduler.h"
#include "weft/sched/timers/timer_queue.h"

namespace weft::internal {

class StandInMachine;

using Code = std::function<void(StandInMachine&)>;

class StandInTask final : public Task, public Resumable {
 public:
  static constexpr std::uintptr_t kFunction = 1;  // All are of one kind.

  StandInTask(Scheduler& scheduler, Code code);

  void resume() override;

  // A data race unless the task's end happens before this call.
  bool ended() const { return !code_.get(); }

 private:
  friend class StandInMachine;

  Scheduler& scheduler_;
  Shared<Code> code_;  // Taken by each run, so a second run finds none.
  bool started_ = false;
  std::optional<WaitTimer> timer_;
  TimerQueue* timers_ = nullptr;
};

// What the kernel knows of one thread. The stand-in for OsThread answers from it.
struct ThreadRecord {
  const OsThread* host = nullptr;
  ThreadState state = ThreadState::kRunnable;
  Duration cpu_time{};
  bool signals = false;
};

class StandInMachine final : public Machine {
 public:
  using Machine::Machine;

  // A thread's whole life, starting with `first` if that is not null.
  void run_thread(Processor* first);

  // The rest is for a task's code.

  void go(StandInTask& task);
  void fork(StandInTask& task);

  // Runs `task` to its end if it is the newest fork here, and says whether it was. It must not
  // stop.
  bool call_fork(StandInTask& task);

  // Each of these is the last thing that the code does.
  void wait(Waiter& waiter, Code then, TimePoint deadline = kNever);
  void yield(Code then);

  // Sleeps in the kernel, with no word to the scheduler.
  void block_on(Event& event);

  // Burns CPU time, and takes the preemption signal if it is armed.
  void compute(Duration time);

  // As a yield under a PinThread.
  void yield_pinned();

  // A wait and a preemption point, under a PinThread.
  bool park(Waiter& waiter, WaitReason reason, TimePoint deadline) override;
  void give_way() override;

  Task& running() const { return *running_; }

 private:
  std::uintptr_t function_if_new(const Task& task) const override;
  Task* run(StandInTask& task);
  Processor* run_code(StandInTask& task);

  StandInTask* running_ = nullptr;
  ThreadRecord* record_ = nullptr;
  Code then_;
  Waiter* waiter_ = nullptr;
  TimePoint deadline_;
};

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_SCHED_STAND_INS_H_
