// The global queue in the form that never allocates: a FIFO linked through its items.
//
// Any thread may make any call. size() and empty() are wait-free, as is a pop that finds nothing;
// the rest hold a lock briefly. A signal handler may call it unless it interrupted such a call.
//
//   - A push happens before the pop that returns its node. The queue never touches that node
//     again, so it may be freed or pushed at once.
//   - A batch stays together and in order.
//   - A node is in at most one queue at a time.
//
// Queued nodes are usually cold, and walking a batch of them would hold the lock for a cache miss
// each. So a node may also point kStride nodes ahead. A pop finds the end of its batch by those
// long steps, and visits the nodes between them after it has unlocked.

#ifndef WEFT_QUEUES_INTRUSIVE_QUEUE_H_
#define WEFT_QUEUES_INTRUSIVE_QUEUE_H_

#include <algorithm>
#include <cstddef>
#include <mutex>
#include <optional>
#include <span>

#include "weft/base/atomic.h"
#include "weft/base/lock.h"

namespace weft::internal {

// The base of whatever an IntrusiveQueue holds.
class QueueNode {
 private:
  template <typename Node>
  friend class IntrusiveQueue;

  Shared<QueueNode*> next_ = nullptr;   // Meaningless in the last node.
  Shared<QueueNode*> ahead_ = nullptr;  // The node kStride places later, or null.
};

template <typename Node>
class alignas(kCacheLine) IntrusiveQueue {
 public:
  void push(Node* item) {
    QueueNode* node = item;
    node->ahead_.set(nullptr);
    const std::lock_guard guard(lock_);
    extend_run(node);
    append(node, node, 1);
  }

  void push_batch(std::span<Node* const> items) {
    if (items.empty()) return;
    for (std::size_t i = 0; i < items.size(); ++i) {
      QueueNode* node = items[i];
      node->next_.set(i + 1 < items.size() ? items[i + 1] : nullptr);
      node->ahead_.set(i + kStride < items.size() ? items[i + kStride] : nullptr);
    }
    const std::lock_guard guard(lock_);
    run_length_.set(0);
    append(items.front(), items.back(), items.size());
  }

  std::optional<Node*> pop() {
    const Chain chain = detach(1);
    if (chain.length == 0) return std::nullopt;
    return static_cast<Node*>(chain.first);
  }

  // Fills the front of `out` with the oldest nodes, as many as there are, and returns how many.
  std::size_t pop_batch(std::span<Node*> out) {
    const Chain chain = detach(out.size());
    QueueNode* node = chain.first;
    for (Node*& item : out.first(chain.length)) {
      __builtin_prefetch(node->ahead_.get());
      item = static_cast<Node*>(node);
      node = node->next_.get();
    }
    return chain.length;
  }

  // After a seq_cst fence these see every push that came before an earlier such fence.
  std::size_t size() const { return size_.load(relaxed); }
  bool empty() const { return size() == 0; }

 private:
  static constexpr std::size_t kStride = kModelBuild ? 2 : 8;

  struct Chain {
    QueueNode* first = nullptr;
    std::size_t length = 0;
  };

  // Gives a long step to every kStride-th of the nodes that are pushed one by one.
  void extend_run(QueueNode* node) {
    if (run_length_.get() == kStride) {
      const bool start_is_queued = size() >= kStride;
      if (start_is_queued) run_start_.get()->ahead_.set(node);
      run_length_.set(0);
    }
    if (run_length_.mut()++ == 0) run_start_.set(node);
  }

  void append(QueueNode* first, QueueNode* last, std::size_t count) {
    const std::size_t before = size();
    (before == 0 ? head_ : tail_.get()->next_).set(first);
    tail_.set(last);
    size_.store(before + count, relaxed);
  }

  Chain detach(std::size_t limit) {
    if (empty()) return {};
    const std::lock_guard guard(lock_);
    const std::size_t before = size();
    const Chain chain{head_.get(), std::min(limit, before)};
    if (chain.length < before) head_.set(advance(chain.first, chain.length));
    size_.store(before - chain.length, relaxed);
    return chain;
  }

  static QueueNode* advance(QueueNode* node, std::size_t steps) {
    while (steps > 0) {
      QueueNode* ahead = steps >= kStride ? node->ahead_.get() : nullptr;
      node = ahead != nullptr ? ahead : node->next_.get();
      steps -= ahead != nullptr ? kStride : 1;
    }
    return node;
  }

  // All are written under the lock. The two ends are meaningless while size_ is zero.
  Lock lock_;
  Atomic<std::size_t> size_ = 0;
  Shared<QueueNode*> head_ = nullptr;
  Shared<QueueNode*> tail_ = nullptr;
  Shared<QueueNode*> run_start_ = nullptr;  // The first of the last run_length_ single pushes.
  Shared<std::size_t> run_length_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_QUEUES_INTRUSIVE_QUEUE_H_
