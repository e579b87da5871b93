// weft's own queues.

#include <chrono>
#include <optional>

#include "weft/bench/queues/design.h"
#include "weft/queues/block_queue.h"
#include "weft/queues/chase_lev_deque.h"
#include "weft/queues/global_queue.h"
#include "weft/queues/lock_free_queue.h"
#include "weft/queues/run_queue.h"

namespace weft::bench {
namespace {

struct Ring {
  explicit Ring(Overflow& excess) : overflow(excess) {}
  void push(Item item) { queue.push(item, overflow); }
  std::optional<Item> pop() { return queue.pop_ring(); }
  std::optional<Item> steal(Ring& mine) { return queue.steal_into(mine.queue); }
  bool empty() const { return queue.empty(); }

  RunQueue<Item> queue;
  Overflow& overflow;
};

// As the runtime uses it: every push goes through runnext, which a thief takes only after a wait.
struct RingWithRunnext : Ring {
  using Ring::Ring;
  void push(Item item) { queue.push_next(item, overflow); }
  std::optional<Item> pop() { return queue.pop(); }
  std::optional<Item> steal(RingWithRunnext& mine) {
    if (const std::optional<Item> item = Ring::steal(mine)) return item;
    if (!queue.has_next()) return std::nullopt;
    const TimePoint until = std::chrono::steady_clock::now() + std::chrono::microseconds(3);
    while (std::chrono::steady_clock::now() < until) spin_hint();
    return queue.steal_next();
  }
};

struct ChaseLev : ChaseLevDeque<Item> {
  ChaseLev() = default;
  std::optional<Item> steal(ChaseLev& /*mine*/) { return ChaseLevDeque::steal(); }
};

struct Blocks {
  explicit Blocks(Overflow& excess) : overflow(excess) {}
  void push(Item item) { queue.push(item, overflow); }
  std::optional<Item> pop() { return queue.pop(); }
  std::optional<Item> steal(Blocks& /*mine*/) { return queue.steal(); }
  bool share() { return queue.share(); }
  bool empty() const { return !queue.can_steal(); }

  BlockQueue<Item> queue;
  Overflow& overflow;
};

const Registration<Ring> ring("weft_ring");
const Registration<RingWithRunnext> ring_with_runnext("weft_ring_runnext");
const Registration<ChaseLev> chase_lev("weft_chase_lev");
const Registration<Blocks> blocks("weft_block", "thieves cannot reach the owner's current block");
const Registration<GlobalQueue<Item>> global("weft_global");
const Registration<LockFreeQueue<Item>> lock_free("weft_lock_free");

}  // namespace
}  // namespace weft::bench
