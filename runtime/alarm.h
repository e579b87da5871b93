// What Timer and Timeout are made of: something to do in a goroutine, once a deadline has come.
//
// Until then it is only an entry among some P's timers. The scheduler may not run a user's code, so
// a due entry starts a goroutine, a *visit*, which decides under the alarm's lock: it rings the
// alarm if that is set and due, queues it if it is set for later, and otherwise does nothing. So a
// visit too many is harmless. A caller with no P of the alarm's runtime cannot queue it, and starts
// a visit for that, unless one is on its way.
//
// Invariant: while an alarm is set, its entry is queued or a visit is on its way, unless its
// runtime has drained. Then no visit is admitted, and it never rings.
//
// Any thread may call anything. Its owner holds a std::shared_ptr, and cancels it before letting
// go. Each visit holds one too, so nobody waits for a visit to end.

#ifndef WEFT_RUNTIME_ALARM_H_
#define WEFT_RUNTIME_ALARM_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <source_location>

#include "weft/base/clock.h"
#include "weft/base/lock.h"
#include "weft/base/tsan_view.h"
#include "weft/runtime/goroutine/closure.h"
#include "weft/sched/timers/timer_queue.h"

namespace weft::internal {

class GoroutinePool;
class PoolLink;

template <typename Rep, typename Period>
TimePoint due_time(std::chrono::duration<Rep, Period> delay) {
  return deadline_after(delay);
}
template <typename Clock, typename ClockDuration>
TimePoint due_time(std::chrono::time_point<Clock, ClockDuration> when) {
  return to_deadline(when);
}

template <typename T>
concept DurationOrTimePoint = requires(T when) { internal::due_time(when); };

class Alarm : public std::enable_shared_from_this<Alarm> {
 public:
  // Both return false if it has rung since it was last set.
  bool set(TimePoint deadline);
  bool cancel();

  // After the last cancel(). The payload ends here, unless a ring still uses it.
  void drop_payload();

 protected:
  // `visit` is visit_as<Kind>, for a subclass that has ring(). Reports show `origin`. Each ring has
  // a share of `payload`.
  Alarm(GoroutinePool& pool, Body visit, std::source_location origin,
        std::shared_ptr<void> payload = nullptr);
  ~Alarm() = default;

  // One function for each kind, since the scheduler judges new goroutines by their function.
  template <typename Kind>
  static void visit_as(void* closure) {
    const std::shared_ptr<Alarm> alarm = open_visit(closure);
    if (std::shared_ptr<void> payload; alarm->is_to_ring(payload))
      static_cast<Kind&>(*alarm).ring();
  }

 private:
  enum class Phase : std::uint8_t { kOff, kSet, kRung };

  class Visit;

  class Entry final : public TimerEntry {
   public:
    explicit Entry(Alarm& alarm) : TimerEntry(alarm.deadline_), alarm_(alarm) {}

   private:
    Resumable* expire() override { return alarm_.make_visit(); }

    Alarm& alarm_;
  };

  static std::shared_ptr<Alarm> open_visit(void* closure);
  Resumable* make_visit();
  bool is_to_ring(std::shared_ptr<void>& payload);
  bool is_at_home() const;

  // These need the lock.
  void enqueue();
  TimerQueue* add_to_own_timers();
  void dequeue();

  GoroutinePool& pool_;  // Away from home, only while the link is whole.
  const std::shared_ptr<PoolLink> link_;
  const Body visit_;
  const std::source_location origin_;
  const std::uint64_t maker_;  // A goroutine's id.

  TsanEdge made_;  // To each visit, since TSan does not see the scheduler start one.
  Lock lock_;
  Phase phase_ = Phase::kOff;
  bool visit_is_coming_ = false;  // Known only of those that enqueue() starts.
  TimePoint deadline_;
  std::shared_ptr<void> payload_;
  std::optional<Entry> entry_;
  TimerQueue* queue_ = nullptr;  // That was given the entry.
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_ALARM_H_
