// Sysmon's look at one runtime: it ends time slices, retakes Ps, and polls a neglected network.
//
// A suspended thread may hold any lock but the scheduler's, malloc's among them, and this is the
// code that gets it running again. So a look never allocates and takes no other lock.

#ifndef WEFT_RUNTIME_OVERSEER_H_
#define WEFT_RUNTIME_OVERSEER_H_

#include <cstdint>
#include <vector>

#include "weft/runtime/machine.h"
#include "weft/runtime/scheduler.h"
#include "weft/sched/event_source.h"
#include "weft/sched/slice_watch.h"
#include "weft/sysmon/monitor.h"

namespace weft::internal {

class Overseer {
 public:
  explicit Overseer(Scheduler& scheduler);

  // For Monitor::run().
  Look look(Tick tick);

  // Takes the P from `machine`, if that still holds it and is running a task's own code.
  bool retake(Processor& processor, Machine& machine, Roster::Cause cause, bool waiter_first);

 private:
  void watch(Processor& processor, TimePoint now, Look& look);
  SliceWatch::Sight observe(const Processor& processor, Machine& machine, TimePoint now) const;
  void poll_neglected_network(TimePoint now);
  bool admit_deferred(TimePoint now);
  void warn_of_thread_limit();

  Scheduler& scheduler_;
  std::vector<SliceWatch> watches_;
  bool dropped_last_look_ = false;
  bool warned_ = false;
  TimePoint deferring_since_ = kNever;
  std::uint32_t polls_ = 0;
  TimePoint last_poll_;
  EventBatch batch_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_OVERSEER_H_
