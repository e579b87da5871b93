// A bounded queue from one producer to one consumer. On weft::Atomic and weft::Shared it compiles
// to the same code as on std::atomic and plain data, and pipe_model.cc can check it.

#ifndef WEFT_EXAMPLES_MODEL_CHECK_PIPE_H_
#define WEFT_EXAMPLES_MODEL_CHECK_PIPE_H_

#include <array>
#include <cstddef>
#include <optional>

#include "weft/base/atomic.h"

namespace example {

template <typename T, std::size_t Capacity>
class Pipe {
 public:
  bool try_push(const T& item) {
    const std::size_t tail = tail_.load(weft::relaxed);
    // Acquire, with the release in try_pop(): its read of the slot ends before we reuse it.
    if (tail - head_.load(weft::acquire) == Capacity) return false;
    slots_[tail % Capacity].set(item);
    // Release, with the acquire in try_pop(): publishes the item.
    tail_.store(tail + 1, weft::release);
    return true;
  }

  std::optional<T> try_pop() {
    const std::size_t head = head_.load(weft::relaxed);
    // Acquire, with the release in try_push().
    if (head == tail_.load(weft::acquire)) return std::nullopt;
    std::optional<T> item = slots_[head % Capacity].get();
    // Release, with the acquire in try_push().
    head_.store(head + 1, weft::release);
    return item;
  }

 private:
  weft::Atomic<std::size_t> head_ = 0;
  weft::Atomic<std::size_t> tail_ = 0;
  std::array<weft::Shared<T>, Capacity> slots_;
};

}  // namespace example

#endif  // WEFT_EXAMPLES_MODEL_CHECK_PIPE_H_
