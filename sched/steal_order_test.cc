#include "weft/sched/steal_order.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <set>
#include <vector>

namespace weft::internal {
namespace {

std::vector<std::uint32_t> victims(std::uint32_t count) {
  std::vector<std::uint32_t> visited;
  for (StealOrder order(count); !order.done();) visited.push_back(order.next());
  return visited;
}

TEST(StealOrder, VisitsEachProcessorOnce) {
  for (const std::uint32_t count : {1, 2, 3, 4, 6, 7, 30, 64, 210, 1024}) {
    std::vector<std::uint32_t> all(count);
    std::iota(all.begin(), all.end(), 0);
    for (int round = 0; round < 20; ++round) {
      std::vector<std::uint32_t> visited = victims(count);
      std::ranges::sort(visited);
      ASSERT_EQ(visited, all);
    }
  }
}

TEST(StealOrder, UsesEveryStartAndStride) {
  std::set<std::vector<std::uint32_t>> orders;
  for (int round = 0; round < 2000; ++round) orders.insert(victims(5));
  EXPECT_EQ(orders.size(), 5U * 4U);
}

}  // namespace
}  // namespace weft::internal
