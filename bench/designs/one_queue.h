// Go's G-M design from before version 1.1: every thread takes one task at a time from one locked
// FIFO. The calls are RunQueue's, and each P's queue is a view of that FIFO, so a process may have
// only one runtime.
//
// The FIFO is not the scheduler's own global queue, from which an M takes whole batches: with
// nowhere to keep them, it would pay to put them back.

#ifndef WEFT_BENCH_DESIGNS_ONE_QUEUE_H_
#define WEFT_BENCH_DESIGNS_ONE_QUEUE_H_

#include <cstddef>
#include <optional>
#include <type_traits>

#include "weft/queues/intrusive_queue.h"

namespace weft::internal {

template <typename T>
class RivalLocalQueue {
 public:
  void push(T task, auto& /*overflow*/) { tasks_.push(task); }
  void push_next(T task, auto& /*overflow*/) { tasks_.push(task); }

  std::optional<T> pop_ring() { return tasks_.pop(); }
  std::optional<T> steal_into(RivalLocalQueue& /*mine*/) { return tasks_.pop(); }

  // There is no runnext.
  bool has_next() const { return false; }
  std::optional<T> pop_next() { return std::nullopt; }
  std::optional<T> steal_next() { return std::nullopt; }

  bool empty() const { return tasks_.empty(); }
  std::size_t size() const { return tasks_.size(); }

  // Sizes the batches that an M takes from the global queue, and of timers. The FIFO is unbounded.
  static constexpr std::size_t capacity() { return 256; }

 private:
  static inline IntrusiveQueue<std::remove_pointer_t<T>> tasks_;
};

}  // namespace weft::internal

#endif  // WEFT_BENCH_DESIGNS_ONE_QUEUE_H_
