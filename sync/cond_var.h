// A condition variable for goroutines and threads alike. It follows std::condition_variable_any:
// it works with anything that has lock() and unlock(), a bare weft::Mutex included.
//
// Waiters are notified oldest first. A notification is never spent on a wait that reports a timeout
// or a stop. It may be destroyed as soon as every waiter has been notified, before they return.
//
// A goroutine may change threads in a wait, but only while the caller's lock is released. If that
// lock's lock() or unlock() throws, the program terminates.

#ifndef WEFT_SYNC_COND_VAR_H_
#define WEFT_SYNC_COND_VAR_H_

#include <chrono>
#include <condition_variable>  // For std::cv_status.
#include <mutex>
#include <stop_token>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/lock.h"
#include "weft/base/simulator.h"
#include "weft/base/wait_queue.h"
#include "weft/base/waiter.h"
#include "weft/sync/destruction.h"

namespace weft {

class CondVar {
 public:
  // A wait that timed out just before it was notified has yet to withdraw, and needs our lock.
  ~CondVar() {
    if (!waiters_.looks_empty()) internal::destroyed_with_waiters("CondVar", this);
    internal::LockHold guard(lock_);
    if (!waiters_.has_stragglers()) return;
    internal::Waiter waiter;
    destroyer_.set(&waiter);
    guard.unlock();
    waiter.park({kWhat, this});
  }

  // A waiter joins the queue before it releases the caller's lock, so whoever has since held that
  // lock sees it there.
  void notify_one() {
    internal::simulation_point("CondVar::notify_one");
    if (waiters_.looks_empty()) return;
    internal::WakeList woken;
    const std::lock_guard guard(lock_);
    waiters_.claim_one(woken);
  }

  void notify_all() {
    internal::simulation_point("CondVar::notify_all");
    if (waiters_.looks_empty()) return;
    internal::WakeList woken;
    const std::lock_guard guard(lock_);
    waiters_.claim_all(woken);
  }

  template <typename UserLock>
  void wait(UserLock& lock) noexcept {
    internal::Wait wait(internal::Wait::Claimants::kOneQueue);
    internal::WaitNode node;
    join(node, wait, lock);
    wait.park({kWhat, this});
    lock.lock();
  }

  template <typename UserLock, typename Predicate>
  void wait(UserLock& lock, Predicate holds) {
    while (!holds()) wait(lock);
  }

  template <typename UserLock, typename Rep, typename Period>
  std::cv_status wait_for(UserLock& lock, std::chrono::duration<Rep, Period> timeout) {
    return wait_until(lock, internal::deadline_after(timeout));
  }

  template <typename UserLock, typename Clock, typename ClockDuration>
  std::cv_status wait_until(UserLock& lock,
                            std::chrono::time_point<Clock, ClockDuration> deadline) {
    return notified_within(lock, internal::WaitLimit::until(deadline)) ? std::cv_status::no_timeout
                                                                       : std::cv_status::timeout;
  }

  // The rest return the predicate's last value.

  template <typename UserLock, typename Rep, typename Period, typename Predicate>
  bool wait_for(UserLock& lock, std::chrono::duration<Rep, Period> timeout, Predicate holds) {
    return holds_within(lock, {internal::deadline_after(timeout)}, holds);
  }

  template <typename UserLock, typename Clock, typename ClockDuration, typename Predicate>
  bool wait_until(UserLock& lock, std::chrono::time_point<Clock, ClockDuration> deadline,
                  Predicate holds) {
    return holds_within(lock, internal::WaitLimit::until(deadline), holds);
  }

  template <typename UserLock, typename Predicate>
  bool wait(UserLock& lock, const std::stop_token& stop, Predicate holds) {
    return holds_within(lock, {kNever, &stop}, holds);
  }

  template <typename UserLock, typename Rep, typename Period, typename Predicate>
  bool wait_for(UserLock& lock, const std::stop_token& stop,
                std::chrono::duration<Rep, Period> timeout, Predicate holds) {
    return holds_within(lock, {internal::deadline_after(timeout), &stop}, holds);
  }

  template <typename UserLock, typename Clock, typename ClockDuration, typename Predicate>
  bool wait_until(UserLock& lock, const std::stop_token& stop,
                  std::chrono::time_point<Clock, ClockDuration> deadline, Predicate holds) {
    return holds_within(lock, internal::WaitLimit::until(deadline, &stop), holds);
  }

 private:
  static constexpr const char* kWhat = "condition variable";

  template <typename UserLock>
  void join(internal::WaitNode& node, internal::Wait& wait, UserLock& lock) {
    internal::simulation_point("CondVar::wait");
    {
      const std::lock_guard guard(lock_);
      waiters_.push(node, wait);
    }
    lock.unlock();
    // Not sooner: the caller's lock may belong to the thread.
    internal::preemption_point("CondVar::wait");
  }

  void withdraw(internal::WaitNode& node) {
    internal::LockHold guard(lock_);
    waiters_.withdraw(node);
    internal::Waiter* const destroyer = waiters_.has_stragglers() ? nullptr : destroyer_.get();
    guard.unlock();
    if (destroyer != nullptr) destroyer->wake();
  }

  template <typename UserLock>
  bool notified_within(UserLock& lock, internal::WaitLimit limit) noexcept {
    internal::Wait wait(internal::Wait::Claimants::kMany);
    internal::WaitNode node;
    join(node, wait, lock);
    const bool notified = wait.park_within(limit, {kWhat, this}) == internal::WaitEnd::kWoken;
    if (!notified) withdraw(node);
    lock.lock();
    return notified;
  }

  template <typename UserLock, typename Predicate>
  bool holds_within(UserLock& lock, internal::WaitLimit limit, Predicate& holds) {
    while (!holds()) {
      if (!notified_within(lock, limit)) return static_cast<bool>(holds());
    }
    return true;
  }

  internal::Lock lock_;
  internal::WaitQueue waiters_;
  Shared<internal::Waiter*> destroyer_ = nullptr;
};

}  // namespace weft

#endif  // WEFT_SYNC_COND_VAR_H_
