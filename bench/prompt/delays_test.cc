#include "weft/bench/prompt/delays.h"

#include <gtest/gtest.h>

namespace weft::bench {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""us;

TEST(Delays, OneStallCountsForAsLongAsItLasted) {
  std::vector<Clock::duration> delays(1000, 10us);
  delays.push_back(40ms);
  EXPECT_EQ(p95_by_time(delays), 10us);
  delays.back() = 60ms;
  EXPECT_EQ(p95_by_time(delays), 60ms);
}

}  // namespace
}  // namespace weft::bench
