// What the scheduling loop queues and hands out. It knows nothing of stacks, so that a model can
// run the loop with stand-ins for goroutines.

#ifndef WEFT_SCHED_TASK_H_
#define WEFT_SCHED_TASK_H_

#include "weft/base/atomic.h"
#include "weft/queues/intrusive_queue.h"
#include "weft/queues/run_queue.h"
#include "weft/sched/policy/ready_stamp.h"
#include "weft/sched/policy/standing.h"

#ifdef WEFT_LOCAL_QUEUE_HEADER
#include WEFT_LOCAL_QUEUE_HEADER  // The benchmark of scheduler designs swaps the local queue.
#endif

namespace weft::internal {

// Whoever may run a task owns its fields: its M, the queue that holds it, or its one waker.
class Task : public QueueNode {
 public:
  // A turn stands in the queues for a thread that waits for a P. See sched/processor_ownership.h.
  explicit Task(bool is_turn = false) : standing_(is_turn ? Standing::kTurn : Standing::kUnknown) {}

  bool is_turn() const { return standing() == Standing::kTurn; }

  Standing standing() const { return standing_.get(); }
  void set_standing(Standing standing) { standing_.set(standing); }

  Shared<ReadyStamp> ready;  // Empty while it runs or waits.

 private:
  Shared<Standing> standing_;
};

using GlobalTasks = IntrusiveQueue<Task>;
using TaskRing = RunQueue<Task*, kModelBuild ? 2 : 256>;

#ifdef WEFT_LOCAL_QUEUE_HEADER
using LocalTasks = RivalLocalQueue<Task*>;
#else
using LocalTasks = TaskRing;
#endif

}  // namespace weft::internal

#endif  // WEFT_SCHED_TASK_H_
