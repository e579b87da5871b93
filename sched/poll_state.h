// One non-blocking descriptor's waits: the race between readiness, deadlines, stops and close.
//
// Any number of goroutines, of any runtime, and plain threads may call at once. Invariants:
//
//   - No edge is lost. Each direction counts its events; a call notes the count before its system
//     call, and parks only while the count is unchanged.
//   - No call reaches another file through a reused number. A call pins the descriptor for each
//     system call, never while it is parked, and close() returns only once no pin is left.
//   - A wake is only a reason to look again. A call's one outcome is decided under the lock.
//
// A goroutine subscribes the descriptor to its own runtime's poller when it first has to wait, so
// the descriptor belongs to no runtime. A plain thread sleeps on the descriptor itself.
//
// Go keeps one waiter for each direction in an atomic word, and a second mutex to queue the rest.
// One lock here does both jobs with no more atomic updates, beside system calls that cost a hundred
// times as much. Sysmon takes that lock, so its holder must never be suspended: see Host.

#ifndef WEFT_SCHED_POLL_STATE_H_
#define WEFT_SCHED_POLL_STATE_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <optional>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/event.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/lock.h"
#include "weft/base/wait_queue.h"
#include "weft/sched/poller.h"

namespace weft::internal {

enum class Direction : std::uint8_t { kRead, kWrite };

// What one attempt at a system call found.
enum class Progress : std::uint8_t {
  kBlocked,  // EAGAIN.
  kDone,     // It succeeded or failed.
  kDrained,  // It succeeded, and the next would block unless an event comes first.
};

enum class IoEnd : std::uint8_t { kDone, kClosed, kStopped, kTimedOut, kUnwatchable };

struct IoResult {
  IoEnd end = IoEnd::kDone;
  int error = 0;  // For kUnwatchable: the poller's errno value.
};

// One call that may wait.
struct IoCall {
  Direction direction = Direction::kRead;
  Poller* poller = nullptr;  // Of the caller's runtime. Null on a plain thread.
  WaitLimit limit = {};
  const char* what = "";
};

// Host provides:
//   static void shield(), unshield()  Between them, the calling thread is not suspended.
//   static void await(Event&)         Blocks the calling thread, and lets others have its P.
//   class Bell                        ring() ends the present or the next
//                                     sleep(fd, Direction, WaitLimit), as readiness does.
template <typename Host>
class PollState final : public PollTarget {
 public:
  // Begins a generation. The last one is closed, and its calls have returned.
  void open(int fd) {
    const std::lock_guard guard(shielded_);
    generation_.set((generation_.get() + 1) % kGenerations);
    fd_.set(fd);
    watched_by_.set(0);
    irregular_.set(false);
    for (Side& side : sides_) {
      side.deadline.set(kNever);
      side.drained.set(false);
    }
  }

  // -1 once closed.
  int fd() {
    const std::lock_guard guard(shielded_);
    return fd_.get();
  }

  // Calls `attempt(fd)`, which returns a Progress and must not wait, until it is not blocked.
  template <typename Attempt>
  IoResult perform(const IoCall& call, Attempt attempt) {
    preemption_point();
    Side& side = side_of(call.direction);
    Guard guard(shielded_);
    if (const auto end = interruption(call)) return {*end};
    if (certain_to_block(call)) {
      // The event may only be late, so a call never times out without one attempt.
      const auto end = await_event(guard, call, side.events.get());
      if (end && end != IoEnd::kTimedOut) return {*end};
    }
    while (true) {
      const std::uint64_t seen = side.events.get();
      const Progress progress = pinned(guard, attempt);
      side.drained.set(progress == Progress::kDrained && side.events.get() == seen);
      if (progress != Progress::kBlocked) return {};
      if (const int error = subscribe(guard, call.poller)) return {IoEnd::kUnwatchable, error};
      const auto end =
          call.poller != nullptr ? await_event(guard, call, seen) : sleep_on_thread(guard, call);
      if (end) return {*end};
    }
  }

  // Calls `use(fd)`, which must not wait, unless the descriptor is closed. Returns whether it did.
  template <typename Use>
  bool with_fd(Use use) {
    Guard guard(shielded_);
    if (closed()) return false;
    pinned(guard, use);
    return true;
  }

  void set_deadline(Direction direction, TimePoint deadline) {
    WakeList woken;
    const std::lock_guard guard(shielded_);
    Side& side = side_of(direction);
    // A waiter learns of a later deadline when the one that it knows has passed.
    if (deadline < side.deadline.get()) rouse(side, woken);
    side.deadline.set(deadline);
  }

  // Ends every call. The first caller gets the descriptor, which nobody else will touch again, and
  // others get -1. It stays on its thread.
  int close() {
    int fd = -1;
    bool in_use = false;
    {
      WakeList woken;
      const std::lock_guard guard(shielded_);
      if (closed()) return -1;
      fd = std::exchange(fd_.mut(), -1);
      in_use = pins_.get() != 0;
      for (Side& side : sides_) rouse(side, woken);
    }
    if (in_use) Host::await(unpinned_);
    return fd;
  }

 private:
  struct ShieldedLock {
    void lock() {
      Host::shield();
      inner.lock();
    }
    void unlock() {
      inner.unlock();
      Host::unshield();
    }
    Lock inner;
  };
  using Guard = std::unique_lock<ShieldedLock>;

  struct Sleeper : ListNode<Sleeper> {
    Shared<typename Host::Bell*> bell;
  };

  struct Side {
    Shared<std::uint64_t> events = 0;
    Shared<TimePoint> deadline = kNever;
    Shared<bool> drained =
        false;  // The last attempt said so, and no event has come since it began.
    WaitQueue goroutines;
    IntrusiveList<Sleeper> threads;
  };

  void on_event(std::uint32_t generation, std::uint32_t flags) override {
    WakeList woken;
    const std::lock_guard guard(shielded_.inner);
    if (generation != generation_.get()) return;
    if ((flags & kIrregular) != 0) irregular_.set(true);
    if ((flags & kReadable) != 0) count_event(side_of(Direction::kRead), woken);
    if ((flags & kWritable) != 0) count_event(side_of(Direction::kWrite), woken);
  }

  // The rest needs the lock.

  Side& side_of(Direction direction) { return sides_[static_cast<std::size_t>(direction)]; }
  bool closed() const { return fd_.get() < 0; }

  static void count_event(Side& side, WakeList& woken) {
    ++side.events.mut();
    side.drained.set(false);
    side.goroutines.claim_all(woken);
  }

  static void rouse(Side& side, WakeList& woken) {
    side.goroutines.claim_all(woken);
    for (Sleeper* one = side.threads.front(); one != nullptr; one = side.threads.next(*one)) {
      one->bell.get()->ring();
    }
  }

  WaitLimit limit_of(const IoCall& call) {
    return {std::min(call.limit.deadline, side_of(call.direction).deadline.get()), call.limit.stop};
  }

  std::optional<IoEnd> interruption(const IoCall& call) {
    if (closed()) return IoEnd::kClosed;
    const WaitLimit limit = limit_of(call);
    if (limit.stopped()) return IoEnd::kStopped;
    if (limit.deadline != kNever && now() >= limit.deadline) return IoEnd::kTimedOut;
    return std::nullopt;
  }

  bool certain_to_block(const IoCall& call) {
    return side_of(call.direction).drained.get() && !irregular_.get() && call.poller != nullptr &&
           watched_by_.get() == call.poller->id();
  }

  // Calls `use(fd)` without the lock. The descriptor is open.
  template <typename Use>
  auto pinned(Guard& guard, Use use) {
    struct Unpin {
      ~Unpin() {
        guard.lock();
        if (--state.pins_.mut() == 0 && state.closed()) state.unpinned_.post();
      }
      PollState& state;
      Guard& guard;
    };
    const int fd = fd_.get();
    ++pins_.mut();
    guard.unlock();
    const Unpin unpin{*this, guard};
    return use(fd);
  }

  int subscribe(Guard& guard, Poller* poller) {
    if (poller == nullptr || closed() || watched_by_.get() == poller->id()) return 0;
    const std::uint64_t own_key = key(generation_.get());
    const int error = pinned(guard, [&](int fd) { return poller->watch(fd, own_key); });
    if (error == 0) watched_by_.set(poller->id());
    return error;
  }

  // These two return what ended the call, or nothing if it should make another attempt.

  std::optional<IoEnd> await_event(Guard& guard, const IoCall& call, std::uint64_t seen) {
    Side& side = side_of(call.direction);
    while (true) {
      if (const auto end = interruption(call)) return end;
      if (side.events.get() != seen) return std::nullopt;
      const Poller::Waiting waiting(*call.poller);
      WaitNode node;
      Wait wait(Wait::Claimants::kMany);
      const WaitLimit limit = limit_of(call);
      side.goroutines.push(node, wait);
      guard.unlock();
      const WaitEnd end = wait.park_within(limit, {call.what, this});
      guard.lock();
      if (end != WaitEnd::kWoken) side.goroutines.withdraw(node);
    }
  }

  [[gnu::noinline]] std::optional<IoEnd> sleep_on_thread(Guard& guard, const IoCall& call) {
    guard.unlock();  // Making a bell and ending it are system calls.
    {
      typename Host::Bell bell;
      Sleeper sleeper;
      sleeper.bell.set(&bell);
      Guard inner(shielded_);
      if (!interruption(call)) {
        const WaitLimit limit = limit_of(call);
        side_of(call.direction).threads.push_back(sleeper);
        pinned(inner, [&](int fd) { bell.sleep(fd, call.direction, limit); });
        side_of(call.direction).threads.remove(sleeper);
      }
    }
    guard.lock();
    return interruption(call);
  }

  ShieldedLock shielded_;
  Shared<int> fd_ = -1;
  Shared<int> pins_ = 0;
  Shared<std::uint32_t> generation_ = 0;
  Shared<bool> irregular_ = false;
  Event unpinned_;                        // Posted for close() by the last to unpin.
  Shared<std::uint64_t> watched_by_ = 0;  // The poller that subscribed last. Others may have, too.
  std::array<Side, 2> sides_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_POLL_STATE_H_
