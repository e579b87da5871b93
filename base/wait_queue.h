// Queues of blocked calls, with deadlines and stop tokens: what channels and sync/ are made of.
//
// A Wait is one blocked call. It stands in a WaitQueue through a WaitNode, or in several for a
// select. Any number of parties may want to end it: a peer at each queue, a stop request, and the
// owner itself at its deadline. Each first claims it, and only the first claim succeeds.
//
//   - A peer claims under the queue's lock, does its part, unlocks, and only then wakes. The
//     one exception is WakeList::wake_now().
//   - A Wait that only one queue can end needs no atomic claim: that queue's lock decides.
//   - The owner withdraws every node but the winner's, under each queue's lock. So a peer may touch
//     a node that it finds in a queue, and the owner never goes back to the queue that woke it.
//
// Everything lives on the owner's stack. Nothing allocates.

#ifndef WEFT_BASE_WAIT_QUEUE_H_
#define WEFT_BASE_WAIT_QUEUE_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/lock.h"
#include "weft/base/mutant.h"
#include "weft/base/tsan_view.h"
#include "weft/base/waiter.h"

namespace weft::internal {

// What may end a wait early.
struct WaitLimit {
  // `when` must outlive the wait.
  template <typename Clock, typename ClockDuration>
  static WaitLimit until(const std::chrono::time_point<Clock, ClockDuration>& when,
                         const std::stop_token* stop = nullptr) {
    WaitLimit limit{to_deadline(when), stop};
    if constexpr (OtherClock<Clock>) {
      limit.original = &when;
      limit.convert = [](const void* erased) noexcept {
        return to_deadline(*static_cast<decltype(&when)>(erased));
      };
    }
    return limit;
  }

  bool stopped() const { return stop != nullptr && stop->stop_requested(); }

  bool has_expired() { return deadline != kNever && deadline <= now() && !extend(); }

  // At the deadline: moves it on and returns true, if the caller's own clock is not there yet.
  bool extend() {
    if (original == nullptr) return false;
    deadline = convert(original);
    return deadline != TimePoint{};
  }

  TimePoint deadline = kNever;
  const std::stop_token* stop = nullptr;
  const void* original = nullptr;  // The deadline as the caller gave it, if on another clock.
  TimePoint (*convert)(const void* original) noexcept = nullptr;
};

enum class WaitEnd : std::uint8_t { kWoken, kTimedOut, kStopped };

class Wait {
 public:
  enum class Claimants : std::uint8_t { kOneQueue, kMany };

  explicit Wait(Claimants claimants) : claimants_(claimants) {}

  // Takes the sole right and duty to wake(). `claimant` is any address that the owner will know.
  // The claim publishes nothing: the wake does.
  bool claim(const void* claimant) {
    if (claimants_ == Claimants::kOneQueue) return true;
    const void* nobody = nullptr;
    return winner_.compare_exchange_strong(nobody, claimant, relaxed, relaxed);
  }
  void wake(Site site = {}) {
    if (!mutant::dropped(site)) waiter_.wake();
  }

  // Owner only, with Claimants::kMany, after its park.
  bool was_won_by(const void* claimant) const { return winner_.load(relaxed) == claimant; }

  // Owner only.
  void park(WaitReason reason) { waiter_.park(reason); }

  // Owner only, with Claimants::kMany. Returns the winning claimant, or null at the deadline. It
  // leaves watching the limit's token to the caller.
  const void* park_until(WaitLimit limit, WaitReason reason) {
    while (!waiter_.park_until(limit.deadline, reason)) {
      if (limit.extend()) continue;
      if (claim(this)) return nullptr;
      waiter_.park(reason);  // The winner's wake is on its way.
      break;
    }
    return winner_.load(relaxed);
  }

  // Owner only, with Claimants::kMany.
  WaitEnd park_within(WaitLimit limit, WaitReason reason);

 private:
  Waiter waiter_;
  Atomic<const void*> winner_ = nullptr;
  const Claimants claimants_;
};

// Ends a stop callback that a goroutine may have kept across a wait. If the callback is running on
// another thread, this blocks ours for the few steps that it has left.
//
// std::stop_callback compares thread ids. So this is opaque, or a compiler might reuse an id that
// it read before the wait. And equal ids make it skip its own acquire, which TSan needs all the
// same.
template <typename Callback>
WEFT_OPAQUE void end_stop_callback(std::optional<std::stop_callback<Callback>>& callback) {
  const SimulatedPin pin;
  tsan_acquire_members(callback);
  callback.reset();
}

// Lets a stop request claim and wake a Wait.
class StopWatcher {
 public:
  void start(const std::stop_token& stop, Wait& wait, const void* claimant) {
    callback_.emplace(stop, Interrupt{&wait, claimant});
  }

  // Must come before the Wait ends its life.
  void finish() { end_stop_callback(callback_); }

 private:
  struct Interrupt {
    void operator()() const {
      if (wait->claim(claimant)) wait->wake();
    }
    Wait* wait;
    const void* claimant;
  };

  std::optional<std::stop_callback<Interrupt>> callback_;
};

inline WaitEnd Wait::park_within(WaitLimit limit, WaitReason reason) {
  StopWatcher watcher;
  if (limit.stop != nullptr) watcher.start(*limit.stop, *this, &watcher);
  const void* const winner = park_until(limit, reason);
  watcher.finish();
  if (winner == nullptr) return WaitEnd::kTimedOut;
  return winner == &watcher ? WaitEnd::kStopped : WaitEnd::kWoken;
}

// Holds a Lock that its user may let go for a park. Unlike std::unique_lock, it has no checks that
// throw, and stays in registers.
class LockHold {
 public:
  [[gnu::always_inline]] explicit LockHold(Lock& lock) : lock_(lock) { lock_.lock(); }
  LockHold(const LockHold&) = delete;
  LockHold& operator=(const LockHold&) = delete;
  [[gnu::always_inline]] ~LockHold() {
    if (held_) lock_.unlock();
  }

  [[gnu::always_inline]] void lock() {
    lock_.lock();
    held_ = true;
  }
  [[gnu::always_inline]] void unlock() {
    held_ = false;
    lock_.unlock();
  }

 private:
  Lock& lock_;
  bool held_ = true;
};

// A Wait's place in one queue. Derive from it to carry more.
class WaitNode : public ListNode<WaitNode> {
 private:
  friend class WaitQueue;
  friend class WakeList;
  Shared<Wait*> wait_ = nullptr;
  Shared<WaitNode*> next_woken_ = nullptr;
};

// Claimed waits, woken in order when the list dies. Declare it before the lock's guard.
class WakeList {
 public:
  WakeList() = default;
  WakeList(const WakeList&) = delete;
  WakeList& operator=(const WakeList&) = delete;
  [[gnu::always_inline]] ~WakeList() { wake_now(); }

  // For a call that has claimed a wait and may now wait itself. If it still holds the queue's lock,
  // its caller must be keeping the queue alive.
  [[gnu::always_inline]] void wake_now(Site site = {}) {
    if (first_ == nullptr || mutant::dropped(site)) return;
    if (first_ != last_) [[unlikely]] {
      if (!mutant::dropped()) wake_all_before(first_, last_);
    }
    last_->wait_.get()->wake();
    first_ = nullptr;
  }

  void add(WaitNode& node) {
    if (first_ == nullptr) {
      first_ = &node;
    } else {
      last_->next_woken_.set(&node);
    }
    last_ = &node;
  }

 private:
  [[gnu::noinline]] static void wake_all_before(WaitNode* node, const WaitNode* end) {
    while (node != end) {
      WaitNode* const next = node->next_woken_.get();  // The wake ends the node's life.
      node->wait_.get()->wake();
      if (mutant::stops_after_first()) break;
      node = next;
    }
  }

  WaitNode* first_ = nullptr;
  WaitNode* last_ = nullptr;
};

// First in, first out. Every call but looks_empty() needs the lock that guards the queue.
class WaitQueue {
 public:
  // Exact under the lock, and a hint without it.
  bool looks_empty() const { return length_.load(relaxed) == 0; }
  WaitNode* front() const { return nodes_.front(); }

  // Whether some owner, dropped from the queue, has yet to come and withdraw().
  bool has_stragglers() const { return stragglers_.get() != 0; }

  void push(WaitNode& node, Wait& wait) {
    node.wait_.set(&wait);
    nodes_.push_back(node);
    length_.store(length_.load(relaxed) + 1, relaxed);
  }

  // Claims the longest wait that is still open and adds it to `woken`. Null if there is none.
  [[gnu::always_inline]] WaitNode* claim_one(WakeList& woken, Site site = {}) {
    if (mutant::dropped(site)) return nullptr;
    while (WaitNode* node = front()) {
      remove(*node);
      if (node->wait_.get()->claim(node)) [[likely]] {
        woken.add(*node);
        return node;
      }
      ++stragglers_.mut();
    }
    return nullptr;
  }

  void claim_all(WakeList& woken, Site site = {}) {
    if (mutant::dropped(site)) return;
    while (claim_one(woken) != nullptr) {
      if (mutant::stops_after_first(site)) break;
    }
  }

  // For the owner of a node that did not win.
  void withdraw(WaitNode& node) {
    if (nodes_.contains(node)) {
      remove(node);
    } else {
      --stragglers_.mut();
    }
  }

  // Joins the queue, unlocks `guard`, and parks until a peer wakes `node`.
  [[gnu::always_inline]] void wait(WaitNode& node, LockHold& guard, WaitReason reason) {
    Wait wait(Wait::Claimants::kOneQueue);
    push(node, wait);
    guard.unlock();
    wait.park(reason);
  }

  // The same within a limit. Unless a peer woke it, it returns with `guard` locked again.
  template <typename Guard>
  WaitEnd wait(WaitNode& node, Guard& guard, WaitLimit limit, WaitReason reason) {
    Wait wait(Wait::Claimants::kMany);
    push(node, wait);
    guard.unlock();
    const WaitEnd end = wait.park_within(limit, reason);
    if (end != WaitEnd::kWoken) {
      guard.lock();
      withdraw(node);
    }
    return end;
  }

 private:
  void remove(WaitNode& node) {
    nodes_.remove(node);
    length_.store(length_.load(relaxed) - 1, relaxed);
  }

  IntrusiveList<WaitNode> nodes_;
  Atomic<std::uint32_t> length_ = 0;
  Shared<std::uint32_t> stragglers_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_WAIT_QUEUE_H_
