#include "weft/queues/chase_lev_deque.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <vector>

#include "weft/queues/test_support.h"

namespace weft::testing {
namespace {

TEST(ChaseLevDeque, PoppingAFreshDequeGivesNothingAndDoesNoHarm) {
  ChaseLevDeque<int> deque;
  EXPECT_FALSE(deque.pop() || deque.pop() || deque.steal());
  EXPECT_TRUE(deque.empty());
  deque.push(0);
  EXPECT_EQ(deque.size(), 1U);
  EXPECT_EQ(deque.pop(), 0);
  EXPECT_TRUE(deque.empty());
}

TEST(ChaseLevDeque, TheOwnerIsLifoAndThievesAreFifoAcrossGrowth) {
  ChaseLevDeque<int> deque(0);
  for (const int item : range(0, 5)) deque.push(item);
  for (const int item : range(0, 3)) EXPECT_EQ(deque.steal(), item);
  for (const int item : range(5, 1000)) deque.push(item);
  EXPECT_EQ(deque.size(), 997U);
  EXPECT_EQ(deque.steal(), 3);
  std::vector<int> popped = drain([&] { return deque.pop(); });
  std::ranges::reverse(popped);
  EXPECT_EQ(popped, range(4, 1000));
}

TEST(ChaseLevDeque, HoldsNullAndItemsWithNoDefaultConstructor) {
  ChaseLevDeque<void*> pointers;
  pointers.push(nullptr);
  EXPECT_EQ(pointers.steal(), std::optional<void*>(nullptr));

  ChaseLevDeque<Awkward> deque(1);
  deque.push({1, 2});
  deque.push({3, 4});
  EXPECT_EQ(deque.pop(), Awkward(3, 4));
  EXPECT_EQ(deque.steal(), Awkward(1, 2));
}

TEST(ChaseLevDeque, EachItemComesOutOnceWhileItGrowsAndRunsDry) {
  Ledger ledger(kStressItems);
  ChaseLevDeque<int> deque(1);
  run_with_thieves(
      3,
      [&](int /*index*/) {
        const std::optional<int> item = deque.steal();
        if (item) ledger.redeem(*item);
        return item.has_value();
      },
      [&] {
        for (int i = 0; i < kStressItems; ++i) {
          deque.push(ledger.issue(i));
          let_thieves_in(i + 1, [&] { return deque.empty(); });
          // Stretches of races for the last few items alternate with ever longer bursts.
          const bool burst = i % 4096 < i / 64;
          if (!burst && i % 3 == 0) ledger.push_batch(drain([&] { return deque.pop(); }));
        }
      });
  EXPECT_TRUE(deque.empty());
  EXPECT_EQ(ledger.faults(), std::vector<int>{});
}

TEST(ChaseLevDeque, AsManyStealsAsItemsAllSucceed) {
  constexpr int kThreads = 4;
  ChaseLevDeque<int> deque;
  for (const int item : range(0, kStressItems)) deque.push(item);
  std::atomic<int> failures = 0;
  run_threads(kThreads, [&](int index) {
    for (int i = 0; i < kStressItems / kThreads; ++i) {
      if (!(index == 0 ? deque.pop() : deque.steal())) ++failures;
    }
  });
  EXPECT_EQ(failures, 0);
  EXPECT_TRUE(deque.empty());
}

}  // namespace
}  // namespace weft::testing
