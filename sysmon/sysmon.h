// One runtime's sysmon. At each look of its Monitor it ends time slices, retakes Ps, and polls a
// neglected network.
//
// A suspended thread may hold any lock but the scheduler's, malloc's among them, and this is the
// code that gets it running again. So a look never allocates and takes no other lock.

#ifndef WEFT_SYSMON_SYSMON_H_
#define WEFT_SYSMON_SYSMON_H_

#include <cstdint>
#include <vector>

#include "weft/sched/machine.h"
#include "weft/sched/poll/event_source.h"
#include "weft/sched/scheduler.h"
#include "weft/sysmon/monitor.h"
#include "weft/sysmon/slice_watch.h"

namespace weft::internal {

class Sysmon {
 public:
  explicit Sysmon(Scheduler& scheduler);

  // The whole life of sysmon's thread, until Scheduler::shut_down().
  void run();

  // Takes the P from `machine`, if that still holds it and is running a task's own code.
  bool retake(Processor& processor, Machine& machine, ProcessorOwnership::Cause cause,
              bool waiter_first);

 private:
  Look look(Tick tick);
  void watch(Processor& processor, TimePoint now, Look& look);
  SliceWatch::Observation observe(const Processor& processor, Machine& machine,
                                  TimePoint now) const;
  bool keeps_last_spare(TimePoint now);
  void poll_neglected_network(TimePoint now);
  bool admit_deferred(TimePoint now);
  void warn_of_thread_limit();

  Scheduler& scheduler_;
  std::vector<SliceWatch> watches_;
  bool dropped_last_look_ = false;
  bool warned_ = false;
  TimePoint awaiting_thread_since_ = kNever;
  TimePoint deferring_since_ = kNever;
  std::uint32_t polls_ = 0;
  TimePoint last_poll_;
  EventBatch batch_;
};

}  // namespace weft::internal

#endif  // WEFT_SYSMON_SYSMON_H_
