// IntrusiveQueue with GlobalQueue<int>'s calls, so that the two share their tests and models.

#ifndef WEFT_QUEUES_INTRUSIVE_QUEUE_TESTING_H_
#define WEFT_QUEUES_INTRUSIVE_QUEUE_TESTING_H_

#include <cstddef>
#include <optional>
#include <span>
#include <vector>

#include "weft/queues/intrusive_queue.h"

namespace weft::testing {

struct IntNode : internal::QueueNode {
  explicit IntNode(int number) : value(number) {}
  int value;
};

// Frees each node as soon as it is popped, so that a model or AddressSanitizer sees any later
// touch.
class IntrusiveInts {
 public:
  ~IntrusiveInts() {
    while (pop()) {
    }
  }
  void push(int item) { queue_.push(new IntNode(item)); }
  void push_batch(std::span<const int> items) {
    std::vector<IntNode*> nodes;
    for (const int item : items) nodes.push_back(new IntNode(item));
    queue_.push_batch(nodes);
  }
  std::optional<int> pop() {
    const std::optional<IntNode*> node = queue_.pop();
    return node ? std::optional(consume(*node)) : std::nullopt;
  }
  std::size_t pop_batch(std::span<int> out) {
    std::vector<IntNode*> nodes(out.size());
    const std::size_t count = queue_.pop_batch(nodes);
    for (std::size_t i = 0; i < count; ++i) out[i] = consume(nodes[i]);
    return count;
  }
  bool empty() const { return queue_.empty(); }

 private:
  static int consume(IntNode* node) {
    const int value = node->value;
    delete node;
    return value;
  }

  internal::IntrusiveQueue<IntNode> queue_;
};

}  // namespace weft::testing

#endif  // WEFT_QUEUES_INTRUSIVE_QUEUE_TESTING_H_
