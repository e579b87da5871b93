#include "weft/queues/run_queue.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <optional>
#include <span>
#include <vector>

#include "weft/queues/test_support.h"

namespace weft::testing {
namespace {

class RunQueueTest : public ::testing::Test {
 protected:
  using Queue = RunQueue<int, 8>;

  void fill(Queue& queue, int first, int last) {
    for (const int item : range(first, last)) queue.push(item, overflow_);
  }
  static std::vector<int> contents(Queue& queue) {
    return drain([&] { return queue.pop(); });
  }

  Queue queue_;
  Queue mine_;
  Batches<int> overflow_;
};

TEST_F(RunQueueTest, AFreshQueueGivesNothing) {
  EXPECT_TRUE(queue_.empty());
  EXPECT_FALSE(queue_.has_next());
  EXPECT_EQ(queue_.size(), 0U);
  EXPECT_FALSE(queue_.pop() || queue_.steal_next() || queue_.steal_into(mine_));
}

TEST_F(RunQueueTest, TheRingIsFifoLapAfterLap) {
  for (int lap = 0; lap < 10; ++lap) {
    fill(queue_, 0, 7);
    EXPECT_EQ(contents(queue_), range(0, 7));
  }
  EXPECT_TRUE(overflow_.received.empty());
}

TEST_F(RunQueueTest, RunnextJumpsTheRingAndItsPredecessorGoesToTheTail) {
  queue_.push_next(2, overflow_);
  EXPECT_FALSE(queue_.empty());
  queue_.push(1, overflow_);
  queue_.push_next(0, overflow_);
  EXPECT_TRUE(queue_.has_next());
  EXPECT_EQ(queue_.size(), 3U);
  EXPECT_EQ(contents(queue_), range(0, 3));
  EXPECT_TRUE(queue_.empty());
}

TEST_F(RunQueueTest, RunnextAndTheRingCanBeTakenApart) {
  queue_.push_next(0, overflow_);
  EXPECT_FALSE(queue_.pop_ring() || queue_.steal_into(mine_));
  queue_.push(1, overflow_);
  EXPECT_EQ(queue_.steal_next(), 0);
  EXPECT_FALSE(queue_.pop_next() || queue_.steal_next());
  EXPECT_EQ(queue_.pop_ring(), 1);
}

TEST_F(RunQueueTest, AFullRingSpillsItsOlderHalfAndTheNewItemInOneBatch) {
  fill(queue_, 0, 9);
  EXPECT_EQ(overflow_.received, (std::vector<std::vector<int>>{{0, 1, 2, 3, 8}}));
  EXPECT_EQ(contents(queue_), range(4, 8));
}

TEST_F(RunQueueTest, TheQueueIsNotEmptyWhileADisplacedItemIsOnItsWay) {
  // Called in the middle of push_next(), where it empties the ring.
  struct Intruder {
    void push_batch(std::span<const int> items) {
      EXPECT_EQ(items.back(), 8);
      while (queue.steal_into(mine)) {
      }
      seen_empty = queue.empty();
    }
    Queue& queue;
    Queue& mine;
    std::optional<bool> seen_empty;
  } intruder{queue_, mine_, std::nullopt};
  fill(queue_, 0, 8);
  queue_.push_next(8, intruder);
  queue_.push_next(9, intruder);
  EXPECT_EQ(intruder.seen_empty, false);
  EXPECT_EQ(contents(queue_), range(9, 10));
}

TEST_F(RunQueueTest, AThiefTakesTheOlderHalfRoundedUp) {
  fill(queue_, 0, 5);
  EXPECT_EQ(queue_.steal_into(mine_), 0);
  EXPECT_EQ(contents(mine_), range(1, 3));
  EXPECT_EQ(contents(queue_), range(3, 5));
}

TEST_F(RunQueueTest, AThiefTakesOnlyWhatFits) {
  fill(mine_, 10, 17);
  fill(queue_, 0, 8);
  EXPECT_EQ(queue_.steal_into(mine_), 0);
  EXPECT_EQ(queue_.steal_into(mine_), 2);
  EXPECT_EQ(contents(mine_), (std::vector<int>{10, 11, 12, 13, 14, 15, 16, 1}));
  EXPECT_EQ(contents(queue_), range(3, 8));
}

TEST(RunQueue, HoldsNullAndItemsWithNoDefaultConstructor) {
  RunQueue<void*> pointers;
  Batches<void*> unused;
  pointers.push_next(nullptr, unused);
  EXPECT_EQ(pointers.pop(), std::optional<void*>(nullptr));

  RunQueue<Awkward, 2> queue;
  Batches<Awkward> overflow;
  for (unsigned i = 0; i < 3; ++i) queue.push(Awkward(7, i), overflow);
  EXPECT_EQ(queue.pop(), Awkward(7, 1));
  EXPECT_EQ(overflow.received.at(0), (std::vector<Awkward>{{7, 0}, {7, 2}}));
}

TEST(RunQueue, EachItemComesOutOnceAmongThievesThatRobEachOther) {
  Ledger ledger(kStressItems);
  std::array<RunQueue<int, 8>, 4> queues;
  const auto redeem = [&](std::optional<int> item) {
    if (item) ledger.redeem(*item);
    return item.has_value();
  };
  auto& owned = queues.back();
  run_with_thieves(
      3,
      [&](int index) {
        auto& mine = queues.at(static_cast<std::size_t>(index));
        bool found = redeem(owned.steal_next());
        for (auto& victim : queues) found |= &victim != &mine && redeem(victim.steal_into(mine));
        return redeem(mine.pop()) || found;
      },
      [&] {
        for (int i = 0; i < kStressItems; ++i) {
          if (i % 3 == 0) {
            owned.push(ledger.issue(i), ledger);
          } else {
            owned.push_next(ledger.issue(i), ledger);
          }
          if (i % 5 == 0) redeem(owned.pop());
          let_thieves_in(i + 1, [&] { return owned.empty(); });
        }
      });
  for (auto& queue : queues) ledger.push_batch(drain([&] { return queue.pop(); }));
  EXPECT_EQ(ledger.faults(), std::vector<int>{});
}

TEST(RunQueue, AQueueThatAlwaysHasAnItemNeverLooksEmpty) {
  RunQueue<int, 4> queue;
  Batches<int> overflow;
  std::atomic<int> seen_empty = 0;
  queue.push(0, overflow);
  run_with_thieves(
      1,
      [&](int /*index*/) {
        if (queue.empty()) ++seen_empty;
        return true;
      },
      [&] {
        for (int i = 0; i < kStressItems; ++i) {
          queue.push_next(i, overflow);
          queue.pop_ring();
          queue.push_next(i, overflow);
          queue.pop_next();
        }
      });
  EXPECT_EQ(seen_empty, 0);
}

}  // namespace
}  // namespace weft::testing
