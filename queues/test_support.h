// What the queues' tests share.

#ifndef WEFT_QUEUES_TEST_SUPPORT_H_
#define WEFT_QUEUES_TEST_SUPPORT_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <latch>
#include <numeric>
#include <span>
#include <thread>
#include <vector>

#include "weft/base/config.h"

namespace weft::testing {

inline constexpr int kStressItems = internal::kTsan || internal::kAsan ? 40'000 : 80'000;

// An item with padding and no default constructor.
struct Awkward {
  Awkward(std::uint8_t first, std::uint32_t second) : small(first), large(second) {}
  bool operator==(const Awkward&) const = default;

  std::uint8_t small;
  std::uint32_t large;
};

// An overflow queue that keeps each batch apart.
template <typename T>
struct Batches {
  void push_batch(std::span<const T> items) { received.emplace_back(items.begin(), items.end()); }

  std::vector<std::vector<T>> received;
};

// first, first + 1, ..., last - 1.
inline std::vector<int> range(int first, int last) {
  std::vector<int> numbers(static_cast<std::size_t>(last - first));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

// What `take` returns until it returns nothing.
template <typename Take>
auto drain(Take take) {
  std::vector<typename decltype(take())::value_type> items;
  while (const auto item = take()) items.push_back(*item);
  return items;
}

// Runs body(0), ..., body(count - 1) together, on a thread each.
inline void run_threads(int count, const std::function<void(int)>& body) {
  std::latch start(count);
  std::vector<std::jthread> threads;
  threads.reserve(static_cast<std::size_t>(count));
  for (int i = 0; i < count; ++i) {
    threads.emplace_back([&, i] {
      start.arrive_and_wait();
      body(i);
    });
  }
}

// Follows the items 0 to size - 1 through a queue. Each has a plain payload and the ledger orders
// nothing itself, so ThreadSanitizer reports a queue that fails to publish one.
class Ledger {
 public:
  explicit Ledger(int size) : payloads_(static_cast<std::size_t>(size)) {}

  int issue(int item) {
    payload(item) = kIssued;
    return item;
  }
  void redeem(int item) {
    ++payload(item);
    redeemed_.fetch_add(1, std::memory_order_relaxed);
  }
  // The ledger serves as an overflow queue too.
  void push_batch(std::span<const int> items) {
    for (const int item : items) redeem(item);
  }

  int redeemed() const { return redeemed_.load(std::memory_order_relaxed); }

  // After the threads have ended: the items that did not come out exactly once.
  std::vector<int> faults() const {
    std::vector<int> items;
    for (std::size_t i = 0; i < payloads_.size(); ++i) {
      if (payloads_[i] != kIssued + 1) items.push_back(static_cast<int>(i));
    }
    return items;
  }

 private:
  static constexpr int kIssued = 100;

  int& payload(int item) { return payloads_.at(static_cast<std::size_t>(item)); }

  std::vector<int> payloads_;
  std::atomic<int> redeemed_ = 0;
};

// Runs `owner` beside `thieves` threads, each of which calls `thief` until the owner has ended. A
// thief returns whether it found anything.
inline void run_with_thieves(int thieves, const std::function<bool(int)>& thief,
                             const std::function<void()>& owner) {
  std::atomic<bool> done = false;
  run_threads(thieves + 1, [&](int index) {
    if (index == thieves) {
      owner();
      done.store(true, std::memory_order_relaxed);
      return;
    }
    while (!done.load(std::memory_order_relaxed)) {
      if (!thief(index)) std::this_thread::yield();
    }
  });
}

// For an owner: waits for the thieves every so often, so that they meet even on one busy core.
template <typename Condition>
void let_thieves_in(int item, Condition they_are_done) {
  if (item % (kStressItems / 16) != 0) return;
  while (!they_are_done()) std::this_thread::yield();
}

}  // namespace weft::testing

#endif  // WEFT_QUEUES_TEST_SUPPORT_H_
