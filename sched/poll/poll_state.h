// One non-blocking descriptor's waits: the race between readiness, deadlines, stops and close.
//
// Any number of goroutines, of any runtime, and plain threads may call at once. Invariants:
//
//   - No edge is lost. Each direction counts its events; a call notes the count before its system
//     call, and parks only while the count is unchanged.
//   - No call reaches another file through a reused number. A call pins the descriptor for each
//     system call, never while it is parked, and close() returns only once no pin is left.
//   - A wake is only a reason to look again. A call's one outcome is decided under the lock.
//   - An event wakes one goroutine, the one that has waited longest. While the descriptor is ready
//     and others are parked, an edge is on its way or one of the line is awake: an edge may stand
//     for many datagrams, so a call that leaves the line asks the kernel, and wakes the next.
//   - A select may take nothing, so it stands in no line: every event wakes all of them.
//
// A goroutine subscribes the descriptor to its own runtime's poller when it first has to wait, so
// the descriptor belongs to no runtime. Plain threads have a line of their own, whose first sleeps
// on the descriptor itself, since the kernel would wake all that did.
//
// Go keeps one waiter for each direction in an atomic word, and a second mutex to queue the rest.
// One lock here does both jobs with no more atomic updates, beside system calls that cost a hundred
// times as much. Sysmon takes that lock, so its holder must never be suspended: see Host.

#ifndef WEFT_SCHED_POLL_POLL_STATE_H_
#define WEFT_SCHED_POLL_POLL_STATE_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>
#include <optional>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/event.h"
#include "weft/base/lock.h"
#include "weft/base/mutant.h"
#include "weft/base/wait_line.h"
#include "weft/base/wait_queue.h"
#include "weft/sched/poll/poller.h"

namespace weft::internal {

enum class Direction : std::uint8_t { kRead, kWrite };

// What one attempt at a system call found: EAGAIN, or a result of any other kind.
enum class Progress : bool { kBlocked, kDone };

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

// What a select saw of one direction.
struct Sighting {
  bool ready = false;  // A call would not have waited.
  std::uint64_t events = 0;
  TimePoint deadline = kNever;
};

// A select's wait for one direction to change.
struct Watch {
  Watch(Poller& poller, Direction direction, Wait& wait, WaitNode& node)
      : poller(poller), direction(direction), wait(wait), node(node), waiting(poller) {}

  Poller& poller;
  const Direction direction;
  Wait& wait;
  WaitNode& node;
  const Poller::Waiting waiting;
};

enum class Watching : std::uint8_t { kBegun, kChanged, kUnwatchable };

// Host provides:
//   static void enter_scheduler()        Until leave_scheduler(), this thread is not suspended.
//   static void await(Event&)            Blocks the calling thread, and lets others have its P.
//   static bool is_ready(fd, Direction)  As poll(2) says, without waiting.
//   class Wakeup                         post() ends the present or the next
//                                        sleep(fd, Direction, WaitLimit), as readiness does.
template <typename Host>
class PollState final : public PollTarget {
 public:
  // Begins a generation. The last one is closed, and its calls have returned.
  void open(int fd) {
    const std::lock_guard guard(lock_);
    generation_.set((generation_.get() + 1) % kGenerations);
    fd_.set(fd);
    watched_by_.set(0);
    for (Side& side : sides_) side.deadline.set(kNever);
  }

  // For a caller who subscribes the descriptor to `poller` itself. Returns the key to do it with.
  std::uint64_t key_for(const Poller& poller) {
    const std::lock_guard guard(lock_);
    watched_by_.set(poller.id());
    return key(generation_.get());
  }

  // -1 once closed.
  int fd() {
    const std::lock_guard guard(lock_);
    return fd_.get();
  }

  // Calls `attempt(fd)`, which returns a Progress and must not wait, until it is not blocked.
  template <typename Attempt>
  IoResult perform(const IoCall& call, Attempt attempt) {
    preemption_point(call.what);
    Place place;
    WakeList woken;
    Guard guard(lock_);
    const IoResult result = attempt_until_done(guard, call, place, attempt);
    leave_line(guard, call, place, woken);
    return result;
  }

  // Calls `use(fd)`, which must not wait, unless the descriptor is closed. Returns whether it did.
  template <typename Use>
  bool with_fd(Use use) {
    Guard guard(lock_);
    if (closed()) return false;
    pinned(guard, use);
    return true;
  }

  // A select's three steps. The second joins only if nothing has changed since the first, and the
  // third follows only one that joined.

  Sighting look(Direction direction) {
    Guard guard(lock_);
    const Side& side = side_of(direction);
    Sighting seen{.events = side.events.get(), .deadline = side.deadline.get()};
    const auto is_ready = [&](int fd) { return Host::is_ready(fd, direction); };
    seen.ready = interruption({direction}) || pinned(guard, is_ready);
    return seen;
  }

  Watching watch(const Watch& watch, const Sighting& seen) {
    Guard guard(lock_);
    if (subscribe(guard, &watch.poller) != 0) return Watching::kUnwatchable;
    Side& side = side_of(watch.direction);
    if (closed() || side.events.get() != seen.events || side.deadline.get() < seen.deadline) {
      return Watching::kChanged;
    }
    side.selects.push(watch.node, watch.wait);
    return Watching::kBegun;
  }

  void unwatch(const Watch& watch) {
    if (watch.wait.was_won_by(&watch.node)) return;
    const std::lock_guard guard(lock_);
    side_of(watch.direction).selects.withdraw(watch.node);
  }

  void set_deadline(Direction direction, TimePoint deadline) {
    WakeList woken;
    const std::lock_guard guard(lock_);
    Side& side = side_of(direction);
    // A waiter learns of a later deadline when the one that it knows has passed.
    if (deadline < side.deadline.get()) wake_side(side, woken);
    side.deadline.set(deadline);
  }

  // Ends every call. The first caller gets the descriptor, which nobody else will touch again, and
  // others get -1. It stays on its thread.
  int close() {
    int fd = -1;
    bool in_use = false;
    {
      WakeList woken;
      const std::lock_guard guard(lock_);
      if (closed()) return -1;
      fd = std::exchange(fd_.mut(), -1);
      in_use = pins_.get() != 0;
      for (Side& side : sides_) {
        wake_side(side, woken);
        if (mutant::stops_after_first()) break;
      }
    }
    if (in_use) Host::await(unpinned_);
    return fd;
  }

 private:
  struct SchedulerLock {
    void lock() {
      Host::enter_scheduler();
      inner.lock();
    }
    void unlock() {
      inner.unlock();
      Host::leave_scheduler();
    }
    Lock inner;
  };
  using Guard = std::unique_lock<SchedulerLock>;
  using Place = WaitLine::Place;

  struct Side {
    Shared<std::uint64_t> events = 0;
    Shared<TimePoint> deadline = kNever;
    WaitLine goroutines;
    WaitLine threads;
    WaitQueue selects;
    Shared<typename Host::Wakeup*> wakeup = nullptr;  // Of the first thread, while it sleeps.
  };

  void on_event(std::uint32_t generation, std::uint32_t flags) override {
    WakeList woken;
    const std::lock_guard guard(lock_.inner);
    if (generation != generation_.get()) return;
    if ((flags & kReadable) != 0) count_event(side_of(Direction::kRead), woken);
    if ((flags & kWritable) != 0) count_event(side_of(Direction::kWrite), woken);
  }

  // The rest needs the lock.

  Side& side_of(Direction direction) { return sides_[static_cast<std::size_t>(direction)]; }
  bool closed() const { return fd_.get() < 0; }

  static void count_event(Side& side, WakeList& woken) {
    ++side.events.mut();
    side.goroutines.wake_one(woken);
    side.selects.claim_all(woken);
  }

  static void wake_side(Side& side, WakeList& woken, Site site = {}) {
    if (mutant::dropped(site)) return;
    side.goroutines.wake_all(woken);
    side.selects.claim_all(woken);
    // Only costs time: the first is posted below, and each wakes the next as it leaves.
    side.threads.wake_all(woken);
    if (side.wakeup.get() != nullptr && !mutant::dropped()) side.wakeup.get()->post();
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

  template <typename Attempt>
  IoResult attempt_until_done(Guard& guard, const IoCall& call, Place& place, Attempt attempt) {
    while (true) {
      if (const auto end = interruption(call)) return {*end};
      const std::uint64_t seen = side_of(call.direction).events.get();
      if (pinned(guard, attempt) == Progress::kDone) return {};
      if (const int error = subscribe(guard, call.poller)) return {IoEnd::kUnwatchable, error};
      if (call.poller != nullptr) {
        await_event(guard, call, place, seen);
      } else {
        await_on_thread(guard, call, place);
      }
    }
  }

  void await_event(Guard& guard, const IoCall& call, Place& place, std::uint64_t seen) {
    Side& side = side_of(call.direction);
    while (side.events.get() == seen && !interruption(call)) {
      const Poller::Waiting waiting(*call.poller);
      side.goroutines.join(place);
      park(guard, call, place);
    }
  }

  [[gnu::noinline]] void await_on_thread(Guard& guard, const IoCall& call, Place& place) {
    Side& side = side_of(call.direction);
    side.threads.join(place);
    while (side.threads.first() != &place && !interruption(call)) park(guard, call, place);
    if (interruption(call)) return;
    guard.unlock();  // Making a Wakeup and ending it are system calls.
    {
      typename Host::Wakeup wakeup;
      Guard inner(lock_);
      if (!interruption(call)) {
        const WaitLimit limit = limit_of(call);
        side.wakeup.set(&wakeup);
        pinned(inner, [&](int fd) { wakeup.sleep(fd, call.direction, limit); });
        side.wakeup.set(nullptr);
      }
    }
    guard.lock();
  }

  void park(Guard& guard, const IoCall& call, Place& place) {
    WaitNode node;
    const WaitEnd end = place.parked.wait(node, guard, limit_of(call), {call.what, this});
    if (end == WaitEnd::kWoken) guard.lock();
  }

  void leave_line(Guard& guard, const IoCall& call, Place& place, WakeList& woken) {
    Side& side = side_of(call.direction);
    if (call.poller == nullptr) {
      const bool was_first = side.threads.first() == &place;
      side.threads.leave(place);
      if (was_first && side.threads.first() != nullptr) side.threads.first()->wake(woken);
    } else if (side.goroutines.leave(place) && side.goroutines.first() != nullptr && !closed()) {
      const auto is_ready = [&](int fd) { return Host::is_ready(fd, call.direction); };
      if (pinned(guard, is_ready)) count_event(side, woken);
    }
  }

  SchedulerLock lock_;
  Shared<int> fd_ = -1;
  Shared<int> pins_ = 0;
  Shared<std::uint32_t> generation_ = 0;
  Event unpinned_;                        // Posted for close() by the last to unpin.
  Shared<std::uint64_t> watched_by_ = 0;  // The poller that subscribed last. Others may have, too.
  std::array<Side, 2> sides_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_POLL_POLL_STATE_H_
