// A mutex for goroutines and threads alike. It follows std::mutex, but belongs to no thread: a
// goroutine may hold it across any wait, and whoever is responsible may unlock it.
//
// It may be destroyed as soon as it is unlocked, even while an earlier unlock() has yet to return.
// Unlocking it while it is free is fatal.
//
// Fairness. Waiters queue in order, but a running caller may overtake them, since that saves a
// switch. Only the first waiter is woken to compete. Once it has waited a millisecond, an unlock
// hands the mutex to it without ever making it free, whether or not it has got to run.
// After one stall every waiter is that old, and those who hand off and lock again grow as old in a
// long queue: a convoy, for ever. So a long run of hand-offs is followed by a pause with none,
// and a goroutine that meets a hand-off on its way yields once before it spins or queues.
//
// Cost. lock() is one compare-and-swap. unlock() has two paths:
//
//   - While `alert_` is up it takes `guard_`, under which waiters queue. That is a second locked
//     instruction.
//   - Otherwise it is plain stores: kReleasing, a look at `alert_`, kFree. The middle state keeps
//     the mutex taken, and so alive, for that look.
//
// The alert starts up, and goes down after about a thousand unlocks in a row with nobody to wake.
// The next first waiter raises it, which an unlock at that very moment may miss. So that waiter
// sleeps for a millisecond at most. Nearly always a holder has seen the alert by then, and woken
// it. If not, it issues a heavy fence and then reads the state, so either the holder sees the alert
// or the waiter sees the release. The heavy fence is the last resort because it interrupts every
// running thread of the process.
//
// Invariant: while the first waiter sleeps, the alert is up, and either the sleep has a deadline or
// somebody holds the mutex who will see the alert.

#ifndef WEFT_SYNC_MUTEX_H_
#define WEFT_SYNC_MUTEX_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <mutex>  // IWYU pragma: export
#include <utility>

#include "weft/base/asymmetric_fence.h"
#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/lock.h"
#include "weft/base/simulator.h"
#include "weft/base/wait_queue.h"
#include "weft/base/waiter.h"
#include "weft/sync/convoy_breaker.h"
#include "weft/sync/destruction.h"

namespace weft {

class Mutex {
 public:
  ~Mutex() {
    if (!guard_.try_lock()) return;  // Only exit() can rightly meet that, and must not wait.
    const bool awaited = !queue_.empty();
    guard_.unlock();
    if (awaited) internal::destroyed_with_waiters("Mutex", this);
  }

  void lock() {
    internal::preemption_point("Mutex::lock");
    if (!take()) [[unlikely]] {
      lock_contended();
    }
    internal::simulate<&internal::Simulator::note_hold>(this);
  }

  [[nodiscard]] bool try_lock() {
    internal::simulation_point("Mutex::try_lock");
    if (!take()) return false;
    internal::simulate<&internal::Simulator::note_hold>(this);
    return true;
  }

  void unlock() {
    internal::simulate<&internal::Simulator::release>("Mutex::unlock", this, 1);
    internal::check(state_.load(relaxed) == State::kHeld, "unlock of an unlocked Mutex");
    const std::uint32_t count = unlocks_.load(relaxed) + 1;
    unlocks_.store(count, relaxed);
    if (count == next_review_.get() || !release_unless_alerted()) [[unlikely]] {
      unlock_attentively();
    }
  }

 private:
  enum class State : std::uint8_t { kFree, kHeld, kReleasing };

  struct Contender : internal::ListNode<Contender> {
    const TimePoint since = internal::now();
    Shared<internal::Waiter*> sleeper = nullptr;  // Null while awake.
    Shared<bool> noticed = false;  // A holder has seen it first in the queue, and reviews its age.
    Atomic<bool> granted = false;  // Written under the guard, and only a hint without it.
    bool needs_heavy_fence = false;  // It has raised the alert, and the holder may miss that.
  };

  static constexpr std::chrono::milliseconds kPatience{1};
  static constexpr std::uint8_t kMostHandOffsInARow = internal::kModelBuild ? 2 : 128;
  static constexpr std::chrono::microseconds kNap{50};
  static constexpr std::chrono::milliseconds kSleepBeforeHeavyFence{1};
  static constexpr std::uint16_t kQuietUnlocks = internal::kModelBuild ? 1 : 1024;
  static constexpr std::uint16_t kLongestStride = 256;
  static constexpr int kSpinRounds = internal::kModelBuild ? 1 : 12;
  static constexpr int kFirstPause = internal::kModelBuild ? 0 : 8;
  static constexpr int kLongestPause = 512;
  static constexpr std::uint8_t kMostStalls = internal::kModelBuild ? 1 : 32;

  bool take() {
    State expected = State::kFree;
    // Acquire, with the release in set_free(): sees the last holder's writes.
    return state_.compare_exchange_strong(expected, State::kHeld, acquire, relaxed);
  }

  void set_free() {
    // Release, with the acquire in take(): publishes the critical section.
    state_.store(State::kFree, release);
  }

  bool release_unless_alerted() {
    if (alert_.load(relaxed)) return false;
    state_.store(State::kReleasing, relaxed);
    internal::light_fence();  // With the heavy fence in sleep().
    if (alert_.load(relaxed)) [[unlikely]] {
      state_.store(State::kHeld, relaxed);
      return false;
    }
    set_free();
    return true;
  }

  [[gnu::noinline]] void unlock_attentively() {
    do {
      internal::LockHold guard(guard_);
      internal::Waiter* sleeper = nullptr;
      const bool released = attend_to_waiters(sleeper);
      guard.unlock();
      if (sleeper != nullptr) sleeper->wake();
      if (released) return;
    } while (!release_unless_alerted());
  }

  // Holder only, under the guard. Returns whether it gave the mutex up. It sets it free only
  // with the alert up: the next holder then needs the guard too, and cannot destroy it under us.
  bool attend_to_waiters(internal::Waiter*& to_wake) {
    if (Contender* const first = queue_.front()) {
      to_wake = first->sleeper.get();
      // One that has only napped needs no wake, but its reviews must start all the same.
      const bool fresh = !first->noticed.get() || to_wake != nullptr;
      if (fresh) {
        // Only now, or holders on different cores would take its cache line from each other.
        first->sleeper.set(nullptr);
        first->noticed.set(true);
        quiet_unlocks_.set(0);
        stride_.set(0);
      }
      if (fresh || unlocks_.load(relaxed) == next_review_.get()) {
        if (is_due_a_hand_off(*first)) {
          first->granted.store(true, relaxed);
          convoy_.handed_off();
          leave_queue(*first);
          return true;
        }
        schedule_review();
      }
    }
    hand_offs_in_a_row_.set(0);
    if (!alert_.load(relaxed)) return false;
    if (to_wake == nullptr && ++quiet_unlocks_.mut() >= kQuietUnlocks) {
      quiet_unlocks_.set(0);
      alert_.store(false, relaxed);
      return false;
    }
    set_free();
    return true;
  }

  bool is_due_a_hand_off(const Contender& first) {
    const TimePoint time = internal::now();
    if (time - first.since < kPatience || time < no_hand_off_before_.get()) return false;
    if (++hand_offs_in_a_row_.mut() == kMostHandOffsInARow) {
      hand_offs_in_a_row_.set(0);
      no_hand_off_before_.set(time + kPatience);
    }
    return true;
  }

  // A woken or napping waiter may not get to run, so holders watch the clock for it: after 1, 2,
  // 4... unlocks, which is soon enough for long critical sections and cheap enough for short ones.
  void schedule_review() {
    stride_.set(static_cast<std::uint16_t>(std::clamp<int>(2 * stride_.get(), 1, kLongestStride)));
    next_review_.set(unlocks_.load(relaxed) + stride_.get());
  }

  // Holder only, under the guard. No fence is needed: the next unlock comes after this.
  void leave_queue(Contender& first) {
    queue_.remove(first);
    if (!queue_.empty()) alert_.store(true, relaxed);
  }

  // A holder that relocks in a tight loop is left alone for a while: it does far more with the
  // cache line to itself than two would, taking it from each other.
  //
  // A stall is a pause that sees no unlock. The holder may be about to finish, or parked or slow,
  // and only experience tells which. So a spin that gets the mutex allows later ones a few
  // microseconds of stalls, and one that fails halves the allowance.
  bool spin() {
    const std::uint8_t allowance = stalls_allowed_.load(relaxed);
    int pause = kFirstPause;
    for (int rounds = 0, stalls = 0; rounds < kSpinRounds && stalls <= allowance;) {
      const std::uint32_t before = unlocks_.load(relaxed);
      for (int i = 0; i < pause; ++i) spin_hint();
      const std::uint32_t progress = unlocks_.load(relaxed) - before;
      const bool leave_alone = progress > 1 && pause < kLongestPause;
      if (!leave_alone && state_.load(relaxed) == State::kFree && take()) {
        stalls_allowed_.store(kMostStalls, relaxed);
        return true;
      }
      if (progress == 0) {
        ++stalls;
        pause = kFirstPause;
      } else {
        ++rounds;
        pause = std::min(4 * pause, kLongestPause);
      }
    }
    stalls_allowed_.store(allowance / 2, relaxed);
    return false;
  }

  // Under the guard. Raises the alert, and returns false if the mutex is being let go.
  bool may_sleep_first(Contender& self) {
    quiet_unlocks_.set(0);
    if (!alert_.load(relaxed)) {
      alert_.store(true, relaxed);
      // With the light fence in release_unless_alerted(), where that is a full one. Elsewhere it
      // sends the store out at once, so that only an unlock already under way can miss it.
      fence(seq_cst);
      self.needs_heavy_fence = true;
    }
    return state_.load(relaxed) == State::kHeld;
  }

  [[gnu::noinline]] void lock_contended() {
    convoy_.yield_to_receiver();
    if (spin()) return;
    Contender self;
    internal::LockHold guard(guard_);
    queue_.push_back(self);
    while (!self.granted.load(relaxed)) {
      const bool is_first = queue_.front() == &self;
      bool acquired = is_first && take();
      if (!acquired) {
        acquired = !is_first || may_sleep_first(self) ? sleep(self, guard) : nap(guard);
      }
      if (acquired) {
        leave_queue(self);
        return;
      }
    }
    convoy_.received();
  }

  // These two let the guard go meanwhile, and return whether they took the mutex.

  bool sleep(Contender& self, internal::LockHold& guard) {
    internal::Waiter waiter;
    self.sleeper.set(&waiter);
    guard.unlock();
    // Either way of ending this sleep settles the doubt: a holder that wakes it has seen the alert.
    const bool timed = std::exchange(self.needs_heavy_fence, false);
    const TimePoint deadline = timed ? internal::deadline_after(kSleepBeforeHeavyFence) : kNever;
    if (!waiter.park_until(deadline, {"mutex", this})) {
      internal::heavy_fence();  // With the light fence in release_unless_alerted().
      guard.lock();
      if (std::exchange(self.sleeper.mut(), nullptr) != nullptr) return false;
      guard.unlock();
      waiter.park({"mutex", this});  // A holder's wake is on its way.
    }
    const bool acquired = !self.granted.load(relaxed) && (take() || spin());
    guard.lock();
    return acquired;
  }

  // The holder is within a few instructions of letting go, and may not have seen the alert. If it
  // has lost its CPU just there, spinning would only keep it off.
  bool nap(internal::LockHold& guard) {
    guard.unlock();
    spin_hint();
    if (state_.load(relaxed) == State::kReleasing) {
      internal::Waiter().park_until(internal::deadline_after(kNap), {"mutex", this});
    }
    const bool acquired = take();
    guard.lock();
    return acquired;
  }

  Atomic<State> state_ = State::kFree;
  Atomic<bool> alert_ = true;  // Written under the guard, and lowered only by the holder.

  // Written by the holder.
  Shared<std::uint16_t> stride_ = 0;
  Atomic<std::uint32_t> unlocks_ = 0;
  Shared<std::uint32_t> next_review_ = 0;  // The unlock that must look at the first waiter's age.

  internal::Lock guard_;
  Shared<std::uint16_t> quiet_unlocks_ = 0;
  Shared<std::uint8_t> hand_offs_in_a_row_ = 0;
  Atomic<std::uint8_t> stalls_allowed_ = 0;  // A hint, which spinners write without the guard.
  internal::ConvoyBreaker convoy_;
  Shared<TimePoint> no_hand_off_before_;
  internal::IntrusiveList<Contender> queue_;
};

}  // namespace weft

#endif  // WEFT_SYNC_MUTEX_H_
