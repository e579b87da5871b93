// A P's queue as a Chase-Lev deque, in the manner of fork-join pools: the owner runs what it
// started or woke last, and a thief takes the one oldest task. The calls are RunQueue's.
//
// A purely LIFO owner would never get past a task that yields. So a push() covers the tasks below
// it, and the owner takes covered tasks from the thieves' end.

#ifndef WEFT_BENCH_DESIGNS_CHASE_LEV_H_
#define WEFT_BENCH_DESIGNS_CHASE_LEV_H_

#include <cstddef>
#include <optional>

#include "weft/queues/chase_lev_deque.h"

namespace weft::internal {

template <typename T>
class RivalLocalQueue {
 public:
  void push(T task, auto& /*overflow*/) {
    deque_.push(task);
    uncovered_ = 0;
  }

  void push_next(T task, auto& /*overflow*/) {
    deque_.push(task);
    ++uncovered_;
  }

  std::optional<T> pop_next() {
    if (uncovered_ == 0) return std::nullopt;
    const std::optional<T> task = deque_.pop();
    uncovered_ = task ? uncovered_ - 1 : 0;
    return task;
  }

  std::optional<T> pop_ring() { return deque_.steal(); }
  std::optional<T> steal_into(RivalLocalQueue& /*mine*/) { return deque_.steal(); }

  // No task is kept back from thieves.
  bool has_next() const { return false; }
  std::optional<T> steal_next() { return std::nullopt; }

  bool empty() const { return deque_.empty(); }
  std::size_t size() const { return deque_.size(); }

  // Sizes the batches that an M takes from the global queue. The deque itself grows.
  static constexpr std::size_t capacity() { return 256; }

 private:
  ChaseLevDeque<T> deque_;
  std::size_t uncovered_ = 0;  // Owner only. Counts those that thieves have taken, too.
};

}  // namespace weft::internal

#endif  // WEFT_BENCH_DESIGNS_CHASE_LEV_H_
