#include "weft/bench/queues/design.h"

#ifdef WEFT_PEER_BOOST_LOCKFREE
#include <boost/lockfree/queue.hpp>
#include <optional>
#endif

namespace weft::bench {
namespace {

#ifdef WEFT_PEER_BOOST_LOCKFREE

struct BoostLockfree {
  void push(Item item) { queue.push(item); }
  std::optional<Item> pop() {
    Item item = nullptr;
    return queue.pop(item) ? std::optional(item) : std::nullopt;
  }
  bool empty() const { return queue.empty(); }

  boost::lockfree::queue<Item> queue{8192};  // Nodes enough that no measure waits for malloc.
};

const Registration<BoostLockfree> registration(
    "boost_lockfree", "no batches; keeps its nodes for ever; a 16-bit tag guards against ABA");

#else

const Absent<> absent("boost_lockfree", "libboost-dev");

#endif

}  // namespace
}  // namespace weft::bench
