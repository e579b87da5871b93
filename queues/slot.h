// What the queues of this folder are made of: items, the slots that hold them, and indices.

#ifndef WEFT_QUEUES_SLOT_H_
#define WEFT_QUEUES_SLOT_H_

#include <bit>
#include <cstdint>
#include <cstring>
#include <type_traits>

#include "weft/base/atomic.h"

namespace weft::internal {

// Names the one compile error that a wrong item type gives, whichever queue it was put in.
template <typename T>
consteval bool require_queue_item() {
  static_assert(FitsAtomic<T>,
                "a weft queue holds a trivially copyable T of 1, 2, 4 or 8 bytes: "
                "queue a pointer or an index to anything else");
  return true;
}

// An item's bytes as an integer, which can be made before there is an item.
template <typename T>
using ItemBits = std::conditional_t<
    sizeof(T) == 1, std::uint8_t,
    std::conditional_t<sizeof(T) == 2, std::uint16_t,
                       std::conditional_t<sizeof(T) == 4, std::uint32_t, std::uint64_t>>>;

template <typename T>
ItemBits<T> to_bits(T item) {
  ItemBits<T> bits = 0;
  // Not bit_cast, whose result is undefined if T has padding.
  std::memcpy(&bits, static_cast<const void*>(&item), sizeof(bits));
  return bits;
}

template <typename T>
T from_bits(ItemBits<T> bits) {
  return std::bit_cast<T>(bits);
}

// A place for one item. It is atomic because a thief reads it before it knows that the item is
// its own, while the owner may be writing the next one. It orders nothing: the indices do that.
template <typename T>
class Slot {
 public:
  T get() const { return from_bits<T>(bits_.load(relaxed)); }
  void set(T item) { bits_.store(to_bits(item), relaxed); }
  // For a slot that may never have held an item.
  void copy_from(const Slot& other) {
    const ItemBits<T> bits = other.bits_.load(relaxed);
    bits_.store(bits, relaxed);
  }

 private:
  Atomic<ItemBits<T>> bits_;
};

// A position in the endless sequence of a queue's items. At one item a nanosecond a value recurs
// after 584 years, so a paused thread never mistakes a later index for the one that it read.
using Index = std::uint64_t;

// Indices start just short of wrapping, so that every test and every model crosses the wrap.
inline constexpr Index kFirstIndex = Index{0} - 2;

// How far `to` is past `from`; negative if it is behind.
constexpr std::int64_t distance(Index from, Index to) {
  return static_cast<std::int64_t>(to - from);
}

}  // namespace weft::internal

#endif  // WEFT_QUEUES_SLOT_H_
