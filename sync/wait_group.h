// A counter of unfinished work that goroutines and threads can wait on.
//
// Any thread or goroutine may call anything. Each done() happens before the return of a wait that
// it helps to end, and the group may be destroyed as soon as its waits have returned. It may be
// reused, but an add() must not race with the end of a round: a wait might or might not cover it.
// add() and done() are one atomic update each, and never park.
//
// One word holds the count and a flag that somebody waits. The call that brings the count to zero
// under that flag is a finisher: it goes on to take the lock and wake the waiters. Until it has,
// the flag stays up and no wait returns, so the group outlives the finisher's last touch.

#ifndef WEFT_SYNC_WAIT_GROUP_H_
#define WEFT_SYNC_WAIT_GROUP_H_

#include <chrono>
#include <cstdint>
#include <mutex>
#include <stop_token>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/lock.h"
#include "weft/base/simulator.h"
#include "weft/base/wait_queue.h"
#include "weft/base/waiter.h"
#include "weft/sync/destruction.h"

namespace weft {

class WaitGroup {
 public:
  ~WaitGroup() {
    if (!waiters_.looks_empty()) internal::destroyed_with_waiters("WaitGroup", this);
  }

  // Adds `count`, which may be negative. A total below zero is fatal.
  void add(std::int64_t count = 1) {
    internal::check(count > -kLimit && count < kLimit, "WaitGroup::add of an absurd count");
    internal::simulation_point(count < 0 ? "WaitGroup::done" : "WaitGroup::add");
    // Release, with the acquires in finish() and must_wait(): publishes the finished work.
    const std::int64_t before = state_.fetch_add(count * kOne, release);
    const std::int64_t after = before + count * kOne;
    internal::check(after >= 0, "WaitGroup counter is negative: more done() than add()");
    if (count < 0 && after == kAwaited) [[unlikely]] {
      finish();
    } else if (count > 0 && before == kAwaited) [[unlikely]] {
      overtake_finisher();
    }
  }

  void done() { add(-1); }

  // Waits until the count is zero.
  void wait() {
    internal::preemption_point("WaitGroup::wait");
    internal::LockHold guard(lock_);
    if (!must_wait()) return;
    internal::WaitNode node;
    waiters_.wait(node, guard, {kWhat, this});
  }

  // These return whether the count reached zero.

  template <typename Rep, typename Period>
  [[nodiscard]] bool wait_for(std::chrono::duration<Rep, Period> timeout) {
    return wait_within({internal::deadline_after(timeout)});
  }
  template <typename Clock, typename ClockDuration>
  [[nodiscard]] bool wait_until(std::chrono::time_point<Clock, ClockDuration> deadline) {
    return wait_within(internal::WaitLimit::until(deadline));
  }
  [[nodiscard]] bool wait(const std::stop_token& stop) { return wait_within({kNever, &stop}); }

 private:
  static constexpr const char* kWhat = "wait group";
  static constexpr std::int64_t kAwaited = 1;
  static constexpr std::int64_t kOne = 2;
  static constexpr std::int64_t kLimit = std::int64_t{1} << 48;

  // Needs the lock. Raises the flag unless the group is at rest.
  bool must_wait() {
    // Acquire, with the release in add(): sees the finished work.
    while (std::int64_t state = state_.load(acquire)) {
      if (state_.compare_exchange_weak(state, state | kAwaited, relaxed, relaxed)) return true;
    }
    return false;
  }

  bool wait_within(internal::WaitLimit limit) {
    internal::preemption_point("WaitGroup::wait");
    internal::LockHold guard(lock_);
    if (!must_wait()) return true;
    internal::WaitNode node;
    return waiters_.wait(node, guard, limit, {kWhat, this}) == internal::WaitEnd::kWoken;
  }

  [[gnu::noinline]] void finish() {
    internal::WakeList woken;
    const std::lock_guard guard(lock_);
    std::int64_t expected = kAwaited;
    // Acquire, with the release in add(): passes everyone's work on to the waiters.
    if (overtaken_.get() == 0 && state_.compare_exchange_strong(expected, 0, acquire, relaxed)) {
      waiters_.claim_all(woken);
    } else {
      --overtaken_.mut();
    }
  }

  // New work came before a finisher had the lock, so there will be one more finisher. Only the last
  // to arrive may wake anyone.
  [[gnu::noinline]] void overtake_finisher() {
    const std::lock_guard guard(lock_);
    ++overtaken_.mut();
  }

  Atomic<std::int64_t> state_ = 0;  // count * kOne, plus kAwaited.
  internal::Lock lock_;
  Shared<int> overtaken_ = 0;  // Finishers that must do nothing, less those that already have.
  internal::WaitQueue waiters_;
};

}  // namespace weft

#endif  // WEFT_SYNC_WAIT_GROUP_H_
