// A doubly linked list through its elements. It never allocates, and its user synchronises it.

#ifndef WEFT_BASE_INTRUSIVE_LIST_H_
#define WEFT_BASE_INTRUSIVE_LIST_H_

#include "weft/base/atomic.h"

namespace weft::internal {

template <typename T>
class IntrusiveList;

// T derives from ListNode<T>, and is in at most one list at a time.
template <typename T>
class ListNode {
 private:
  friend class IntrusiveList<T>;
  Shared<T*> next_ = nullptr;
  Shared<T*> previous_ = nullptr;
};

template <typename T>
class IntrusiveList {
 public:
  bool empty() const { return front() == nullptr; }
  T* front() const { return front_.get(); }
  T* back() const { return back_.get(); }
  static T* next(const T& item) { return node(item).next_.get(); }

  // `item` must be in this list or in none.
  bool contains(const T& item) const {
    return node(item).previous_.get() != nullptr || front() == &item;
  }

  void push_back(T& item) { link(back(), item, nullptr); }
  void push_front(T& item) { link(nullptr, item, front()); }

  // Returns null if the list is empty.
  T* pop_front() {
    T* item = front();
    if (item != nullptr) remove(*item);
    return item;
  }

  void remove(T& item) {
    T* const before = node(item).previous_.get();
    T* const after = next(item);
    link_after(before).set(after);
    link_before(after).set(before);
    node(item).previous_.set(nullptr);
  }

 private:
  static ListNode<T>& node(T& item) { return item; }
  static const ListNode<T>& node(const T& item) { return item; }

  Shared<T*>& link_after(T* item) { return item != nullptr ? node(*item).next_ : front_; }
  Shared<T*>& link_before(T* item) { return item != nullptr ? node(*item).previous_ : back_; }

  void link(T* before, T& item, T* after) {
    node(item).previous_.set(before);
    node(item).next_.set(after);
    link_after(before).set(&item);
    link_before(after).set(&item);
  }

  Shared<T*> front_ = nullptr;
  Shared<T*> back_ = nullptr;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_INTRUSIVE_LIST_H_
