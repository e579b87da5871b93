// Equal slots, carved from mappings of their own. It serves stacks and goroutines.
//
// It never calls malloc, which the scheduler may not do, and keeps its books in each slab's first
// page, so a free slot is never touched and its memory can go back to the kernel.
//
// Any thread may take and give. One thread at a time may trim or walk, since only a trim unmaps.

#ifndef WEFT_RUNTIME_GOROUTINE_SLAB_POOL_H_
#define WEFT_RUNTIME_GOROUTINE_SLAB_POOL_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/base/intrusive_list.h"
#include "weft/base/lock.h"

namespace weft::internal {

std::size_t page_size();

// Gives the whole pages in `range` back to the kernel. They read as zero afterwards.
void discard_pages(std::span<std::byte> range);

// Whether discard_pages() would free anything, for a range that starts on a page.
bool has_resident_pages(std::span<std::byte> range);

// Maps a range that starts on a page anew, so that a sanitizer too forgets its past. False if the
// kernel refuses.
bool replace_pages(std::span<std::byte> range);

// One word: an address, and its place in its slab.
class SlabSlot {
 public:
  SlabSlot() = default;
  SlabSlot(std::byte* address, std::size_t index)
      : bits_(reinterpret_cast<std::uintptr_t>(address) | (index << kAddressBits)) {}

  std::byte* address() const {
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    return reinterpret_cast<std::byte*>(bits_ & ((std::uintptr_t{1} << kAddressBits) - 1));
  }
  std::size_t index() const { return bits_ >> kAddressBits; }

 private:
  static constexpr int kAddressBits = 48;  // mmap goes no higher unless it is asked to.
  std::uintptr_t bits_ = 0;
};

class SlabPool {
 public:
  static constexpr std::size_t kMostSlots = 512;

  struct Shape {
    std::size_t slot_size;
    std::size_t slots;  // In a slab.
    // Readies a new slab's slots, and returns a note that `retire` gets when the slab goes.
    std::size_t (*prepare)(std::span<std::byte> memory, std::size_t slot_size);
    void (*retire)(std::size_t note);
    bool discard_idle_slots;  // Whether a free slot's contents may be lost.
  };

  explicit SlabPool(Shape shape) : shape_(shape) {}
  ~SlabPool();
  SlabPool(const SlabPool&) = delete;
  SlabPool& operator=(const SlabPool&) = delete;

  std::size_t slot_size() const { return shape_.slot_size; }

  // Fills the front of `out` and returns how many: none only if the kernel refuses a mapping.
  std::size_t take(std::span<SlabSlot> out);
  void give(std::span<const SlabSlot> slots);

  // Gives back the memory of slots that have been free since the last call.
  void trim();

  // Calls `visit(std::span<std::byte>)` with each slab's slots, free or not, outside the lock.
  template <typename Visit>
  void for_each_slab(Visit visit) {
    for (Slab* slab = after(nullptr); slab != nullptr; slab = after(slab)) visit(memory(*slab));
  }

 private:
  friend struct DebuggerMap;

  using Bits = std::array<std::uint64_t, kMostSlots / 64>;

  struct StockNode;
  struct Slab;

  Slab* map_slab() const;
  void unmap(Slab& slab) const;
  Slab* after(const Slab* slab);
  std::span<std::byte> memory(Slab& slab) const;
  std::size_t take_from(Slab& slab, std::span<SlabSlot> out);
  void add_free(Slab& slab, std::size_t count, bool warm);
  void trim(Slab& slab);

  const Shape shape_;
  Lock lock_;
  IntrusiveList<Slab> slabs_;
  IntrusiveList<StockNode> in_stock_;  // The slabs with a free slot, the most recently used first.
};

// A few free slots that one P keeps, so that most takes and gives need no lock.
template <std::size_t Capacity>
class SlotCache {
 public:
  // Returns a slot with a null address if the kernel refuses memory.
  SlabSlot take(SlabPool& pool) {
    if (size_ == 0) [[unlikely]] {
      size_ = pool.take(std::span(slots_).first(Capacity / 2));
      if (size_ == 0) return {};
    }
    return slots_[--size_];
  }

  void give(SlabPool& pool, SlabSlot slot) {
    if (size_ == Capacity) [[unlikely]] {
      pool.give(std::span(slots_).subspan(Capacity / 2));
      size_ = Capacity / 2;
    }
    slots_[size_++] = slot;
  }

  // The slot that the next take() will return, if it is here; for prefetching.
  std::byte* peek() const { return size_ != 0 ? slots_[size_ - 1].address() : nullptr; }

  std::span<const SlabSlot> slots() const { return std::span(slots_).first(size_); }
  void clear() { size_ = 0; }

 private:
  std::size_t size_ = 0;
  std::array<SlabSlot, Capacity> slots_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_SLAB_POOL_H_
