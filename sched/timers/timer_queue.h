// One P's timers. Any thread may add, cancel or expire them; each call holds a lock for
// a time that is at worst logarithmic in their number.
//
// A timer lives in the frame of the wait that it bounds, or in a user's Timer, so it costs no
// allocation and a cancelled one leaves nothing behind. Once cancel() returns, the queue is done
// with the timer and with its waiter, even if another thread was expiring it just then.

#ifndef WEFT_SCHED_TIMERS_TIMER_QUEUE_H_
#define WEFT_SCHED_TIMERS_TIMER_QUEUE_H_

#include <array>
#include <cstddef>
#include <mutex>
#include <span>

#include "weft/base/atomic.h"
#include "weft/base/lock.h"
#include "weft/base/mutant.h"
#include "weft/base/waiter.h"
#include "weft/sched/timers/deadline_heap.h"

namespace weft::internal {

class TimerEntry : private DeadlineNode {
 protected:
  explicit TimerEntry(TimePoint deadline) : DeadlineNode(deadline) {}
  ~TimerEntry() = default;

 private:
  friend class TimerQueue;

  // Inside the scheduler, under the queue's lock. Returns a task that must be resumed, or null.
  virtual Resumable* expire() = 0;

  Atomic<bool> pending_ = true;  // Cleared under the lock, as the expirer's last touch.
};

// Ends one park.
class WaitTimer final : public TimerEntry {
 public:
  WaitTimer(TimePoint deadline, Waiter& waiter) : TimerEntry(deadline), waiter_(&waiter) {}

 private:
  Resumable* expire() override { return waiter_.get()->expire(); }

  Shared<Waiter*> waiter_;
};

class TimerQueue {
 public:
  // Timers expire a few at a time, so that their tasks run while their frames are in cache.
  static constexpr std::size_t kBatch = 32;

  // The earliest deadline, or kNever. Wait-free, and may be out of date.
  TimePoint earliest() const { return TimePoint(Duration(earliest_.load(relaxed))); }

  // Returns whether it is now the earliest.
  bool add(TimerEntry& timer) {
    const std::lock_guard guard(lock_);
    heap_.mut().push(timer);
    publish_earliest();
    return heap_.get().top() == &timer;
  }

  void cancel(TimerEntry& timer) {
    // Acquire, with the release in expire(): the expirer is done with the timer.
    if (!timer.pending_.load(acquire)) return;
    const std::lock_guard guard(lock_);
    if (!timer.pending_.load(relaxed)) return;
    heap_.mut().remove(timer);
    publish_earliest();
  }

  // Expires timers that are due at `now`, earliest first, and no more than `due` has room for.
  // Puts there the tasks that the caller must resume, and returns how many those are.
  std::size_t expire(TimePoint now, std::span<Resumable*> due) {
    const std::lock_guard guard(lock_);
    std::size_t count = 0;
    for (std::size_t expired = 0; expired < due.size(); ++expired) {
      auto* timer = static_cast<TimerEntry*>(heap_.get().top());
      if (timer == nullptr || timer->deadline() > now) break;
      prefetch_frames_around(timer->upcoming());
      heap_.mut().remove(*timer);
      Resumable* task = timer->expire();
      // Release, with the acquire in cancel().
      timer->pending_.store(false, release);
      __builtin_prefetch(task, 1);
      if (task != nullptr) due[count++] = task;
    }
    publish_earliest();
    return count;
  }

  // Expires a batch of timers, resumes their tasks, and says whether there were any. Not inlined,
  // to keep the batch out of the frames of parked goroutines.
  [[gnu::noinline]] bool resume_due(TimePoint now) {
    std::array<Resumable*, kBatch> due;  // NOLINT(*-member-init): filled before use.
    const std::size_t count = expire(now, due);
    for (Resumable* task : std::span(due).first(count)) {
      if (!mutant::dropped()) task->resume();
      if (mutant::stops_after_first()) break;
    }
    return count != 0;
  }

 private:
  // Each timer is on another stack, so each costs a page walk and a miss for every line of the
  // frames that its task will return through. Asked for early, those overlap. (Unless it is
  // inlined, GCC finds that this function has no effect, and drops the call.)
  [[gnu::always_inline]] static void prefetch_frames_around(const void* timer) {
    if (timer == nullptr) return;
    for (std::ptrdiff_t line = -2; line <= 7; ++line) {
      __builtin_prefetch(static_cast<const std::byte*>(timer) + line * std::ptrdiff_t{kCacheLine},
                         1);
    }
  }

  void publish_earliest() {
    const DeadlineNode* top = heap_.get().top();
    const TimePoint deadline = top != nullptr ? top->deadline() : kNever;
    earliest_.store(deadline.time_since_epoch().count(), relaxed);
  }

  Atomic<Duration::rep> earliest_ = kNever.time_since_epoch().count();
  Lock lock_;
  Shared<DeadlineHeap> heap_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_TIMERS_TIMER_QUEUE_H_
