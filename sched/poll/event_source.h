// What the scheduling loop knows of the network poller.
//
// Polling has two halves, because an idle M collects while it is parked, when it may lose its P
// at any moment, and can only make goroutines runnable once it knows whether it still has one.
//
// Several threads may collect at once, but only one with a deadline in the future. Sysmon polls
// too, so no call may allocate, or take a lock that a thread can hold outside the scheduler.

#ifndef WEFT_SCHED_POLL_EVENT_SOURCE_H_
#define WEFT_SCHED_POLL_EVENT_SOURCE_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "weft/base/config.h"
#include "weft/base/seam_types.h"

namespace weft::internal {

// Events that were collected and not yet delivered. Only the source knows what they mean.
struct EventBatch {
  struct Entry {
    std::uint64_t key;
    std::uint32_t flags;
  };
  static constexpr std::size_t kCapacity = kModelBuild ? 2 : 128;

  std::size_t size = 0;
  std::array<Entry, kCapacity> entries{};
};

class EventSource {
 public:
  // The deadline of a collect() that must not wait.
  static constexpr TimePoint kNow = TimePoint::min();

  virtual ~EventSource() = default;

  // Whether anyone waits for an event. A hint, which spares busy Ps the system call.
  virtual bool has_waiters() const = 0;

  // Fills an empty batch. Waits for an event, an interrupt() or the deadline, and may return early.
  virtual void collect(EventBatch& batch, TimePoint deadline) = 0;

  // Wakes the waiters of the batch's events, and empties it.
  virtual void deliver(EventBatch& batch) = 0;

  // Ends the collect() that is waiting, or else the next one that would, and happens before that
  // call returns. Async-signal-safe.
  virtual void interrupt() = 0;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_POLL_EVENT_SOURCE_H_
