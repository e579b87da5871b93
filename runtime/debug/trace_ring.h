// Trace events on their way from the scheduler to the thread that writes them out.
//
// It adds no protocol: an event is a few words in a RunQueue. The recorder is the queue's owner,
// and the reader a thief that steals everything. An event that does not fit is dropped and counted.

#ifndef WEFT_RUNTIME_DEBUG_TRACE_RING_H_
#define WEFT_RUNTIME_DEBUG_TRACE_RING_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "weft/base/atomic.h"
#include "weft/queues/run_queue.h"

namespace weft::internal {

struct TraceEvent {
  static constexpr std::size_t kLongestText = 128;

  enum class Kind : std::uint8_t {
    kRun,  // `text` is the goroutine's name, or if `line` is not 0 the file that started it.
    kStop,
    kSpawn,
    kWake,
    kSteal,
    kGiveWay,
    kPreempt,
    kHandOff,
    kLend,
    kGrant,
    kGap,  // Events are missing from here on.
  };

  Kind kind;
  std::uint64_t subject = 0;   // A goroutine's id, a steal's victim, or a task's address.
  std::string_view text = {};  // NOLINT(readability-redundant-member-init): quiets -Wextra.
  std::uint32_t line = 0;
};

class TraceRing {
 public:
  static constexpr std::size_t kWords = 65536;
  using Queue = RunQueue<std::uint64_t, kWords>;

  // One thread at a time. It neither allocates nor waits. Text past kLongestText is cut. Returns
  // true if the ring has just become half full.
  bool record(const TraceEvent& event);

  // Any thread.
  void count_drop() { dropped_.fetch_add(1, relaxed); }
  std::uint64_t dropped() const { return dropped_.load(relaxed); }

  // One thread at a time, which owns the empty queue `scratch`. Visits in order every event that
  // was recorded before the call.
  void drain(Queue& scratch, absl::FunctionRef<void(TimePoint, const TraceEvent&)> visit);

 private:
  void push(const TraceEvent& event, std::string_view text);

  Queue queue_;
  Shared<bool> in_gap_ = false;  // The recorder's.
  Atomic<std::uint64_t> dropped_ = 0;
  std::vector<std::uint64_t> partial_;  // The reader's: the first words of the next event.
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_DEBUG_TRACE_RING_H_
