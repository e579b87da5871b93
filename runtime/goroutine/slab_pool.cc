#include "weft/runtime/goroutine/slab_pool.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <mutex>
#include <new>
#include <utility>

#include "weft/base/errno_keeper.h"

namespace weft::internal {
namespace {

constexpr std::size_t kWordBits = 64;

std::uint64_t bit(std::size_t index) { return std::uint64_t{1} << (index % kWordBits); }

// At `address`, in place of what is there, or anywhere if that is null. Null on failure.
void* map_pages(void* address, std::size_t size) {
  const int place = address != nullptr ? MAP_FIXED : 0;
  void* base = mmap(address, size, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_STACK | place, -1, 0);
  if (base == MAP_FAILED) return nullptr;
  madvise(base, size, MADV_NOHUGEPAGE);  // One touched page must not cost two megabytes.
  return base;
}

}  // namespace

std::size_t page_size() { return static_cast<std::size_t>(getpagesize()); }

void discard_pages(std::span<std::byte> range) {
  const std::size_t page = page_size();
  const std::size_t skip = -reinterpret_cast<std::uintptr_t>(range.data()) % page;
  if (range.size() < skip + page) return;
  madvise(range.data() + skip, (range.size() - skip) / page * page, MADV_DONTNEED);
}

bool has_resident_pages(std::span<std::byte> range) {
  const std::size_t page = page_size();
  std::array<unsigned char, 4096> resident;  // NOLINT(*-member-init): the kernel fills it.
  for (std::size_t left = range.size() / page; left != 0;) {
    const std::size_t count = std::min(left, resident.size());
    left -= count;
    if (mincore(&range[left * page], count * page, resident.data()) != 0) return true;
    const auto is_set = [](unsigned char flags) { return (flags & 1) != 0; };
    if (std::ranges::any_of(std::span(resident).first(count), is_set)) return true;
  }
  return false;
}

WEFT_OPAQUE bool replace_pages(std::span<std::byte> range) {
  const ErrnoKeeper keeper;
  return map_pages(range.data(), range.size()) != nullptr;
}

struct SlabPool::StockNode : ListNode<StockNode> {};

// All but `note` is guarded by the pool's lock.
struct SlabPool::Slab : ListNode<Slab>, StockNode {
  std::size_t note = 0;
  std::size_t free_count = 0;
  bool untouched = false;  // Nothing was taken or given since the last trim.
  Bits free{};
  Bits warm{};  // Free, and may have pages in memory.
  Bits aged{};  // Warm since the last trim.
};

SlabPool::~SlabPool() {
  while (Slab* slab = slabs_.pop_front()) unmap(*slab);
}

std::span<std::byte> SlabPool::memory(Slab& slab) const {
  return {reinterpret_cast<std::byte*>(&slab) + page_size(), shape_.slots * shape_.slot_size};
}

WEFT_OPAQUE SlabPool::Slab* SlabPool::map_slab() const {
  const ErrnoKeeper keeper;
  void* base = map_pages(nullptr, page_size() + shape_.slots * shape_.slot_size);
  if (base == nullptr) return nullptr;
  auto* slab = new (base) Slab;
  slab->note = shape_.prepare(memory(*slab), shape_.slot_size);
  for (std::size_t i = 0; i < shape_.slots; ++i) slab->free[i / kWordBits] |= bit(i);
  return slab;
}

void SlabPool::unmap(Slab& slab) const {
  if (shape_.retire != nullptr) shape_.retire(slab.note);
  munmap(&slab, page_size() + memory(slab).size());
}

SlabPool::Slab* SlabPool::after(const Slab* slab) {
  const std::lock_guard guard(lock_);
  return slab == nullptr ? slabs_.front() : IntrusiveList<Slab>::next(*slab);
}

std::size_t SlabPool::take(std::span<SlabSlot> out) {
  std::unique_lock guard(lock_);
  if (in_stock_.empty()) {
    guard.unlock();
    Slab* slab = map_slab();
    if (slab == nullptr) return 0;
    guard.lock();
    slabs_.push_back(*slab);
    add_free(*slab, shape_.slots, /*warm=*/false);
  }
  std::size_t count = 0;
  while (count < out.size() && !in_stock_.empty()) {
    count += take_from(static_cast<Slab&>(*in_stock_.front()), out.subspan(count));
  }
  return count;
}

std::size_t SlabPool::take_from(Slab& slab, std::span<SlabSlot> out) {
  std::byte* const first = memory(slab).data();
  std::size_t count = 0;
  for (const Bits* choice : {&slab.warm, &slab.free}) {
    for (std::size_t word = 0; word < choice->size(); ++word) {
      while ((*choice)[word] != 0 && count < out.size()) {
        const std::size_t index =
            word * kWordBits + static_cast<std::size_t>(std::countr_zero((*choice)[word]));
        for (Bits* bits : {&slab.free, &slab.warm, &slab.aged}) (*bits)[word] &= ~bit(index);
        out[count++] = SlabSlot(first + index * shape_.slot_size, index);
      }
    }
  }
  slab.untouched = false;
  slab.free_count -= count;
  if (slab.free_count == 0) in_stock_.remove(slab);
  return count;
}

void SlabPool::give(std::span<const SlabSlot> slots) {
  const std::size_t page = page_size();
  const std::lock_guard guard(lock_);
  for (const SlabSlot slot : slots) {
    const std::size_t index = slot.index();
    auto& slab = *reinterpret_cast<Slab*>(slot.address() - index * shape_.slot_size - page);
    slab.free[index / kWordBits] |= bit(index);
    slab.warm[index / kWordBits] |= bit(index);
    slab.untouched = false;
    add_free(slab, 1, /*warm=*/true);
  }
}

void SlabPool::add_free(Slab& slab, std::size_t count, bool warm) {
  const bool listed = std::exchange(slab.free_count, slab.free_count + count) != 0;
  if (listed && (!warm || in_stock_.front() == &slab)) return;
  if (listed) in_stock_.remove(slab);
  if (warm) {
    in_stock_.push_front(slab);
  } else {
    in_stock_.push_back(slab);
  }
}

void SlabPool::trim() {
  for (Slab* slab = after(nullptr); slab != nullptr;) trim(*std::exchange(slab, after(slab)));
}

void SlabPool::trim(Slab& slab) {
  std::unique_lock guard(lock_);
  if (std::exchange(slab.untouched, true) && slab.free_count == shape_.slots) {
    slabs_.remove(slab);
    in_stock_.remove(slab);
    guard.unlock();
    unmap(slab);
    return;
  }
  if (!shape_.discard_idle_slots) return;

  // The stale slots are taken out while their pages go, so that the lock need not be held.
  const Bits stale = slab.aged;
  std::size_t count = 0;
  for (std::size_t word = 0; word < stale.size(); ++word) {
    slab.free[word] &= ~stale[word];
    slab.warm[word] &= ~stale[word];
    count += static_cast<std::size_t>(std::popcount(stale[word]));
  }
  slab.aged = slab.warm;
  if (count == 0) return;
  slab.free_count -= count;
  if (slab.free_count == 0) in_stock_.remove(slab);
  guard.unlock();

  for (std::size_t i = 0; i < shape_.slots; ++i) {
    if ((stale[i / kWordBits] & bit(i)) == 0) continue;
    discard_pages(memory(slab).subspan(i * shape_.slot_size, shape_.slot_size));
  }

  guard.lock();
  for (std::size_t word = 0; word < stale.size(); ++word) slab.free[word] |= stale[word];
  add_free(slab, count, /*warm=*/false);
}

}  // namespace weft::internal
