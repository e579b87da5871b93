// What the scheduler tells whoever traces it. trace<>() in processor.h makes these calls.
//
// Each is made for the P that is its first argument, by that P's M from inside the scheduler or by
// sysmon during a retake. So a tracer never allocates or waits, and may be in a signal handler.

#ifndef WEFT_SCHED_TRACER_H_
#define WEFT_SCHED_TRACER_H_

namespace weft::internal {

class Machine;
struct Processor;
class Task;

class Tracer {
 public:
  // The P runs `task`, or the task that has kept the thread of `machine`, or no task.
  virtual void runs(const Processor& processor, const Task& task) = 0;
  virtual void rejoins(const Processor& processor, const Machine& machine) = 0;
  virtual void stops(const Processor& processor) = 0;

  // `task` was started or woken, and is about to be queued.
  virtual void readies(const Processor& processor, const Task& task) = 0;

  // The same, but from any thread: the P only stands for its runtime.
  virtual void readied_elsewhere(const Processor& any, const Task& task) = 0;

  virtual void steals(const Processor& thief, const Processor& victim) = 0;

  // The running task loses the P: it yields when asked, sysmon takes the P, or its thread blocks.
  virtual void gives_way(const Processor& processor) = 0;
  virtual void preempted(const Processor& processor) = 0;
  virtual void hands_off(const Processor& processor) = 0;

  // The running task lends the P to quick work. `lender` is what is queued for it: the task itself,
  // or its thread's turn. The loan ends when the P runs that task, or grants that turn.
  virtual void lends(const Processor& processor, const Task& lender) = 0;
  virtual void grants(const Processor& processor, const Task& turn) = 0;

 protected:
  ~Tracer() = default;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_TRACER_H_
