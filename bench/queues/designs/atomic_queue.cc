#include "weft/bench/queues/design.h"

#ifdef WEFT_PEER_ATOMIC_QUEUE
#include <atomic_queue/atomic_queue.h>

#include <optional>
#endif

namespace weft::bench {
namespace {

#ifdef WEFT_PEER_ATOMIC_QUEUE

struct AtomicQueue {
  explicit AtomicQueue(Overflow& excess) : overflow(excess) {}
  void push(Item item) {
    if (!queue.try_push(item)) overflow.push_batch(std::span<const Item>(&item, 1));
  }
  std::optional<Item> pop() {
    Item item = nullptr;
    return queue.try_pop(item) ? std::optional(item) : std::nullopt;
  }
  bool empty() const { return queue.was_empty(); }

  atomic_queue::AtomicQueue<Item, 8192> queue;
  Overflow& overflow;
};

const Registration<AtomicQueue> registration(
    "atomic_queue",
    "bounded; a null pointer is not an item; a call spins while an earlier one is descheduled");

#else

const Absent<> absent("atomic_queue", "libatomic-queue-dev");

#endif

}  // namespace
}  // namespace weft::bench
