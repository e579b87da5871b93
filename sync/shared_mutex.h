// A readers-writer lock for goroutines and threads alike. It follows std::shared_mutex, but belongs
// to no thread.
//
// Waiters are served as they queued, neighbouring readers together, so neither side starves.
// A reader therefore waits behind a waiting writer, and must not lock again what it already holds.
// The try_ calls fail only if the mutex is held against them or awaited.
// It may be destroyed as soon as it is unlocked. Unlocking what is not held is fatal.
//
// Cost. At first every call takes `lock_`, and `holders_` counts the readers. While readers keep
// meeting and writes are rare (read_bias.h), they are counted on stripes instead, which
// lock_shared() allocates the first time, or does without if it cannot (reader_stripes.h). Then:
//
//   - A reader that is admitted under the lock opens its thread's stripe. Later readers on that
//     thread enter and leave with one compare-and-swap each, and take no lock.
//   - A writer closes the open stripes and adds their counts to `holders_`. So does a reader that
//     has changed threads, if it finds no count to leave by.
//   - A waiter spins briefly in its place in the queue. Were it to park, each write would hand the
//     mutex to a goroutine that is not running, and stop every reader for a switch or two.
//
// Invariants:
//   - The readers number `holders_` plus the counts of the open stripes.
//   - All stripes are closed while a writer holds the mutex, anybody waits, or the bias is off.
//   - If anybody waits, the mutex is held against the first waiter.
//   - An unlock opens no stripe. So whoever it lets in takes `lock_` before the mutex is free
//     again, and cannot destroy it under that unlock.

#ifndef WEFT_SYNC_SHARED_MUTEX_H_
#define WEFT_SYNC_SHARED_MUTEX_H_

#include <cstdint>
#include <memory>
#include <mutex>

#include "weft/base/atomic.h"
#include "weft/base/config.h"
#include "weft/base/fatal.h"
#include "weft/base/lock.h"
#include "weft/base/mutant.h"
#include "weft/base/simulator.h"
#include "weft/base/wait_queue.h"
#include "weft/base/waiter.h"
#include "weft/sync/convoy_breaker.h"
#include "weft/sync/destruction.h"
#include "weft/sync/read_bias.h"
#include "weft/sync/reader_stripes.h"

namespace weft {

class SharedMutex {
 public:
  ~SharedMutex() {
    if (!waiters_.looks_empty()) internal::destroyed_with_waiters("SharedMutex", this);
    if (stripes_.has_table()) remove_stripes();
  }

  void lock() {
    internal::preemption_point("SharedMutex::lock");
    enter(kWriter, "shared mutex, to write");
    note_hold_if(true);
  }
  [[nodiscard]] bool try_lock() {
    internal::simulation_point("SharedMutex::try_lock");
    return note_hold_if(try_enter(kWriter));
  }
  void unlock() {
    internal::simulate<&internal::Simulator::release>("SharedMutex::unlock", this, 1);
    leave(kWriter, "unlock of a SharedMutex that no writer holds");
  }

  void lock_shared() {
    internal::preemption_point("SharedMutex::lock_shared");
    if (!stripes_.try_enter()) enter(kReader, "shared mutex, to read");
    note_hold_if(true);
  }
  [[nodiscard]] bool try_lock_shared() {
    internal::simulation_point("SharedMutex::try_lock_shared");
    return note_hold_if(stripes_.try_enter() || try_enter(kReader));
  }
  void unlock_shared() {
    internal::simulate<&internal::Simulator::release>("SharedMutex::unlock_shared", this, 1);
    if (stripes_.try_leave()) return;
    leave(kReader, "unlock_shared of a SharedMutex that no reader holds");
  }

 private:
  // What a holder adds to holders_.
  using Role = std::int64_t;
  static constexpr Role kReader = 1;
  static constexpr Role kWriter = -1;

  struct Request : internal::WaitNode {
    const Role role;
    Shared<bool> spinning;          // If so it watches `admitted`, and needs no wake.
    Atomic<bool> admitted = false;  // Written under the lock.
  };

  static constexpr int kSpins = internal::kModelBuild ? 1 : 128;  // A few microseconds.

  [[gnu::always_inline]] bool note_hold_if(bool entered) {
    if (entered) internal::simulate<&internal::Simulator::note_hold>(this);
    return entered;
  }

  bool try_enter(Role role) {
    const std::lock_guard guard(lock_);
    return admit_newcomer(role);
  }

  [[gnu::always_inline]] void enter(Role role, const char* what) {
    internal::LockHold guard(lock_);
    if (holders_.get() == 0 && !bias_.is_on()) [[likely]] {
      if (role == kWriter) bias_.count_write();
      return holders_.set(role);
    }
    enter_slowly(role, guard, what);
  }

  [[gnu::always_inline]] void leave(Role role, const char* misuse) {
    internal::WakeList woken;
    const std::lock_guard guard(lock_);
    if (holders_.get() * role <= 0) [[unlikely]] {  // A reader's count may be on another stripe.
      close_stripes();
      internal::check(holders_.get() * role > 0, misuse);
    }
    holders_.mut() -= role;
    if (holders_.get() != 0) return;
    convoy_.received();  // Ends a hand-off to readers.
    if (!waiters_.looks_empty()) [[unlikely]] {
      if (!internal::mutant::dropped()) admit_waiters(woken);
    }
  }

  void add_stripes() {
    auto table = internal::ReaderStripes::allocate();
    const std::lock_guard guard(lock_);
    if (!stripes_.has_table()) stripes_.swap_table(table);
  }

  // A static mutex keeps them, since a reader may be on its way to one during exit().
  [[gnu::noinline]] void remove_stripes() {
    std::unique_ptr<internal::ReaderStripes::Table> table;
    if (!internal::is_static_variable(this)) stripes_.swap_table(table);
  }

  // The rest need the lock.

  [[gnu::noinline]] void close_stripes() {
    const internal::ReaderStripes::Totals totals = stripes_.close_all();
    holders_.mut() += totals.readers;
    bias_.count_reads(totals.entries);
  }

  bool admit(Role role) {
    if (role == kWriter ? holders_.get() != 0 : holders_.get() < 0) return false;
    holders_.mut() += role;
    return true;
  }

  bool admit_newcomer(Role role) {
    if (role == kWriter) {
      close_stripes();
      bias_.count_write();
    }
    if (!waiters_.looks_empty()) return false;
    const bool may_open = role == kReader && holders_.get() != kWriter && bias_.is_on();
    return (may_open && stripes_.open_and_enter()) || admit(role);
  }

  Request& first_waiter() const { return *static_cast<Request*>(waiters_.front()); }

  [[gnu::noinline]] void admit_waiters(internal::WakeList& woken) {
    while (!waiters_.looks_empty() && admit(first_waiter().role)) {
      if (Request& first = first_waiter(); first.spinning.get()) {
        waiters_.withdraw(first);
        // Release, with the acquire in spin(): publishes the critical sections so far.
        first.admitted.store(true, release);
      } else {
        waiters_.claim_one(woken);
        convoy_.handed_off();
      }
      if (internal::mutant::stops_after_first()) break;
    }
  }

  [[gnu::noinline]] void enter_slowly(Role role, internal::LockHold& guard, const char* what) {
    if (role == kReader && holders_.get() > 0) count_meeting_of_readers(guard);
    if (admit_newcomer(role) || (convoy_.yield_to_receiver(guard) && admit_newcomer(role))) return;

    // Behind a waiter that has parked, the wait would outlast a spin.
    const bool spins = bias_.is_on() && (waiters_.looks_empty() || first_waiter().spinning.get());
    Request request{{}, role, spins};
    internal::Wait wait(internal::Wait::Claimants::kOneQueue);
    waiters_.push(request, wait);
    if (spins && spin(request, guard)) return;
    guard.unlock();
    wait.park({what, this});
    // Readers are woken together, and a writer that queued behind those yet to run would keep a
    // convoy going. So their hand-off lasts until the last of them has left.
    if (role == kWriter) convoy_.received();
  }

  // If that turns the bias on, it may let the lock go to allocate: operator new may be the user's.
  void count_meeting_of_readers(internal::LockHold& guard) {
    const bool was_on = bias_.is_on();
    bias_.count_reads(1);
    if (was_on || !bias_.is_on() || stripes_.has_table()) return;
    guard.unlock();
    add_stripes();
    guard.lock();
  }

  // Lets the lock go meanwhile. Returns whether it was admitted; if not, it has the lock again.
  static bool spin(Request& request, internal::LockHold& guard) {
    guard.unlock();
    for (int i = 0; i < kSpins; ++i) {
      spin_hint();
      // Acquire, with the release in admit_waiters().
      if (request.admitted.load(acquire)) return true;
    }
    guard.lock();
    request.spinning.set(false);
    return request.admitted.load(relaxed);
  }

  internal::Lock lock_;
  internal::ConvoyBreaker convoy_;
  internal::ReadBias bias_;
  Shared<std::int64_t> holders_ = 0;  // The readers that no stripe counts, or kWriter.
  internal::ReaderStripes stripes_;
  internal::WaitQueue waiters_;
};

}  // namespace weft

#endif  // WEFT_SYNC_SHARED_MUTEX_H_
