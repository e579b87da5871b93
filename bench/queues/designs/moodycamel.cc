#include "weft/bench/queues/design.h"

#ifdef WEFT_PEER_MOODYCAMEL
#include <concurrentqueue/concurrentqueue.h>

#include <optional>
#endif

namespace weft::bench {
namespace {

#ifdef WEFT_PEER_MOODYCAMEL

struct Moodycamel {
  void push(Item item) { queue.enqueue(item); }
  std::optional<Item> pop() {
    Item item = nullptr;
    return queue.try_dequeue(item) ? std::optional(item) : std::nullopt;
  }
  bool empty() const { return queue.size_approx() == 0; }

  moodycamel::ConcurrentQueue<Item> queue;
};

const Registration<Moodycamel> registration(
    "moodycamel",
    "FIFO only for each producer; a pop may fail while there are items; run without its tokens");

#else

const Absent<> absent("moodycamel", "libconcurrentqueue-dev");

#endif

}  // namespace
}  // namespace weft::bench
