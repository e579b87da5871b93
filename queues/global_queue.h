// An unbounded FIFO for any number of producers and consumers: a growing ring under a short lock.
//
// Any thread may make any call. size() and empty() are wait-free, as is a pop that finds nothing.
// The rest take the lock, for one locked instruction however large the batch. Where a descheduled
// thread must never hold up the others, use LockFreeQueue.
//
//   - Each item is returned once, and its push happens before the call that returns it.
//   - A batch stays together and in order.
//   - If growing throws, the queue is unchanged.
//   - A ring that a burst has made large is freed when it drains.

#ifndef WEFT_QUEUES_GLOBAL_QUEUE_H_
#define WEFT_QUEUES_GLOBAL_QUEUE_H_

#include <algorithm>
#include <bit>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "weft/base/asymmetric_fence.h"
#include "weft/base/atomic.h"
#include "weft/base/lock.h"
#include "weft/queues/slot.h"

namespace weft {

template <typename T>
class alignas(internal::kCacheLine) GlobalQueue {
  static_assert(internal::require_queue_item<T>());

 public:
  // The first one in a process registers it for membarrier(2), which lets the lock be released by
  // a plain store. That takes some milliseconds if other threads are already running.
  GlobalQueue() { internal::enable_light_fences(); }

  void push(T item) { push_batch(std::span<const T>(&item, 1)); }

  void push_batch(std::span<const T> items) {
    const std::lock_guard guard(lock_);
    Ring& ring = ring_.mut();
    std::size_t count = size();
    if (ring.capacity - count < items.size()) [[unlikely]] {
      grow(ring, count, count + items.size());
    }
    for (const T& item : items) ring.at(count++) = internal::to_bits(item);
    size_.store(count, relaxed);
  }

  std::optional<T> pop() {
    Bits oldest = 0;
    if (take(1, [&](std::size_t /*index*/, Bits bits) { oldest = bits; }) == 0) return std::nullopt;
    return internal::from_bits<T>(oldest);
  }

  // Fills the front of `out` with the oldest items, as many as there are, and returns how many.
  std::size_t pop_batch(std::span<T> out) {
    return take(out.size(),
                [&](std::size_t i, Bits bits) { out[i] = internal::from_bits<T>(bits); });
  }

  // After a seq_cst fence these see every push that came before an earlier such fence.
  std::size_t size() const { return size_.load(relaxed); }
  bool empty() const { return size() == 0; }

 private:
  using Bits = internal::ItemBits<T>;
  using Storage = Bits[];  // NOLINT(modernize-avoid-c-arrays): a vector would zero it.

  static constexpr std::size_t kSmallestRing = internal::kModelBuild ? 2 : 256;
  static constexpr std::size_t kLargestIdleRing = internal::kModelBuild ? 2 : 1 << 16;

  struct Ring {
    Bits& at(std::size_t place) { return items[(head + place) & (capacity - 1)]; }

    std::unique_ptr<Storage> items;
    std::size_t capacity = 0;  // Zero or a power of two.
    internal::Index head = internal::kFirstIndex;
  };

  [[gnu::noinline]] static void grow(Ring& ring, std::size_t count, std::size_t needed) {
    const std::size_t capacity = std::bit_ceil(std::max(needed, kSmallestRing));
    Ring bigger{std::make_unique_for_overwrite<Storage>(capacity), capacity};
    for (std::size_t i = 0; i < count; ++i) bigger.at(i) = ring.at(i);
    ring = std::move(bigger);
  }

  template <typename Receiver>
  std::size_t take(std::size_t limit, Receiver receive) {
    if (empty()) return 0;
    Ring drained;  // Freed after the unlock.
    const std::lock_guard guard(lock_);
    Ring& ring = ring_.mut();
    const std::size_t before = size();
    const std::size_t count = std::min(limit, before);
    for (std::size_t i = 0; i < count; ++i) receive(i, ring.at(i));
    ring.head += count;
    size_.store(before - count, relaxed);
    if (ring.capacity > kLargestIdleRing && count == before) [[unlikely]] {
      std::swap(ring, drained);
    }
    return count;
  }

  internal::Lock lock_;
  Atomic<std::size_t> size_ = 0;  // Written under the lock.
  Shared<Ring> ring_;
};

}  // namespace weft

#endif  // WEFT_QUEUES_GLOBAL_QUEUE_H_
