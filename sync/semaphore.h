// A counting semaphore for goroutines and threads alike. It follows std::counting_semaphore.
//
// A release hands its permits straight to the longest waiters, so nobody starves, and happens
// before the acquire that gets them. The semaphore may be destroyed once every acquire has
// returned, even while a release has yet to. A count outside 0 to max() is fatal.

#ifndef WEFT_SYNC_SEMAPHORE_H_
#define WEFT_SYNC_SEMAPHORE_H_

#include <chrono>
#include <cstddef>
#include <limits>
#include <mutex>
#include <stop_token>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/lock.h"
#include "weft/base/mutant.h"
#include "weft/base/simulator.h"
#include "weft/base/wait_queue.h"
#include "weft/base/waiter.h"
#include "weft/sync/convoy_breaker.h"
#include "weft/sync/destruction.h"

namespace weft {

class Semaphore {
 public:
  constexpr explicit Semaphore(std::ptrdiff_t permits) : permits_(permits) {
    if (permits < 0) internal::fatal("Semaphore with a negative count");
  }
  ~Semaphore() {
    if (!waiters_.looks_empty()) internal::destroyed_with_waiters("Semaphore", this);
    internal::simulate<&internal::Simulator::forget_holds>(this);
  }

  static constexpr std::ptrdiff_t max() { return std::numeric_limits<std::ptrdiff_t>::max(); }

  void acquire() {
    internal::preemption_point("Semaphore::acquire");
    internal::LockHold guard(lock_);
    if (take_before_queueing(guard)) return;
    internal::WaitNode node;
    waiters_.wait(node, guard, {kWhat, this});
    receive();
  }

  // These return whether they took a permit. With a token that is already stopped, none is taken.

  [[nodiscard]] bool acquire(const std::stop_token& stop) {
    return acquire_within({kNever, &stop});
  }

  [[nodiscard]] bool try_acquire() {
    internal::simulation_point("Semaphore::try_acquire");
    const std::lock_guard guard(lock_);
    return take();
  }
  template <typename Rep, typename Period>
  [[nodiscard]] bool try_acquire_for(std::chrono::duration<Rep, Period> timeout) {
    return acquire_within({internal::deadline_after(timeout)});
  }
  template <typename Clock, typename ClockDuration>
  [[nodiscard]] bool try_acquire_until(std::chrono::time_point<Clock, ClockDuration> deadline) {
    return acquire_within(internal::WaitLimit::until(deadline));
  }

  void release(std::ptrdiff_t count = 1) {
    internal::check(count >= 0, "Semaphore::release of a negative count");
    internal::simulate<&internal::Simulator::release>("Semaphore::release", this, count);
    internal::WakeList woken;
    const std::lock_guard guard(lock_);
    for (; count > 0 && waiters_.claim_one(woken) != nullptr; --count) {
      convoy_.handed_off();
      if (internal::mutant::stops_after_first()) return;
    }
    internal::check(count <= max() - permits_.get(), "Semaphore::release beyond max()");
    permits_.mut() += count;
  }

 private:
  static constexpr const char* kWhat = "semaphore";

  // Needs the lock.
  bool take() {
    if (permits_.get() == 0) return false;
    --permits_.mut();
    internal::simulate<&internal::Simulator::note_hold>(this);
    return true;
  }

  // A release has handed the caller a permit.
  void receive() {
    convoy_.received();
    internal::simulate<&internal::Simulator::note_hold>(this);
  }

  bool take_before_queueing(internal::LockHold& guard) {
    return take() || (convoy_.yield_to_receiver(guard) && take());
  }

  bool acquire_within(internal::WaitLimit limit) {
    internal::preemption_point("Semaphore::acquire");
    if (limit.stopped()) return false;
    internal::LockHold guard(lock_);
    if (take_before_queueing(guard)) return true;
    internal::WaitNode node;
    if (waiters_.wait(node, guard, limit, {kWhat, this}) != internal::WaitEnd::kWoken) return false;
    receive();
    return true;
  }

  internal::Lock lock_;
  internal::ConvoyBreaker convoy_;
  Shared<std::ptrdiff_t> permits_;  // Zero while anyone waits.
  internal::WaitQueue waiters_;
};

}  // namespace weft

#endif  // WEFT_SYNC_SEMAPHORE_H_
