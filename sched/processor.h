// P: the right to run goroutines, with the queues that go with it. There are `procs` of them.
//
// Only its M writes a field, from inside the scheduler, unless the field says otherwise; sysmon
// stands in for that M during a retake.

#ifndef WEFT_SCHED_PROCESSOR_H_
#define WEFT_SCHED_PROCESSOR_H_

#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/sched/processor_ownership.h"
#include "weft/sched/task.h"
#include "weft/sched/timers/timer_queue.h"
#include "weft/sched/tracer.h"

namespace weft::internal {

// One writer at a time and any reader, so counting takes no locked instruction.
class Counter {
 public:
  void add(std::uint64_t amount = 1) { value_.store(get() + amount, relaxed); }
  std::uint64_t get() const { return value_.load(relaxed); }

 private:
  Atomic<std::uint64_t> value_ = 0;
};

struct alignas(kCacheLine) Processor : ProcessorBase {
  // A prime, so that it does not fall in step with a program's own cycles. A preemption and its
  // turn use up three slices, so with fewer than four the local queue would starve.
  static constexpr int kSlicesBetweenGlobalLooks = kModelBuild ? 4 : 61;

  void start_slice() {
    slices.add();
    --slices_until_global_look.mut();
  }

  // Read by thieves and sysmon, and seldom written.
  int index = 0;
  Atomic<bool> idle = false;
  Tracer* tracer = nullptr;  // Set, with `traced`, before any thread starts.

  LocalTasks queue;   // Thieves take from it.
  TimerQueue timers;  // Anyone may expire or cancel them.

  alignas(kCacheLine) Counter runs;  // Tasks started or resumed.
  Counter slices;                    // Time slices. A task from runnext does not start one.
  Counter spawns;
  Atomic<std::uint64_t> exits = 0;
  Counter steals;
  Counter handoffs;     // Times it left a blocked thread.
  Counter preemptions;  // Slices that were cut short, by consent or by force.
  Shared<int> slices_until_global_look = kSlicesBetweenGlobalLooks;
  bool traced = false;  // Here, since every switch has this line in cache.
  Shared<std::uint64_t> spawns_at_last_yield = 0;  // Kept only while there is a backlog.
};

// Out of line, so that it does not count against the inlining of a hot function.
template <auto Call, typename... Details>
[[gnu::cold, gnu::noinline]] void call_tracer(const Processor& processor,
                                              const Details&... details) noexcept {
  (processor.tracer->*Call)(processor, details...);
}

// Tells the tracer, if there is one, of an event: trace<&Tracer::steals>(thief, victim).
template <auto Call, typename... Details>
[[gnu::always_inline]] inline void trace(const Processor& processor, const Details&... details) {
  if (processor.traced) [[unlikely]] {
    call_tracer<Call>(processor, details...);
  }
}

}  // namespace weft::internal

#endif  // WEFT_SCHED_PROCESSOR_H_
