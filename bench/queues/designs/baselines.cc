// What the standard library gives, and the limit that no concurrent queue can pass.

#include <array>
#include <cstddef>
#include <deque>
#include <mutex>
#include <optional>

#include "weft/bench/queues/design.h"

namespace weft::bench {
namespace {

struct MutexDeque {
  void push(Item item) {
    const std::lock_guard guard(mutex);
    items.push_back(item);
  }
  std::optional<Item> pop() {
    const std::lock_guard guard(mutex);
    if (items.empty()) return std::nullopt;
    Item oldest = items.front();
    items.pop_front();
    return oldest;
  }
  bool empty() const {
    const std::lock_guard guard(mutex);
    return items.empty();
  }

  mutable std::mutex mutex;
  std::deque<Item> items;
};

struct PlainArray {
  static constexpr bool kOneThread = true;

  void push(Item item) { items[size++] = item; }
  std::optional<Item> pop() {
    if (size == 0) return std::nullopt;
    return items[--size];
  }

  std::size_t size = 0;
  std::array<Item, 1024> items{};
};

const Registration<MutexDeque> mutex_deque("mutex_deque", "even empty() takes the lock");
const Registration<PlainArray> plain_array("plain_array", "one thread only, and no check for room");

}  // namespace
}  // namespace weft::bench
