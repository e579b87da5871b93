#include "weft/queues/block_queue.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <optional>
#include <random>
#include <vector>

#include "weft/queues/test_support.h"

namespace weft::testing {
namespace {

class BlockQueueTest : public ::testing::Test {
 protected:
  void fill(int first, int last) {
    for (const int item : range(first, last)) queue_.push(item, overflow_);
  }
  std::vector<int> steal_all() {
    return drain([&] { return queue_.steal(); });
  }
  std::vector<int> pop_all_reversed() {
    std::vector<int> items = drain([&] { return queue_.pop(); });
    std::ranges::reverse(items);
    return items;
  }

  BlockQueue<int, 4, 3> queue_;
  Batches<int> overflow_;
};

TEST_F(BlockQueueTest, AFreshQueueGivesNothing) {
  EXPECT_FALSE(queue_.pop() || queue_.steal() || queue_.share() || queue_.can_steal());
}

TEST_F(BlockQueueTest, TheOwnerIsLifoAcrossBlocks) {
  fill(0, 12);
  EXPECT_EQ(pop_all_reversed(), range(0, 12));
  EXPECT_TRUE(overflow_.received.empty());
}

TEST_F(BlockQueueTest, ThievesAreFifoAndStopAtThePrivateBlock) {
  fill(0, 8);
  EXPECT_TRUE(queue_.can_steal());
  EXPECT_EQ(steal_all(), range(0, 6));
  EXPECT_FALSE(queue_.can_steal());
  EXPECT_EQ(pop_all_reversed(), range(6, 8));
}

TEST_F(BlockQueueTest, ShareGrantsThePrivateBlockOnlyOnceThievesHaveRunOut) {
  fill(0, 2);
  EXPECT_TRUE(queue_.share());
  fill(2, 3);
  EXPECT_FALSE(queue_.share());
  EXPECT_EQ(steal_all(), range(0, 2));
  EXPECT_TRUE(queue_.share());
  EXPECT_EQ(steal_all(), range(2, 3));
  EXPECT_EQ(queue_.pop(), std::nullopt);
}

TEST_F(BlockQueueTest, AFullQueueSpillsWhatIsLeftOfItsOldestBlock) {
  fill(0, 12);
  EXPECT_EQ(queue_.steal(), 0);
  fill(12, 13);
  EXPECT_EQ(overflow_.received, std::vector<std::vector<int>>{range(1, 3)});
  EXPECT_EQ(queue_.steal(), 3);
  EXPECT_EQ(pop_all_reversed(), range(4, 13));
}

TEST_F(BlockQueueTest, AnySequenceOfCallsAgreesWithAPlainDeque) {
  std::minstd_rand random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): a failure must repeat.
  std::vector<int> plain;
  const auto take_oldest = [&](int item) {
    ASSERT_EQ(item, plain.at(0));
    plain.erase(plain.begin());
  };
  for (int step = 0; step < 20'000 && !HasFailure(); ++step) {
    const auto choice = random() % 8;
    if (choice < 4) {
      queue_.push(plain.emplace_back(step), overflow_);
      for (const auto& batch : overflow_.received) std::ranges::for_each(batch, take_oldest);
      overflow_.received.clear();
    } else if (choice < 6) {
      EXPECT_EQ(queue_.pop(), plain.empty() ? std::nullopt : std::optional(plain.back()));
      if (!plain.empty()) plain.pop_back();
    } else if (choice == 6) {
      queue_.share();
      EXPECT_EQ(queue_.can_steal(), !plain.empty());
    } else if (const std::optional<int> item = queue_.steal()) {
      take_oldest(*item);
    }
  }
}

TEST(BlockQueue, HoldsItemsWithNoDefaultConstructor) {
  BlockQueue<Awkward, 2, 1> queue;
  Batches<Awkward> overflow;
  for (unsigned i = 0; i < 3; ++i) queue.push(Awkward(0, i), overflow);
  EXPECT_EQ(overflow.received.at(0).at(0), Awkward(0, 0));
  EXPECT_EQ(queue.steal(), Awkward(0, 1));
  EXPECT_EQ(queue.pop(), Awkward(0, 2));
}

TEST(BlockQueue, EachItemComesOutOnceAcrossGrantsTakeoversAndSpills) {
  Ledger ledger(kStressItems);
  BlockQueue<int, 4, 4> queue;
  run_with_thieves(
      3,
      [&](int /*index*/) {
        const std::optional<int> item = queue.steal();
        if (item) ledger.redeem(*item);
        return item.has_value();
      },
      [&] {
        for (int i = 0; i < kStressItems; ++i) {
          queue.push(ledger.issue(i), ledger);
          if (i % 7 == 0) queue.share();
          let_thieves_in(i + 1, [&] { return !queue.share() && !queue.can_steal(); });
          if (i % 41 == 0 || i % 11 == 0) ledger.push_batch(drain([&] { return queue.pop(); }));
        }
      });
  ledger.push_batch(drain([&] { return queue.pop(); }));
  EXPECT_EQ(ledger.faults(), std::vector<int>{});
}

}  // namespace
}  // namespace weft::testing
