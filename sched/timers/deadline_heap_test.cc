#include "weft/sched/timers/deadline_heap.h"

#include <gtest/gtest.h>

#include <array>
#include <cstring>
#include <deque>
#include <random>
#include <set>
#include <utility>
#include <vector>

namespace weft::internal {
namespace {

// `drift` is how far deadlines move on with each step: with none they arrive in any order, and
// with much they arrive almost sorted.
void compare_with_sorted_set(int drift) {
  std::mt19937 random(static_cast<unsigned>(drift));
  std::deque<DeadlineNode> nodes;
  std::set<std::pair<TimePoint, DeadlineNode*>> sorted;
  DeadlineHeap heap;
  constexpr int kGrowingSteps = 4000;
  for (int step = 0; step < kGrowingSteps || !sorted.empty(); ++step) {
    const TimePoint deadline(Duration(step * drift + static_cast<int>(random() % 100)));
    if (step < kGrowingSteps && (sorted.empty() || random() % 5 < 3)) {
      heap.push(nodes.emplace_back(deadline));
      sorted.emplace(deadline, &nodes.back());
    } else {
      const auto anywhere = std::next(sorted.begin(), static_cast<long>(random() % sorted.size()));
      DeadlineNode* node = random() % 2 == 0 ? heap.top() : anywhere->second;
      heap.remove(*node);
      ASSERT_EQ(sorted.erase({node->deadline(), node}), 1U);
    }
    ASSERT_EQ(heap.top() == nullptr, sorted.empty());
    if (!sorted.empty()) {
      ASSERT_EQ(heap.top()->deadline(), sorted.begin()->first);
    }
  }
}

TEST(DeadlineHeap, AgreesWithASortedSet) {
  for (const int drift : {0, 1, 30, 200, -5}) compare_with_sorted_set(drift);
}

// Each node is on another stack, so those that a call writes to are what it costs.
TEST(DeadlineHeap, NoSingleCallChangesMoreThanAFewNodesForEachLevel) {
  constexpr int kLevels = 10;
  using Bytes = std::array<std::byte, sizeof(DeadlineNode)>;
  for (const int drift : {0, -1000, 20}) {
    std::mt19937 random(1);
    std::deque<DeadlineNode> nodes;
    std::vector<Bytes> before;
    DeadlineHeap heap;
    const auto count_changed = [&] {
      before.resize(nodes.size());
      int changed = 0;
      for (std::size_t i = 0; i < nodes.size(); ++i) {
        if (std::memcmp(&before[i], &nodes[i], sizeof(Bytes)) != 0) ++changed;
        std::memcpy(&before[i], &nodes[i], sizeof(Bytes));
      }
      return changed;
    };
    for (int i = 0; i < 1 << kLevels; ++i) {
      heap.push(nodes.emplace_back(TimePoint(Duration(i * drift + random() % 1000))));
      ASSERT_LE(count_changed(), 4 * kLevels);
    }
    for (std::size_t i = 0; i < nodes.size(); i += 2) {
      heap.remove(nodes[i]);
      ASSERT_LE(count_changed(), 4 * kLevels);
    }
    while (DeadlineNode* top = heap.top()) {
      heap.remove(*top);
      ASSERT_LE(count_changed(), 4 * kLevels);
    }
  }
}

}  // namespace
}  // namespace weft::internal
