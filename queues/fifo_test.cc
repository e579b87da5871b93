// GlobalQueue, LockFreeQueue and IntrusiveQueue keep one contract, so they share their tests.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <random>
#include <thread>
#include <utility>
#include <vector>

#include "weft/queues/global_queue.h"
#include "weft/queues/intrusive_queue_testing.h"
#include "weft/queues/lock_free_queue.h"
#include "weft/queues/test_support.h"

namespace weft::testing {
namespace {

static_assert(sizeof(internal::QueueNode) <= 16);

template <typename Queue>
class Fifo : public ::testing::Test {
 protected:
  std::vector<int> pop_up_to(std::size_t limit) {
    std::vector<int> items(limit);
    items.resize(queue_.pop_batch(items));
    return items;
  }

  Queue queue_;
};

using Queues = ::testing::Types<GlobalQueue<int>, LockFreeQueue<int>, IntrusiveInts>;
TYPED_TEST_SUITE(Fifo, Queues, );

TYPED_TEST(Fifo, EmptyQueuesAndEmptyBatchesAreHarmless) {
  this->queue_.push_batch({});
  EXPECT_TRUE(this->queue_.empty());
  EXPECT_FALSE(this->queue_.pop() || !this->pop_up_to(4).empty());
  this->queue_.push(0);
  EXPECT_TRUE(this->pop_up_to(0).empty());
  EXPECT_EQ(this->queue_.pop(), 0);
}

TYPED_TEST(Fifo, AnyMixOfSinglesAndBatchesKeepsItsOrder) {
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat.
  int pushed = 0;
  int popped = 0;
  for (int step = 0; step < 3000; ++step) {
    const int count = static_cast<int>(random() % 40);
    const auto choice = random() % 3;
    if (choice == 0) {
      for (int i = 0; i < count; ++i) this->queue_.push(pushed++);
    } else if (choice == 1) {
      this->queue_.push_batch(range(pushed, pushed + count));
      pushed += count;
    } else {
      const int last = std::min(popped + 2 * count, pushed);
      ASSERT_EQ(this->pop_up_to(2 * static_cast<std::size_t>(count)), range(popped, last));
      popped = last;
    }
    ASSERT_EQ(this->queue_.empty(), popped == pushed);
  }
  EXPECT_EQ(drain([&] { return this->queue_.pop(); }), range(popped, pushed));
}

TYPED_TEST(Fifo, ItServesAgainAfterALargeBurstHasDrained) {
  for (int burst = 0; burst < 2; ++burst) {
    this->queue_.push_batch(range(0, 70'000));
    EXPECT_EQ(this->pop_up_to(80'000), range(0, 70'000));
  }
}

TYPED_TEST(Fifo, EachItemComesOutOnceAndEachProducersInOrder) {
  constexpr int kSide = 4;
  constexpr int kShare = kStressItems / kSide;
  constexpr int kBatch = 20;
  Ledger ledger(kStressItems);
  std::atomic<int> disorders = 0;
  const auto produce = [&](int first) {
    for (int i = first; i < first + kShare; i += 2 * kBatch) {
      for (const int item : range(i, i + kBatch)) this->queue_.push(ledger.issue(item));
      const std::vector<int> batch = range(i + kBatch, i + 2 * kBatch);
      for (const int item : batch) ledger.issue(item);
      this->queue_.push_batch(batch);
    }
  };
  const auto consume = [&](std::size_t limit) {
    std::array<int, kSide> least{};
    while (ledger.redeemed() < kStressItems) {
      const std::vector<int> items = this->pop_up_to(limit);
      if (items.empty()) std::this_thread::yield();
      for (const int item : items) {
        const auto producer = static_cast<std::size_t>(item / kShare);
        const bool late = item < std::exchange(least.at(producer), item + 1);
        disorders.fetch_add(static_cast<int>(late), std::memory_order_relaxed);
      }
      ledger.push_batch(items);
    }
  };
  run_threads(2 * kSide, [&](int index) {
    if (index < kSide) {
      produce(index * kShare);
    } else {
      consume(index % 2 == 0 ? 1 : 27);
    }
  });
  EXPECT_EQ(disorders, 0);
  EXPECT_EQ(ledger.faults(), std::vector<int>{});
}

TYPED_TEST(Fifo, APopAfterAFinishedPushNeverComesBackEmpty) {
  constexpr int kThreads = 12;
  std::atomic<int> failures = 0;
  run_threads(kThreads, [&](int /*index*/) {
    for (int i = 0; i < kStressItems / kThreads; ++i) {
      this->queue_.push(i);
      if (this->queue_.empty() || !this->queue_.pop()) ++failures;
    }
  });
  EXPECT_EQ(failures, 0);
  EXPECT_TRUE(this->queue_.empty());
}

template <typename Queue>
void expect_to_hold_awkward_items() {
  Queue queue;
  queue.push({1, 2});
  queue.push_batch(std::vector<Awkward>(3000, {3, 4}));
  EXPECT_EQ(queue.pop(), Awkward(1, 2));
  std::array<Awkward, 1> out = {Awkward(0, 0)};
  EXPECT_EQ(queue.pop_batch(out), 1U);
  EXPECT_EQ(out[0], Awkward(3, 4));
}

TEST(FifoOfValues, HoldsItemsWithNoDefaultConstructorAndMayBeDestroyedFull) {
  expect_to_hold_awkward_items<GlobalQueue<Awkward>>();
  expect_to_hold_awkward_items<LockFreeQueue<Awkward>>();
}

}  // namespace
}  // namespace weft::testing
