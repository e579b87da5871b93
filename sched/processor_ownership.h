// Which M owns each P: the protocol by which a P passes from thread to thread.
//
// Every P has exactly one M at all times; an idle P's M sleeps with it. So a P is only ever moved
// to a thread that exists, and nothing here allocates. An M without a P is one of:
//
//   spare     It has nothing to run, and sleeps until it is given a P.
//   detached  Its P was retaken while its task blocked. It finds out when the task next enters
//             the scheduler.
//   waiting   Its task must go on on this very thread, so it wants a P. Its *turn*, a token in
//             the run queues, stands for it: whoever pops the turn passes their P on.
//
// An M touches its P only inside its BiasedLock. That is what lets sysmon retake a P from a thread
// that will not cooperate: it revokes the lock and changes the pointer. A *grant* needs no
// handshake, as it only fills an empty pointer. So a thread that computes without a P, or is held
// in a signal handler, can be given one without noticing.
//
// A turn cannot be pulled out of a lock-free queue. It stays there when its M stops waiting, is
// ignored when popped, and keeps its place if the M waits again before then.
//
// Every call takes one lock, briefly, and an M makes it from inside the scheduler. ProcessorBase
// and MachineBase are the parts of a P and an M that this protocol uses.

#ifndef WEFT_SCHED_PROCESSOR_OWNERSHIP_H_
#define WEFT_SCHED_PROCESSOR_OWNERSHIP_H_

#include <cstdint>
#include <mutex>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"
#include "weft/base/event.h"
#include "weft/base/fatal.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/lock.h"

namespace weft::internal {

class MachineBase;

class ProcessorBase {
 public:
  // For sysmon. Null before the first M; may be out of date by the time it returns.
  MachineBase* owner() const {
    // Acquire, with the release in ProcessorOwnership::assign(): the M is fully constructed.
    return owner_.load(acquire);
  }

 private:
  friend class ProcessorOwnership;
  Atomic<MachineBase*> owner_ = nullptr;
};

// Lives as long as its ProcessorOwnership, though its thread may not.
class MachineBase : public ListNode<MachineBase> {
 public:
  BiasedLock& biased_lock() { return biased_lock_; }

  // Inside the scheduler, a P once seen stays until this M gives it up.
  ProcessorBase* processor() const {
    // Acquire, with the release in ProcessorOwnership::assign(): sees the P as its last M left it.
    return processor_.load(acquire);
  }

  // Whether its task was taken off a P for computing too long, and is still on this thread.
  bool preempted() const { return preempted_.load(relaxed); }

 private:
  friend class ProcessorOwnership;
  enum class Role : std::uint8_t { kUnlisted, kSpare, kWaiting };

  // All but the BiasedLock and the Event are written under ProcessorOwnership's lock.
  BiasedLock biased_lock_;
  Atomic<ProcessorBase*> processor_ = nullptr;
  Atomic<bool> preempted_ = false;
  Shared<Role> role_ = Role::kUnlisted;
  Shared<bool> turn_queued_ = false;
  Event wakeup_;  // Posted after each grant and dismissal. A stale post only costs a look.
};

class ProcessorOwnership {
 public:
  enum class Cause : std::uint8_t { kBlocked, kComputing };

  // What a P's passing asks of the caller.
  struct Handoff {
    MachineBase* successor = nullptr;  // Null if the P did not move.
    bool queue_turn = false;           // The old M now waits, and its turn must be queued.
  };

  // --- For an M, about itself.

  // A new thread joins as the first M of `processor`, or as a spare if that is null.
  void join(MachineBase& self, ProcessorBase* processor) {
    const std::lock_guard guard(lock_);
    adjust(threads_, 1);
    if (processor != nullptr) {
      assign(*processor, self);
    } else {
      list_as_spare(self);
    }
  }

  // Its task has left its thread. Unless it has a P, it is a spare from now on.
  void finish_task(MachineBase& self) {
    const std::lock_guard guard(lock_);
    mark_preempted(self, false);
    if (self.processor() != nullptr || self.role_.get() == Role::kSpare) return;
    unlist(self);
    list_as_spare(self);
  }

  // Sleeps until it has a P, the deadline passes, or it is dismissed as a spare.
  ProcessorBase* await(MachineBase& self, TimePoint deadline) {
    while (self.processor() == nullptr && listed(self) && self.wakeup_.wait_until(deadline)) {
    }
    return self.processor();
  }

  // A spare leaves for good, if `keep` others remain or close() has come.
  bool try_retire(MachineBase& self, int keep) {
    const std::lock_guard guard(lock_);
    if (self.processor() != nullptr) return false;
    if (!closed_.get() && spares() <= keep) return false;
    unlist(self);
    adjust(threads_, -1);
    return true;
  }

  // It has no P and does not wait. Inside the scheduler, only the M itself can end this state.
  bool detached(const MachineBase& self) {
    const std::lock_guard guard(lock_);
    return is_detached(self);
  }

  // Starts to wait, if it is detached. Returns whether its turn must be queued.
  bool start_waiting(MachineBase& self) {
    const std::lock_guard guard(lock_);
    return is_detached(self) && list_as_waiting(self);
  }

  // A detached M takes the P of `idle`, whom the caller has evicted from its sleep.
  void take_over(MachineBase& self, MachineBase& idle) {
    const std::lock_guard guard(lock_);
    move_processor(idle, self);
  }

  // Gives its P to a spare, if there is one, and is then detached or waiting.
  Handoff hand_off(MachineBase& self, bool wait_for_turn) {
    std::unique_lock guard(lock_);
    MachineBase* spare = spares_.front();
    if (spare == nullptr) return {};
    move_processor(self, *spare);
    const Handoff handoff{spare, wait_for_turn && list_as_waiting(self)};
    guard.unlock();
    spare->wakeup_.post();
    return handoff;
  }

  // It has popped the turn of `other`. If that one still waits it gets the P, and the caller
  // is a spare.
  void grant_turn(MachineBase& self, MachineBase& other) {
    std::unique_lock guard(lock_);
    other.turn_queued_.set(false);
    if (other.role_.get() != Role::kWaiting) return;
    move_processor(self, other);
    list_as_spare(self);
    guard.unlock();
    other.wakeup_.post();
  }

  // --- For sysmon.

  // Takes `processor` from `machine` if that is outside the scheduler and a successor exists. The P
  // goes to a spare or else to the longest waiter; with `waiter_first`, the other way round.
  // `on_retake(successor_was_spare)` runs just before, while neither M can touch the P.
  template <typename OnRetake>
  Handoff retake(ProcessorBase& processor, MachineBase& machine, Cause cause, bool waiter_first,
                 OnRetake on_retake) {
    Handoff handoff;
    if (machine.biased_lock_.try_revoke()) {
      const std::lock_guard guard(lock_);
      MachineBase* successor = choose_successor(waiter_first);
      if (successor != nullptr && machine.processor() == &processor) {
        on_retake(successor->role_.get() == Role::kSpare);
        move_processor(machine, *successor);
        mark_preempted(machine, cause == Cause::kComputing);
        handoff = {successor, cause == Cause::kComputing && list_as_waiting(machine)};
      }
    }
    machine.biased_lock_.restore();
    if (handoff.successor != nullptr) handoff.successor->wakeup_.post();
    return handoff;
  }

  // --- For anyone.

  // Dismisses the spares, present and future.
  void close() {
    const std::lock_guard guard(lock_);
    closed_.set(true);
    for (MachineBase* spare = spares_.front(); spare != nullptr; spare = List::next(*spare)) {
      spare->wakeup_.post();
    }
  }

  int threads() const { return threads_.load(relaxed); }
  int spares() const { return spare_count_.load(relaxed); }
  int waiting() const { return waiting_count_.load(relaxed); }
  int preempted() const { return preempted_count_.load(relaxed); }

 private:
  using Role = MachineBase::Role;
  using List = IntrusiveList<MachineBase>;

  static void adjust(Atomic<int>& count, int change) {
    count.store(count.load(relaxed) + change, relaxed);
  }

  static bool is_detached(const MachineBase& machine) {
    return machine.processor() == nullptr && machine.role_.get() == Role::kUnlisted;
  }

  static void assign(ProcessorBase& processor, MachineBase& machine) {
    // Release, with the acquire in ProcessorBase::owner().
    processor.owner_.store(&machine, release);
    // Release, with the acquire in MachineBase::processor().
    machine.processor_.store(&processor, release);
  }

  void move_processor(MachineBase& from, MachineBase& to) {
    ProcessorBase* processor = from.processor();
    check(processor != nullptr && to.processor() == nullptr, "a P would have two threads, or none");
    from.processor_.store(nullptr, relaxed);
    unlist(to);
    assign(*processor, to);
  }

  MachineBase* choose_successor(bool waiter_first) const {
    MachineBase* spare = spares_.front();
    MachineBase* waiter = waiters_.front();
    return spare == nullptr || (waiter_first && waiter != nullptr) ? waiter : spare;
  }

  bool listed(const MachineBase& machine) {
    const std::lock_guard guard(lock_);
    return machine.role_.get() != Role::kUnlisted && !closed_.get();
  }

  void list_as_spare(MachineBase& machine) {
    check(is_detached(machine), "a thread that holds a P or waits was made a spare");
    machine.role_.set(Role::kSpare);
    spares_.push_front(machine);  // Last in, first out, so that the surplus grows old and retires.
    adjust(spare_count_, 1);
  }

  bool list_as_waiting(MachineBase& machine) {
    check(is_detached(machine), "a thread that holds a P or is listed began to wait for one");
    machine.role_.set(Role::kWaiting);
    waiters_.push_back(machine);
    adjust(waiting_count_, 1);
    return !std::exchange(machine.turn_queued_.mut(), true);
  }

  void unlist(MachineBase& machine) {
    const Role role = std::exchange(machine.role_.mut(), Role::kUnlisted);
    if (role == Role::kUnlisted) return;
    (role == Role::kSpare ? spares_ : waiters_).remove(machine);
    adjust(role == Role::kSpare ? spare_count_ : waiting_count_, -1);
  }

  void mark_preempted(MachineBase& machine, bool preempted) {
    if (machine.preempted() == preempted) return;
    machine.preempted_.store(preempted, relaxed);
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

#endif  // WEFT_SCHED_PROCESSOR_OWNERSHIP_H_
