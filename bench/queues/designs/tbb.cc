#include "weft/bench/queues/design.h"

#ifdef WEFT_PEER_TBB
#include <oneapi/tbb/concurrent_queue.h>

#include <optional>
#endif

namespace weft::bench {
namespace {

#ifdef WEFT_PEER_TBB

struct Tbb {
  void push(Item item) { queue.push(item); }
  std::optional<Item> pop() {
    Item item = nullptr;
    return queue.try_pop(item) ? std::optional(item) : std::nullopt;
  }
  bool empty() const { return queue.empty(); }

  tbb::concurrent_queue<Item> queue;
};

const Registration<Tbb> registration(
    "tbb", "no batches; a call spins while an earlier one is descheduled");

#else

const Absent<> absent("tbb", "libtbb-dev");

#endif

}  // namespace
}  // namespace weft::bench
