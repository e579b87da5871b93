// The waiting seam: how channels and sync primitives block, whoever calls them.
//
// A Waiter is one wait. Its owner publishes it, usually in a list under a lock, and parks; one
// other party wakes it, once. On a goroutine the park leaves the thread to other goroutines, and
// on a plain thread it may spin briefly, and then sleeps on a futex. The waker need not know which.
//
//   - The wake may come before the park.
//   - The wake happens before the park returns true.
//   - Once woken, the owner may destroy the Waiter and whatever it waited on. So a waker unlocks
//     first, wakes last, and touches neither afterwards.
//   - A park that times out leaves the Waiter usable. If its owner then finds that a waker has
//     already taken it off the list, the owner must park again, for the wake that is on its way.
//
// A goroutine counts as suspended only once it has left its stack: the runtime calls
// commit_suspension() from the other side of the switch. Whoever first signals a suspended waiter
// resumes it, and if a signal came earlier the commit fails and the runtime does.

#ifndef WEFT_BASE_WAITER_H_
#define WEFT_BASE_WAITER_H_

#include <chrono>
#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/futex.h"
#include "weft/base/idle_threads.h"
#include "weft/base/mutant.h"
#include "weft/base/simulator.h"
#include "weft/base/spin_history.h"

namespace weft::internal {

class Waiter;

// What a goroutine dump says about a wait.
struct WaitReason {
  const char* what = "";  // A literal, such as "channel receive".
  const void* object = nullptr;
};

// Something that can be suspended without its thread: a goroutine.
class Resumable {
 public:
  // Makes it runnable. Any thread may call this; it neither waits nor changes threads.
  virtual void resume() = 0;

 protected:
  ~Resumable() = default;
};

// What a runtime installs on each of its threads. It is visible, or a library that hides its
// symbols would have a Slot of its own, and block a goroutine's thread.
class [[gnu::visibility("default")]] WaitHook {
 public:
  using Slot = ThreadLocal<WaitHook, WaitHook*>;

  // Waits as Waiter::park_until() promises. It may return on another thread.
  virtual bool park(Waiter& waiter, WaitReason reason, TimePoint deadline) = 0;

  // Ends the time slice, and lets others run. It may return on another thread.
  virtual void give_way() = 0;

  // Lets those that are queued nearby run first, unless the caller must keep its thread.
  virtual void yield_if_cheap() {}

  // A hint, set from any thread, that the running goroutine should give way.
  bool asked_to_give_way() const { return asked_.load(relaxed); }
  void ask_to_give_way(bool asked) { asked_.store(asked, relaxed); }

 protected:
  ~WaitHook() = default;

 private:
  Atomic<bool> asked_ = false;
};

// Opens every call that could wait, before it takes any lock, so that a goroutine whose calls
// never do wait still ends its time slice. It may return on another thread. A simulation's trace
// shows `call`.
inline void preemption_point(const char* call = "a preemption point") {
  WaitHook* hook = WaitHook::Slot::get();
  if (hook == nullptr) {
    simulate<&Simulator::step>(call, /*could_wait=*/true);
  } else if (hook->asked_to_give_way()) [[unlikely]] {
    hook->give_way();
  }
}

class Waiter {
 public:
  // Owner only. Returns true once woken, or false once `deadline` has passed.
  bool park_until(TimePoint deadline, WaitReason reason) {
    WaitHook* hook = WaitHook::Slot::get();
    return hook != nullptr ? hook->park(*this, reason, deadline) : park_unhooked(reason, deadline);
  }
  void park(WaitReason reason) { park_until(kNever, reason); }

  // Any thread, once. Never waits.
  void wake(Site site = {}) {
    if (mutant::dropped(site)) return;
    // With no timer there is no rival, so a suspended waiter needs no atomic update.
    // Acquire, with the release in commit_suspension(): the goroutine has left its stack.
    if (state_.load(acquire) == kSuspended) {
      state_.store(kWoken, relaxed);
      if (!mutant::dropped()) task_.get()->resume();
    } else if (Resumable* task = signal(kWoken)) {
      if (!mutant::dropped()) task->resume();
    }
  }

  // The rest is for implementers of WaitHook and Simulator.

  // Parks the calling thread itself.
  bool block_thread(TimePoint deadline) {
    const IdleScope idle(deadline == kNever);
    std::uint32_t state = 0;
    if (state_.compare_exchange_strong(state, kSleeping, relaxed, relaxed)) {
      while (futex_wait(state_, kSleeping, deadline) && state_.load(relaxed) == kSleeping) {
      }
    }
    return finish_wait();
  }

  // Says that `task` is off its stack. False means that a signal came first, and that the caller
  // must resume the task. After true, the Waiter may be gone.
  bool commit_suspension(Resumable& task, bool has_timer) {
    task_.set(&task);
    std::uint32_t state = 0;
    // Release, with the acquires in wake() and signal(): publishes the saved context.
    return state_.compare_exchange_strong(state, has_timer ? kSuspended | kTimed : kSuspended,
                                          release, relaxed);
  }

  // The timer's signal. Returns the task if the caller must resume it. The owner cancels its
  // timer, and so waits for this call to end, before finish_wait().
  Resumable* expire() { return signal(kExpired); }

  // Owner only, when running again. Returns whether it was woken, and readies a second park.
  bool finish_wait() {
    // Acquire, both, with the release in signal(): sees what the waker did.
    if ((state_.load(acquire) & kWoken) != 0) return true;
    return (state_.fetch_and(kWoken, acquire) & kWoken) != 0;
  }

 private:
  static constexpr std::uint32_t kSleeping = 1;   // The owner's thread is in futex_wait.
  static constexpr std::uint32_t kSuspended = 2;  // The owner is off its stack.
  static constexpr std::uint32_t kTimed = 4;      // A timer may signal too.
  static constexpr std::uint32_t kWoken = 8;
  static constexpr std::uint32_t kExpired = 16;

  // The spin only reads, so a checker loses nothing by going without it.
  [[gnu::noinline]] bool park_unhooked(WaitReason reason, TimePoint deadline) {
    if (Simulator* simulator = Simulator::current())
      return simulator->park(*this, reason, deadline);
    return !kCheckedBuild && spin_until_woken(deadline) ? finish_wait() : block_thread(deadline);
  }

  bool spin_until_woken(TimePoint deadline) const {
    using ThisThread = ThreadLocal<SpinHistory, SpinHistory>;
    // A few times what a sleep and its wake-up cost. It must cover the peer's wake-up, or two
    // threads that answer each other would never get from sleeping to spinning.
    constexpr Duration kLongestSpin = std::chrono::microseconds(30);
    constexpr int kPausesForEachLook = 4;  // Each look takes back a line that the waker is writing.
    constexpr int kLooksForEachClockRead = 4;
    SpinHistory history = ThisThread::get();
    bool woken = false;
    if (history.should_spin()) {
      const TimePoint end = now() + kLongestSpin;
      if (deadline < end) return false;
      do {
        for (int look = 0; look < kLooksForEachClockRead && !woken; ++look) {
          for (int i = 0; i < kPausesForEachLook; ++i) spin_hint();
          woken = state_.load(relaxed) != 0;
        }
      } while (!woken && now() < end);
      history.spun(woken);
    }
    ThisThread::set(history);
    return woken;
  }

  Resumable* signal(std::uint32_t cause) {
    const FutexKey key(state_);
    // Release, with the acquires in finish_wait(). Acquire, with commit_suspension().
    const std::uint32_t before = state_.fetch_add(cause, acq_rel);
    if (before == kSleeping) {
      key.wake();
      simulate<&Simulator::note_real_wake>();
    }
    return (before & ~kTimed) == kSuspended ? task_.get() : nullptr;
  }

  FutexWord state_ = 0;
  Shared<Resumable*> task_ = nullptr;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_WAITER_H_
