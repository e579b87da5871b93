// What the scheduling loop queues and hands out. It knows nothing of stacks, so that a model can
// run the loop with stand-ins for goroutines.

#ifndef WEFT_SCHED_TASK_H_
#define WEFT_SCHED_TASK_H_

#include "weft/queues/intrusive_queue.h"
#include "weft/queues/run_queue.h"

#ifdef WEFT_LOCAL_QUEUE_HEADER
#include WEFT_LOCAL_QUEUE_HEADER  // The benchmark of scheduler designs swaps the local queue.
#endif

namespace weft::internal {

class Task : public QueueNode {
 public:
  // A turn stands in the queues for a thread that waits for a P. See sched/processor_ownership.h.
  explicit Task(bool is_turn = false) : is_turn_(is_turn) {}

  bool is_turn() const { return is_turn_; }

 private:
  bool is_turn_;
};

using GlobalTasks = IntrusiveQueue<Task>;

#ifdef WEFT_LOCAL_QUEUE_HEADER
using LocalTasks = RivalLocalQueue<Task*>;
#else
using LocalTasks = RunQueue<Task*, kModelBuild ? 2 : 256>;
#endif

}  // namespace weft::internal

#endif  // WEFT_SCHED_TASK_H_
