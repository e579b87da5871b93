// How a bounded queue sheds items when it is full.

#ifndef WEFT_QUEUES_OVERFLOW_H_
#define WEFT_QUEUES_OVERFLOW_H_

#include <array>
#include <cstddef>
#include <memory>
#include <span>

#include "weft/base/config.h"

namespace weft::internal {

// Where a full queue sends its items. A push_batch() that throws ends the program.
template <typename Queue, typename T>
concept OverflowFor = requires(Queue& queue, std::span<const T> items) { queue.push_batch(items); };

// Up to Limit items on their way to an overflow queue. T needs no default constructor.
template <typename T, std::size_t Limit>
class Spill {
 public:
  void add(T item) { std::construct_at(items() + size_++, item); }

  // The items have left their queue, so an exception here would lose them.
  template <OverflowFor<T> Overflow>
  void send_to(Overflow& overflow) noexcept {
    overflow.push_batch(std::span<const T>(items(), size_));
  }

 private:
  T* items() { return reinterpret_cast<T*>(storage_.data()); }

  alignas(T) std::array<std::byte, Limit * sizeof(T)> storage_;
  std::size_t size_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_QUEUES_OVERFLOW_H_
