// A worker's own queue: a bounded FIFO ring, and one "runnext" place that jumps it.
//
// The design is that of Go's per-P run queue. One thread at a time, the owner, pushes and pops;
// any other thread may steal. Ownership may pass between threads that synchronise. The queue never
// allocates: a full ring moves its older half to an overflow queue.
//
// Every call is lock-free, the overflow's push_batch() aside. push() has no locked instruction,
// nor has push_next() while runnext is empty; a pop or a steal has one.
//
//   - Each item is returned once, and its push happens before the call that returns it.
//   - The ring holds the items at [head_, tail_), at most Capacity of them.
//   - Only the owner writes a slot or tail_. An item belongs to whoever moves head_ past it.
//   - A thief reads first and claims afterwards, so the owner may reuse a slot as soon as it is
//     claimed. What a thief read for a claim that failed is dropped.

#ifndef WEFT_QUEUES_RUN_QUEUE_H_
#define WEFT_QUEUES_RUN_QUEUE_H_

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <optional>

#include "weft/base/atomic.h"
#include "weft/queues/overflow.h"  // IWYU pragma: export
#include "weft/queues/slot.h"

namespace weft {

template <typename T, std::size_t Capacity = 256>
class RunQueue {
  static_assert(internal::require_queue_item<T>());
  // Half of a full ring passes through the owner's stack, hence the upper limit.
  static_assert(std::has_single_bit(Capacity) && Capacity >= 2 && Capacity <= 65536,
                "a RunQueue's Capacity is a power of two from 2 to 65536");

 public:
  // Owner only. Appends to the ring. If that is full, its older half and then `item` go to
  // `overflow`, in one call.
  template <internal::OverflowFor<T> Overflow>
  void push(T item, Overflow& overflow) {
    const Index tail = tail_.load(relaxed);
    // Acquire, with the release in steal_into(): a thief's reads of the slot end before its reuse.
    while (tail - head_.load(acquire) == Capacity) [[unlikely]] {
      if (try_spill(tail - Capacity, item, overflow)) return;
    }
    slot(tail).set(item);
    // Release, with the acquire in steal_into(): publishes the item.
    tail_.store(tail + 1, release);
  }

  // Owner only. Makes `item` the next to be popped, and push()es the one that was.
  template <internal::OverflowFor<T> Overflow>
  void push_next(T item, Overflow& overflow) {
    Index state = next_state_.load(relaxed);
    if (phase(state) == kFull &&
        next_state_.compare_exchange_strong(state, turn(state) + kMoving, relaxed, relaxed)) {
      push(next_.get(), overflow);
      state = next_turn(state);
    } else {
      // Acquire, with the release in steal_next(): a thief's read of next_ ends before its reuse.
      state = next_state_.load(acquire);
    }
    next_.set(item);
    // Release, with the acquire in steal_next(): publishes the item.
    next_state_.store(state + kFull, release);
  }

  // Owner only. Takes runnext, or else the ring's oldest item.
  std::optional<T> pop() {
    if (const std::optional<T> next = pop_next()) return *next;
    return pop_ring();
  }

  // Owner only. Takes runnext.
  std::optional<T> pop_next() {
    Index state = next_state_.load(relaxed);
    if (phase(state) != kFull) return std::nullopt;
    // Release, with the acquire in empty(): who sees runnext empty sees the earlier pushes.
    if (!next_state_.compare_exchange_strong(state, next_turn(state), release, relaxed)) {
      return std::nullopt;
    }
    return next_.get();
  }

  // Owner only. Takes the ring's oldest item.
  std::optional<T> pop_ring() {
    const Index tail = tail_.load(relaxed);
    Index head = head_.load(relaxed);
    while (head != tail) {
      // Release, with the acquires of head_: who sees this head sees a tail at least as new.
      if (head_.compare_exchange_weak(head, head + 1, release, relaxed)) return slot(head).get();
    }
    return std::nullopt;
  }

  // For the owner of `mine`. Takes the older half of this ring, rounded up, or as much of that as
  // fits. Returns the oldest, and appends the others to `mine`. Leaves runnext alone.
  std::optional<T> steal_into(RunQueue& mine) {
    const Index my_tail = mine.tail_.load(relaxed);
    while (true) {
      // Acquire, with the releases of head_: the tail read next is no older than this head.
      Index head = head_.load(acquire);
      // Acquire, with the releases of tail_: sees the items.
      const Index available = tail_.load(acquire) - head;
      if (available == 0) return std::nullopt;

      // Acquire, as in push().
      const Index room = Capacity - (my_tail - mine.head_.load(acquire));
      const Index count = std::min(available - available / 2, room + 1);
      const T oldest = slot(head).get();
      for (Index i = 1; i < count; ++i) mine.slot(my_tail + i - 1).copy_from(slot(head + i));

      // Release, with the acquire in push(): our reads of the slots end before their reuse.
      if (head_.compare_exchange_weak(head, head + count, release, relaxed)) {
        // Release, as in push().
        if (count > 1) mine.tail_.store(my_tail + count - 1, release);
        return oldest;
      }
    }
  }

  // Any thread. Takes runnext. It finds nothing while push_next() is between two items.
  std::optional<T> steal_next() {
    while (true) {
      // Acquire, with the release in push_next(): sees the item.
      Index state = next_state_.load(acquire);
      if (phase(state) != kFull) return std::nullopt;
      const T item = next_.get();
      // Release, with the acquire in push_next(): our read of next_ ends before its reuse.
      if (next_state_.compare_exchange_weak(state, next_turn(state), release, relaxed)) return item;
    }
  }

  // Any thread. Whether runnext is taken.
  bool has_next() const { return phase(next_state_.load(relaxed)) != kEmpty; }

  // Any thread. True only if runnext and the ring were empty together at some moment of the call.
  // After a seq_cst fence it sees every push that came before an earlier such fence.
  bool empty() const {
    // Acquire, with the releases of next_state_: sees an item that went from there to the ring.
    const Index state = next_state_.load(acquire);
    return phase(state) == kEmpty && ring_size() == 0 && next_state_.load(relaxed) == state;
  }

  // Any thread. Counts runnext. Exact only while no other call is running.
  std::size_t size() const { return ring_size() + (has_next() ? 1 : 0); }

  // The size of the ring, without runnext.
  static constexpr std::size_t capacity() { return Capacity; }

 private:
  using Index = internal::Index;
  using Slot = internal::Slot<T>;

  // next_state_ is a turn, which counts the items that have left runnext, plus a phase. A thief
  // changes only a state that is kFull, so the owner leaves the other two with a plain store.
  static constexpr Index kEmpty = 0;
  static constexpr Index kFull = 1;
  static constexpr Index kMoving = 2;  // The item is the owner's, on its way to the ring.
  static constexpr Index kTurn = 4;

  static Index phase(Index state) { return state % kTurn; }
  static Index turn(Index state) { return state - phase(state); }
  static Index next_turn(Index state) { return turn(state) + kTurn; }

  Slot& slot(Index index) { return slots_[index % Capacity]; }

  std::size_t ring_size() const {
    // Acquire, with the releases of head_: the tail read next is no older than this head.
    const Index head = head_.load(acquire);
    return std::min<Index>(tail_.load(relaxed) - head, Capacity);
  }

  // Fails if a thief has made room since the ring was full at `head`.
  template <typename Overflow>
  [[gnu::noinline]] bool try_spill(Index head, T item, Overflow& overflow) {
    constexpr std::size_t kHalf = Capacity / 2;
    // Release, as in pop_ring().
    if (!head_.compare_exchange_strong(head, head + kHalf, release, relaxed)) return false;

    internal::Spill<T, kHalf + 1> spill;
    for (std::size_t i = 0; i < kHalf; ++i) spill.add(slot(head + i).get());
    spill.add(item);
    spill.send_to(overflow);
    return true;
  }

  // The owner and the thieves each need all four, so they share a line: one miss for a look.
  alignas(internal::kCacheLine) Atomic<Index> head_ = internal::kFirstIndex;  // Anyone advances it.
  Atomic<Index> tail_ = internal::kFirstIndex;
  Atomic<Index> next_state_ = Index{0} - kTurn;
  Slot next_;
  alignas(internal::kCacheLine) std::array<Slot, Capacity> slots_;
};

}  // namespace weft

#endif  // WEFT_QUEUES_RUN_QUEUE_H_
