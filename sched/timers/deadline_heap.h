// A priority queue of deadlines, linked through its nodes. It never allocates, since it is used
// under a scheduler lock, and its user synchronises it.
//
// Programs use few distinct timeouts, so most deadlines arrive in order. Those go on a sorted list,
// where every operation touches only a node's neighbours. The rest go in a leftist heap (Crane,
// 1972), where each call visits at most a few times log2(n) nodes. That bound holds for every call.
// A pairing heap's holds only on average, and one call in many would hold the lock for all n.

#ifndef WEFT_SCHED_TIMERS_DEADLINE_HEAP_H_
#define WEFT_SCHED_TIMERS_DEADLINE_HEAP_H_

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
  DeadlineNode* parent_ = nullptr;
  DeadlineNode* left_ = nullptr;
  DeadlineNode* right_ = nullptr;
  int rank_ = 1;  // The length of its rightmost path, which is no longer than any other.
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
      meld_under(nullptr, root_, last);
    }
    if (DeadlineNode* last = in_order_.back(); last != nullptr && earlier(&node, last)) {
      meld_under(nullptr, root_, &node);
    } else {
      append(node);
    }
  }

  // A removed node is not pushed again.
  void remove(DeadlineNode& node) {
    if (in_order_.contains(node)) {
      unlist(node);
    } else {
      DeadlineNode*& link = link_to(node);
      link = node.left_;
      meld_under(node.parent_, link, node.right_);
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

  static int rank(const DeadlineNode* node) { return node != nullptr ? node->rank_ : 0; }

  DeadlineNode*& link_to(const DeadlineNode& node) {
    if (node.parent_ == nullptr) return root_;
    return node.parent_->left_ == &node ? node.parent_->left_ : node.parent_->right_;
  }

  // Merges the tree `other` into the one at `link`, which is a child of `parent` or the root.
  static void meld_under(DeadlineNode* parent, DeadlineNode*& link, DeadlineNode* other) {
    DeadlineNode* lowest = parent;
    DeadlineNode** place = &link;
    for (; other != nullptr; place = &lowest->right_) {
      if (*place == nullptr || earlier(other, *place)) std::swap(*place, other);
      (*place)->parent_ = lowest;
      lowest = *place;
    }
    if (*place != nullptr) (*place)->parent_ = lowest;
    for (; lowest != parent; lowest = lowest->parent_) rerank(*lowest);
    // Each rank that changes is one more than the last, and none exceeds log2(n + 1).
    while (parent != nullptr && rerank(*parent)) parent = parent->parent_;
  }

  // Returns whether the rank has changed.
  static bool rerank(DeadlineNode& node) {
    if (rank(node.left_) < rank(node.right_)) std::swap(node.left_, node.right_);
    return std::exchange(node.rank_, rank(node.right_) + 1) != rank(node.right_) + 1;
  }

  IntrusiveList<DeadlineNode> in_order_;
  DeadlineNode* trailing_ = nullptr;  // In the list, about gap_ places from its end.
  int gap_ = 0;
  DeadlineNode* root_ = nullptr;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_TIMERS_DEADLINE_HEAP_H_
