// A priority queue of deadlines, linked through its nodes. It never allocates, since it is used
// under a scheduler lock, and its user synchronises it.
//
// Programs use few distinct timeouts, so most deadlines arrive in order. Those go on a sorted list,
// where every operation touches only a node's neighbours. The rest go in a pairing heap (Fredman,
// Sedgewick, Sleator and Tarjan, 1986): constant-time insertion, logarithmic amortised removal.

#ifndef WEFT_SCHED_DEADLINE_HEAP_H_
#define WEFT_SCHED_DEADLINE_HEAP_H_

#include <utility>

#include "weft/base/intrusive_list.h"
#include "weft/base/seam_types.h"

namespace weft::internal {

class DeadlineNode : public ListNode<DeadlineNode> {
 public:
  explicit DeadlineNode(TimePoint deadline) : deadline_(deadline) {}

  TimePoint deadline() const { return deadline_; }

  // A node that will probably reach the top soon after this one, or null. It may have been
  // destroyed since, so it is only good for a prefetch.
  const void* upcoming() const { return upcoming_; }

 private:
  friend class DeadlineHeap;

  TimePoint deadline_;
  const void* upcoming_ = nullptr;
  DeadlineNode* child_ = nullptr;
  DeadlineNode* sibling_ = nullptr;
  DeadlineNode* before_ = nullptr;  // The previous sibling, or a first child's parent.
};

class DeadlineHeap {
 public:
  // The node with the earliest deadline, or null.
  DeadlineNode* top() const {
    DeadlineNode* first = in_order_.front();
    return first == nullptr || (root_ != nullptr && earlier(root_, first)) ? root_ : first;
  }

  void push(DeadlineNode& node) {
    // One far deadline at the list's end must not turn all nearer ones away.
    if (DeadlineNode* last = in_order_.back(); last != nullptr && earlier(&node, last)) {
      unlist(*last);
      root_ = meld(root_, last);
    }
    if (DeadlineNode* last = in_order_.back(); last != nullptr && earlier(&node, last)) {
      root_ = meld(root_, &node);
    } else {
      append(node);
    }
  }

  // A removed node is not pushed again.
  void remove(DeadlineNode& node) {
    if (in_order_.contains(node)) {
      unlist(node);
    } else if (&node == root_) {
      root_ = meld_siblings(node.child_);
    } else {
      (node.before_->child_ == &node ? node.before_->child_ : node.before_->sibling_) =
          node.sibling_;
      if (node.sibling_ != nullptr) node.sibling_->before_ = node.before_;
      root_ = meld(root_, meld_siblings(node.child_));
    }
  }

 private:
  static constexpr int kLookAhead = 6;

  void append(DeadlineNode& node) {
    in_order_.push_back(node);
    if (trailing_ == nullptr) {
      trailing_ = &node;
      gap_ = 1;
    } else if (gap_ < kLookAhead) {
      ++gap_;
    } else {
      trailing_->upcoming_ = &node;
      trailing_ = IntrusiveList<DeadlineNode>::next(*trailing_);
    }
  }

  void unlist(DeadlineNode& node) {
    if (trailing_ == &node) trailing_ = nullptr;
    in_order_.remove(node);
  }

  static bool earlier(const DeadlineNode* a, const DeadlineNode* b) {
    return a->deadline_ < b->deadline_;
  }

  // Joins two trees. A root's own sibling_ and before_ mean nothing.
  static DeadlineNode* meld(DeadlineNode* a, DeadlineNode* b) {
    if (a == nullptr) return b;
    if (b == nullptr) return a;
    if (earlier(b, a)) std::swap(a, b);
    b->before_ = a;
    b->sibling_ = a->child_;
    if (b->sibling_ != nullptr) b->sibling_->before_ = b;
    a->child_ = b;
    return a;
  }

  // Melds in pairs from left to right, then the pairs from right to left.
  static DeadlineNode* meld_siblings(DeadlineNode* first) {
    DeadlineNode* pairs = nullptr;
    while (first != nullptr) {
      DeadlineNode* second = first->sibling_;
      DeadlineNode* rest = second != nullptr ? second->sibling_ : nullptr;
      DeadlineNode* pair = meld(first, second);
      pair->sibling_ = std::exchange(pairs, pair);
      first = rest;
    }
    DeadlineNode* root = nullptr;
    while (pairs != nullptr) root = meld(root, std::exchange(pairs, pairs->sibling_));
    return root;
  }

  IntrusiveList<DeadlineNode> in_order_;
  DeadlineNode* trailing_ = nullptr;  // In the list, about gap_ places from its end.
  int gap_ = 0;
  DeadlineNode* root_ = nullptr;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_DEADLINE_HEAP_H_
