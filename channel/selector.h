// The algorithm of select, over cases whose types it does not know.
//
//   1. Read each case's hint without a lock, pick one that looks ready, and try it under its own
//      lock. A busy select ends here.
//   2. Take every case's lock, in address order, and try the ready ones in random order. Holding
//      all the locks is what makes a default true: looking at channels one after another could miss
//      each in turn while one of them was ready throughout.
//   3. Still holding them, join every queue. Unlock, park, and let the first claim of the Wait
//      decide (base/wait_queue.h). Since all tries come before all joins, a select never meets
//      itself on a channel. Of cases that one event makes ready together, the order of joining
//      picks the winner, so that is random too.
//   4. Withdraw from the other queues, one lock at a time.

#ifndef WEFT_CHANNEL_SELECTOR_H_
#define WEFT_CHANNEL_SELECTOR_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <mutex>
#include <numeric>
#include <span>

#include "weft/base/clock.h"
#include "weft/base/lock.h"
#include "weft/base/random.h"
#include "weft/base/wait_queue.h"
#include "weft/channel/channel_core.h"

namespace weft::internal {

// The time from which a select's timeouts count. The clock is read once, and only if asked.
class SelectStart {
 public:
  TimePoint get() {
    if (time_ == kNever) time_ = now();
    return time_;
  }

 private:
  TimePoint time_ = kNever;
};

// One case. As it stands here it is never ready.
class Case {
 public:
  // A hint without lock(). With it, false is exact.
  virtual bool looks_ready() const { return false; }

  // Under lock(): carries the case out if it can.
  virtual Transfer attempt(WakeList& /*woken*/) { return Transfer::kPending; }

  // Under lock(), before the case joins queue(). Makes both last as long as the case, and returns
  // the item for its node.
  virtual void* prepare() { return nullptr; }

  // Under lock(): when to stop waiting and call expire().
  virtual TimePoint deadline(SelectStart& /*start*/) const { return kNever; }
  virtual Transfer expire() { return try_alone(); }

  // Around the park, with no lock held: for a case that claims the Wait by other means.
  virtual void watch(Wait& /*wait*/, ChannelNode& /*node*/) {}
  virtual void unwatch() {}

  // Once a select that has called prepare() has chosen, with no lock held.
  virtual void finish() {}

  // Makes the case independent of the arguments it was made from.
  virtual void own_arguments() {}

  // Both are null, or neither is.
  Lock* lock() const { return lock_; }
  WaitQueue* queue() const { return queue_; }

  Transfer try_alone() {
    WakeList woken;
    if (lock_ == nullptr) return attempt(woken);
    const std::lock_guard guard(*lock_);
    return attempt(woken);
  }

  static constexpr bool kIsDefault = false;
  static constexpr bool kFiresOnce = false;

 protected:
  Case() = default;
  Case(Lock* lock, WaitQueue* queue) : lock_(lock), queue_(queue) {}
  Case(const Case&) = default;
  ~Case() = default;

 private:
  Lock* lock_ = nullptr;
  WaitQueue* queue_ = nullptr;
};

using CaseIndex = std::uint32_t;
inline constexpr CaseIndex kNoCase = std::numeric_limits<CaseIndex>::max();

// Which case fired, and how.
struct Choice {
  explicit operator bool() const { return transfer != Transfer::kPending; }

  CaseIndex index = kNoCase;
  Transfer transfer = Transfer::kPending;
};

inline CaseIndex pick_one_of(CaseIndex count) { return count == 1 ? 0 : random_below(count); }

// Step 1, given the cases that look ready.
inline Choice try_one(std::span<Case* const> cases, std::span<const CaseIndex> ready) {
  if (ready.empty()) return {};
  const CaseIndex index = ready[pick_one_of(static_cast<CaseIndex>(ready.size()))];
  return {index, cases[index]->try_alone()};
}

// Writes the positions of the cases that look ready to `ready`, and returns how many there are.
inline CaseIndex find_ready(std::span<Case* const> cases, CaseIndex* ready) {
  CaseIndex count = 0;
  for (CaseIndex i = 0; i < cases.size(); ++i) {
    if (cases[i]->looks_ready()) ready[count++] = i;
  }
  return count;
}

// Steps 2 to 4. The caller lends it three arrays, each with room for all the cases.
class Selector {
 public:
  Selector(std::span<Case* const> cases, ChannelNode* nodes, Lock** locks, CaseIndex* order)
      : cases_(cases), nodes_(nodes), order_(order), locks_(sorted_locks(cases, locks)) {}
  Selector(const Selector&) = delete;
  Selector& operator=(const Selector&) = delete;
  ~Selector() {
    if (!joined_) return;
    for (Case* each : cases_) each->finish();
  }

  // `fallback` is the default case, or kNoCase.
  [[gnu::noinline]] Choice run(CaseIndex fallback) {
    for (;;) {
      Wait wait(Wait::Claimants::kMany);
      Alarm alarm;
      {
        WakeList woken;
        AllLocks locks(locks_);
        if (const Choice choice = try_all(woken)) {
          locks.release_last(cases_[choice.index]->lock());
          return choice;
        }
        if (fallback != kNoCase) return {fallback, Transfer::kDone};
        alarm = join_queues(wait);
      }
      if (const Choice choice = park(wait, alarm)) return choice;
      // A sender's move threw, a ticker changed, or a deadline's own clock is not there yet.
    }
  }

 private:
  struct Alarm {
    TimePoint deadline = kNever;
    CaseIndex index = kNoCase;
  };

  class AllLocks {
   public:
    explicit AllLocks(std::span<Lock* const> locks) : locks_(locks) {
      for (Lock* lock : locks_) lock->lock();
    }
    AllLocks(const AllLocks&) = delete;
    AllLocks& operator=(const AllLocks&) = delete;
    ~AllLocks() {
      for (Lock* lock : locks_) {
        if (lock != last_) lock->unlock();
      }
      if (last_ != nullptr) last_->unlock();
    }

    // Whoever sees the chosen case's effect may destroy all the channels, so it must show last.
    void release_last(Lock* lock) { last_ = lock; }

   private:
    std::span<Lock* const> locks_;
    Lock* last_ = nullptr;
  };

  // Opaque, because GCC warns falsely of std::sort's bounds once it knows that the array is short.
  WEFT_OPAQUE static std::span<Lock* const> sorted_locks(std::span<Case* const> cases,
                                                         Lock** locks) {
    Lock** end = locks;
    for (const Case* each : cases) {
      if (each->lock() != nullptr) *end++ = each->lock();
    }
    // On a short array, std::sort draws a false -Warray-bounds from GCC 12 at -O2.
    std::make_heap(locks, end, std::less<>());
    std::sort_heap(locks, end, std::less<>());
    return {locks, std::unique(locks, end)};
  }

  // A case can look ready and fail, if the only peers in its queue were claimed elsewhere.
  Choice try_all(WakeList& woken) {
    for (CaseIndex count = find_ready(cases_, order_); count != 0; --count) {
      CaseIndex& picked = order_[pick_one_of(count)];
      if (const Choice choice{picked, cases_[picked]->attempt(woken)}) return choice;
      picked = order_[count - 1];
    }
    return {};
  }

  // Cases with a lock each wait for different events, and so does just one without.
  bool may_tie() const {
    const auto lockless =
        static_cast<std::size_t>(std::ranges::count(cases_, nullptr, &Case::lock));
    return lockless > 1 || lockless + locks_.size() < cases_.size();
  }

  std::span<CaseIndex> order() const { return {order_, cases_.size()}; }

  void choose_order() {
    std::iota(order().begin(), order().end(), CaseIndex{0});
    if (!may_tie()) return;
    for (CaseIndex i = 1; i < cases_.size(); ++i) std::swap(order_[i], order_[random_below(i + 1)]);
  }

  Alarm join_queues(Wait& wait) {
    joined_ = true;
    choose_order();
    Alarm earliest;
    for (const CaseIndex i : order()) {
      Case& each = *cases_[i];
      nodes_[i].transfer.set(Transfer::kPending);
      if (each.queue() != nullptr) {
        nodes_[i].item.set(each.prepare());
        each.queue()->push(nodes_[i], wait);
      }
      const TimePoint deadline = each.deadline(start_);
      if (deadline < earliest.deadline) earliest = {deadline, i};
    }
    return earliest;
  }

  Choice park(Wait& wait, Alarm alarm) {
    for (const CaseIndex i : order()) cases_[i]->watch(wait, nodes_[i]);
    const void* const winner = wait.park_until({alarm.deadline}, {"select"});
    Choice choice;
    for (CaseIndex i = 0; i < cases_.size(); ++i) {
      Case& each = *cases_[i];
      each.unwatch();
      if (static_cast<const WaitNode*>(&nodes_[i]) == winner) {
        choice = {i, nodes_[i].transfer.get()};
      } else if (each.queue() != nullptr) {
        const std::lock_guard guard(*each.lock());
        each.queue()->withdraw(nodes_[i]);
      }
    }
    return winner != nullptr ? choice : Choice{alarm.index, cases_[alarm.index]->expire()};
  }

  const std::span<Case* const> cases_;
  ChannelNode* const nodes_;
  CaseIndex* const order_;  // In which the cases are tried, and then in which they join.
  const std::span<Lock* const> locks_;
  SelectStart start_;
  bool joined_ = false;
};

}  // namespace weft::internal

#endif  // WEFT_CHANNEL_SELECTOR_H_
