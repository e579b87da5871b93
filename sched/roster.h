// Who holds each P: the protocol by which a P passes from thread to thread.
//
// A Permit is a P's identity and a Holder is a thread's. Every permit has exactly one holder at
// all times; an idle P's holder sleeps with it. So a P is only ever moved to a thread that exists,
// and nothing here allocates. A holder without a permit is one of:
//
//   spare     It has nothing to run, and sleeps until it is given a permit.
//   detached  Its permit was retaken while its task blocked. It finds out when the task next
//             enters the runtime.
//   waiting   Its task must go on on this very thread, so it wants a permit. Its *turn*, a token
//             in the run queues, stands for it: whoever pops the turn passes their permit on.
//
// A holder touches its permit only while inside its lease. That is what lets sysmon retake one
// from a thread that will not cooperate: it seizes the lease and changes the pointer. A *grant*
// needs no handshake, as it only fills an empty pointer. So a thread that computes without a
// permit, or is held in a signal handler, can be given one without noticing.
//
// A turn cannot be pulled out of a lock-free queue. It stays there when its holder stops waiting,
// is ignored when popped, and keeps its place if the holder waits again before then.
//
// Every call takes the roster's lock, briefly, and is made from inside the caller's own lease.

#ifndef WEFT_SCHED_ROSTER_H_
#define WEFT_SCHED_ROSTER_H_

#include <cstdint>
#include <mutex>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/event.h"
#include "weft/base/fatal.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/lock.h"
#include "weft/sched/lease.h"

namespace weft::internal {

class Holder;

class Permit {
 public:
  // For sysmon. Null before the first holder; may be out of date by the time it returns.
  Holder* holder() const {
    // Acquire, with the release in Roster::assign(): the holder is fully constructed.
    return holder_.load(acquire);
  }

 private:
  friend class Roster;
  Atomic<Holder*> holder_ = nullptr;
};

// Lives as long as its roster, though its thread may not.
class Holder : public ListNode<Holder> {
 public:
  Lease& lease() { return lease_; }

  // Inside the lease, a permit once seen stays until this holder gives it up.
  Permit* permit() const {
    // Acquire, with the release in Roster::assign(): sees the P as its last holder left it.
    return permit_.load(acquire);
  }

  // Whether its task was taken off a P for computing too long, and is still on this thread.
  bool preempted() const { return preempted_.load(relaxed); }

 private:
  friend class Roster;
  enum class Standing : std::uint8_t { kUnlisted, kSpare, kWaiting };

  // All but the lease and the bell are written under the roster's lock.
  Lease lease_;
  Atomic<Permit*> permit_ = nullptr;
  Atomic<bool> preempted_ = false;
  Shared<Standing> standing_ = Standing::kUnlisted;
  Shared<bool> turn_queued_ = false;
  Event bell_;  // Posted after each grant and dismissal. A stale post only costs a look.
};

class Roster {
 public:
  enum class Cause : std::uint8_t { kBlocked, kComputing };

  // What a permit's passing asks of the caller.
  struct Handoff {
    Holder* successor = nullptr;  // Null if the permit did not move.
    bool queue_turn = false;      // The old holder now waits, and its turn must be queued.
  };

  // --- For a holder, about itself.

  // A new thread joins as the first holder of `permit`, or as a spare if that is null.
  void join(Holder& self, Permit* permit) {
    const std::lock_guard guard(lock_);
    adjust(threads_, 1);
    if (permit != nullptr) {
      assign(*permit, self);
    } else {
      list_as_spare(self);
    }
  }

  // Its task has left its thread. Unless it has a permit, it is a spare from now on.
  void vacate(Holder& self) {
    const std::lock_guard guard(lock_);
    mark_preempted(self, false);
    if (self.permit() != nullptr || self.standing_.get() == Standing::kSpare) return;
    unlist(self);
    list_as_spare(self);
  }

  // Sleeps until it has a permit, the deadline passes, or it is dismissed as a spare.
  Permit* await(Holder& self, TimePoint deadline) {
    while (self.permit() == nullptr && listed(self) && self.bell_.wait_until(deadline)) {
    }
    return self.permit();
  }

  // A spare leaves for good, if `keep` others remain or the roster has closed.
  bool try_retire(Holder& self, int keep) {
    const std::lock_guard guard(lock_);
    if (self.permit() != nullptr) return false;
    if (!closed_.get() && spares() <= keep) return false;
    unlist(self);
    adjust(threads_, -1);
    return true;
  }

  // Neither holding nor waiting. Inside the lease, only the holder itself can end this state.
  bool detached(const Holder& self) {
    const std::lock_guard guard(lock_);
    return is_detached(self);
  }

  // Starts to wait, if it is detached. Returns whether its turn must be queued.
  bool start_waiting(Holder& self) {
    const std::lock_guard guard(lock_);
    return is_detached(self) && list_as_waiting(self);
  }

  // A detached holder takes the permit of `idle`, whom the caller has evicted from its sleep.
  void take_over(Holder& self, Holder& idle) {
    const std::lock_guard guard(lock_);
    move_permit(idle, self);
  }

  // Gives its permit to a spare, if there is one, and is then detached or waiting.
  Handoff step_down(Holder& self, bool wait_for_turn) {
    std::unique_lock guard(lock_);
    Holder* spare = spares_.front();
    if (spare == nullptr) return {};
    move_permit(self, *spare);
    const Handoff handoff{spare, wait_for_turn && list_as_waiting(self)};
    guard.unlock();
    spare->bell_.post();
    return handoff;
  }

  // It has popped the turn of `other`. If that one still waits it gets the permit, and the caller
  // is a spare.
  void honour_turn(Holder& self, Holder& other) {
    std::unique_lock guard(lock_);
    other.turn_queued_.set(false);
    if (other.standing_.get() != Standing::kWaiting) return;
    move_permit(self, other);
    list_as_spare(self);
    guard.unlock();
    other.bell_.post();
  }

  // --- For sysmon.

  // Takes `permit` from `holder` if that is outside its lease and a successor exists. The permit
  // goes to a spare or else to the longest waiter; with `waiter_first`, the other way round.
  // `on_retake(successor_was_spare)` runs just before, while neither holder can touch the P.
  template <typename OnRetake>
  Handoff retake(Permit& permit, Holder& holder, Cause cause, bool waiter_first,
                 OnRetake on_retake) {
    Handoff handoff;
    if (holder.lease_.try_seize()) {
      const std::lock_guard guard(lock_);
      Holder* successor = choose_successor(waiter_first);
      if (successor != nullptr && holder.permit() == &permit) {
        on_retake(successor->standing_.get() == Standing::kSpare);
        move_permit(holder, *successor);
        mark_preempted(holder, cause == Cause::kComputing);
        handoff = {successor, cause == Cause::kComputing && list_as_waiting(holder)};
      }
    }
    holder.lease_.restore();
    if (handoff.successor != nullptr) handoff.successor->bell_.post();
    return handoff;
  }

  // --- For anyone.

  // Dismisses the spares, present and future.
  void close() {
    const std::lock_guard guard(lock_);
    closed_.set(true);
    for (Holder* spare = spares_.front(); spare != nullptr; spare = List::next(*spare)) {
      spare->bell_.post();
    }
  }

  int threads() const { return threads_.load(relaxed); }
  int spares() const { return spare_count_.load(relaxed); }
  int waiting() const { return waiting_count_.load(relaxed); }
  int preempted() const { return preempted_count_.load(relaxed); }

 private:
  using Standing = Holder::Standing;
  using List = IntrusiveList<Holder>;

  static void adjust(Atomic<int>& count, int change) {
    count.store(count.load(relaxed) + change, relaxed);
  }

  static bool is_detached(const Holder& holder) {
    return holder.permit() == nullptr && holder.standing_.get() == Standing::kUnlisted;
  }

  static void assign(Permit& permit, Holder& holder) {
    // Release, with the acquire in Permit::holder().
    permit.holder_.store(&holder, release);
    // Release, with the acquire in Holder::permit().
    holder.permit_.store(&permit, release);
  }

  void move_permit(Holder& from, Holder& to) {
    Permit* permit = from.permit();
    check(permit != nullptr && to.permit() == nullptr, "a P would have two threads, or none");
    from.permit_.store(nullptr, relaxed);
    unlist(to);
    assign(*permit, to);
  }

  Holder* choose_successor(bool waiter_first) const {
    Holder* spare = spares_.front();
    Holder* waiter = waiters_.front();
    return spare == nullptr || (waiter_first && waiter != nullptr) ? waiter : spare;
  }

  bool listed(const Holder& holder) {
    const std::lock_guard guard(lock_);
    return holder.standing_.get() != Standing::kUnlisted && !closed_.get();
  }

  void list_as_spare(Holder& holder) {
    check(is_detached(holder), "a thread that holds a P or waits was made a spare");
    holder.standing_.set(Standing::kSpare);
    spares_.push_front(holder);  // Last in, first out, so that the surplus grows old and retires.
    adjust(spare_count_, 1);
  }

  bool list_as_waiting(Holder& holder) {
    check(is_detached(holder), "a thread that holds a P or is listed began to wait for one");
    holder.standing_.set(Standing::kWaiting);
    waiters_.push_back(holder);
    adjust(waiting_count_, 1);
    return !std::exchange(holder.turn_queued_.mut(), true);
  }

  void unlist(Holder& holder) {
    const Standing standing = std::exchange(holder.standing_.mut(), Standing::kUnlisted);
    if (standing == Standing::kUnlisted) return;
    (standing == Standing::kSpare ? spares_ : waiters_).remove(holder);
    adjust(standing == Standing::kSpare ? spare_count_ : waiting_count_, -1);
  }

  void mark_preempted(Holder& holder, bool preempted) {
    if (holder.preempted() == preempted) return;
    holder.preempted_.store(preempted, relaxed);
    adjust(preempted_count_, preempted ? 1 : -1);
  }

  Lock lock_;
  List spares_;
  List waiters_;
  Shared<bool> closed_ = false;
  Atomic<int> threads_ = 0;
  Atomic<int> spare_count_ = 0;
  Atomic<int> waiting_count_ = 0;
  Atomic<int> preempted_count_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_ROSTER_H_
