// A bounded work-stealing stack whose owner synchronises once for a block, not once for an item.
//
// The design follows the LIFO queue of BWoS (Wang et al., "BWoS: Formally Verified Block-based
// Work Stealing for Parallel Processing", OSDI 2023). The items lie in a ring of blocks. The owner
// pushes and pops in one block, which is private. When that fills, it grants the block to the
// thieves and moves to the next; when it empties, it takes over what is left of the one before.
// Thieves start at the oldest block, so they seldom touch a cache line that the owner is using.
//
// The price: thieves cannot reach the private block. An owner that may stay away for long calls
// share() first.
//
// One thread at a time, the owner, pushes and pops; any thread may steal. The owner's calls are
// wait-free, the overflow's push_batch() aside, and steal() is lock-free. It never allocates.
//
//   - Each item is returned once, and its push happens before the call that returns it.
//   - A block's grant is one word: the range of slots that thieves may take, and a serial number.
//     An item belongs to whoever removes it from that range.
//   - Unlike the paper's, a thief reads first and claims afterwards, so the owner never waits for
//     one to finish. The serial number, of 42 bits or more, fails a claim on an earlier grant.

#ifndef WEFT_QUEUES_BLOCK_QUEUE_H_
#define WEFT_QUEUES_BLOCK_QUEUE_H_

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <optional>

#include "weft/base/atomic.h"
#include "weft/queues/overflow.h"  // IWYU pragma: export
#include "weft/queues/slot.h"

namespace weft {

template <typename T, std::size_t Blocks = 8, std::size_t BlockSize = 128>
class BlockQueue {
  static_assert(internal::require_queue_item<T>());
  static_assert(std::has_single_bit(Blocks) && Blocks >= 2,
                "a BlockQueue's Blocks is a power of two, at least 2");
  static_assert(BlockSize >= 1 && BlockSize <= 1024, "a BlockQueue's BlockSize is from 1 to 1024");

 public:
  BlockQueue() { enter(0, Grant{}); }

  // Owner only. If every block is in use, the oldest one's items go to `overflow`, in one call.
  template <internal::OverflowFor<T> Overflow>
  void push(T item, Overflow& overflow) {
    if (top_ == ceiling_) [[unlikely]] {
      make_room(overflow);
    }
    (top_++)->set(item);
  }

  // Owner only. Takes the newest item.
  std::optional<T> pop() {
    if (top_ == floor_) [[unlikely]] {
      if (!retreat()) return std::nullopt;
    }
    return (--top_)->get();
  }

  // Owner only. If the thieves have run out, grants them the private block, however few its items.
  // Returns whether it did.
  bool share() {
    if (top_ == floor_) return false;
    if (granted_ > 0 &&
        !(block(current_ - 1).peek().empty() && block(current_ + 1).peek().empty())) {
      return false;
    }
    block(current_ + 1).take_over();
    advance();
    return true;
  }

  // Any thread. Takes the oldest item of a granted block: as a rule, of the oldest such block.
  std::optional<T> steal() {
    const std::size_t oldest = oldest_.load(relaxed);
    for (std::size_t i = 0; i < Blocks; ++i) {
      if (const std::optional<T> item = block(oldest + i).steal()) return *item;
    }
    return std::nullopt;
  }

  // Any thread. Whether a granted block has items: a worker's last look before it parks. After a
  // seq_cst fence it sees every grant that came before an earlier such fence.
  bool can_steal() const {
    for (const Block& each : blocks_) {
      if (!each.peek().empty()) return true;
    }
    return false;
  }

 private:
  using Slot = internal::Slot<T>;

  // From the low bits up: begin, end, serial number.
  struct Grant {
    static constexpr std::uint64_t kField = std::bit_ceil(BlockSize + 1);
    static constexpr std::uint64_t kSerial = kField * kField;

    std::size_t begin() const { return word % kField; }
    std::size_t end() const { return word / kField % kField; }
    bool empty() const { return begin() == end(); }

    std::uint64_t word = 0;
  };

  class Block {
   public:
    Slot* slots() { return slots_.data(); }
    Grant peek() const { return {grant_.load(relaxed)}; }

    void grant(std::size_t begin, std::size_t end) {
      const std::uint64_t serial = (peek().word | (Grant::kSerial - 1)) + 1;
      // Release, with the acquire in steal(): publishes the items.
      grant_.store(serial + end * Grant::kField + begin, release);
    }

    // Ends the grant, and returns what the thieves left. The slots may then be reused.
    Grant take_over() {
      // Acquire, with the release in steal(): a thief's read of a slot ends before its reuse.
      const Grant seen{grant_.load(acquire)};
      if (seen.empty()) return Grant{};
      // Acquire, as above.
      return {grant_.exchange(seen.word & ~(Grant::kSerial - 1), acquire)};
    }

    std::optional<T> steal() {
      while (true) {
        // Acquire, with the release in grant(): sees the items.
        Grant seen{grant_.load(acquire)};
        if (seen.empty()) return std::nullopt;
        const T item = slots_[seen.begin()].get();
        // Release, with the acquires in take_over().
        if (grant_.compare_exchange_weak(seen.word, seen.word + 1, release, relaxed)) return item;
      }
    }

   private:
    // The serial number starts just short of wrapping, as indices do.
    alignas(internal::kCacheLine) Atomic<std::uint64_t> grant_ = std::uint64_t{0} - Grant::kSerial;
    alignas(internal::kCacheLine) std::array<Slot, BlockSize> slots_;
  };

  Block& block(std::size_t index) { return blocks_[index % Blocks]; }

  // Makes a block the private one, holding the items of `kept`.
  void enter(std::size_t index, Grant kept) {
    current_ = index;
    Slot* const slots = block(index).slots();
    floor_ = slots + kept.begin();
    top_ = slots + kept.end();
    ceiling_ = slots + BlockSize;
  }

  template <typename Overflow>
  [[gnu::noinline]] void make_room(Overflow& overflow) {
    Block& next = block(current_ + 1);
    const Grant left = next.take_over();
    internal::Spill<T, BlockSize> spill;
    for (std::size_t i = left.begin(); i != left.end(); ++i) spill.add(next.slots()[i].get());
    advance();
    if (!left.empty()) spill.send_to(overflow);
  }

  // Grants the private block and enters the next, which the caller has taken over.
  void advance() {
    Block& full = block(current_);
    full.grant(static_cast<std::size_t>(floor_ - full.slots()),
               static_cast<std::size_t>(top_ - full.slots()));
    enter(current_ + 1, Grant{});
    if (granted_ < Blocks - 1) {
      ++granted_;
    } else {
      oldest_.store(current_ + 1, relaxed);
    }
  }

  // Goes back to the newest block that still has items, if any has.
  [[gnu::noinline]] bool retreat() {
    while (top_ == floor_ && granted_ > 0) {
      --granted_;
      enter(current_ - 1, block(current_ - 1).take_over());
    }
    if (top_ != floor_) return true;
    enter(current_, Grant{});
    return false;
  }

  // The owner's alone. The private items are at [floor_, top_).
  alignas(internal::kCacheLine) Slot* top_ = nullptr;
  Slot* floor_ = nullptr;
  Slot* ceiling_ = nullptr;
  std::size_t current_ = 0;
  std::size_t granted_ = 0;  // How many blocks before the current one may hold items.

  // Where thieves start to look. The owner writes it when it reuses the oldest block.
  alignas(internal::kCacheLine) Atomic<std::size_t> oldest_ = 0;
  std::array<Block, Blocks> blocks_;
};

}  // namespace weft

#endif  // WEFT_QUEUES_BLOCK_QUEUE_H_
