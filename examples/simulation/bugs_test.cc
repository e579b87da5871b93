#include "weft/examples/simulation/bugs.h"

#include <gtest/gtest.h>

#include "weft/sim/gtest.h"

namespace bugs_example {
namespace {

class EachBug : public testing::TestWithParam<std::size_t> {
 protected:
  const Bug& bug_ = kBugs.at(GetParam());
};

TEST_P(EachBug, IsFoundAndReplayed) {
  const auto main = [&] { bug_.run(/*repaired=*/false); };
  const weft::sim::Result found = weft::sim::explore(main);
  EXPECT_NE(found.failure.find(bug_.symptom), std::string::npos) << found;
  const weft::sim::Result again = weft::sim::replay(main, found.replay);
  EXPECT_NE(again.failure.find(bug_.symptom), std::string::npos) << again;
  EXPECT_EQ(again.trace, found.trace);
}

TEST_P(EachBug, PassesOnceRepaired) {
  WEFT_EXPECT_SIM([&] { bug_.run(/*repaired=*/true); },
                  {.runs = weft::internal::kTsan ? 50 : 1000});
}

INSTANTIATE_TEST_SUITE_P(Studies, EachBug, testing::Range(std::size_t{0}, kBugs.size()));

}  // namespace
}  // namespace bugs_example
