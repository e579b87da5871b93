#include "weft/bench/queues/line_directory.h"

#include <gtest/gtest.h>

namespace weft::bench {
namespace {

TEST(LineDirectory, WritesToSeparateLinesAreNotShared) {
  LineDirectory lines;
  lines.record(0, 56, 8, Access::kWrite);
  lines.record(1, 64, 8, Access::kLockedWrite);
  EXPECT_EQ(lines.counts().shared_writes, 0U);
  EXPECT_EQ(lines.counts().invalidations, 0U);
  EXPECT_EQ(lines.counts().locked, 1U);
}

TEST(LineDirectory, OnlyTheFirstWriteAfterAnotherThreadsReadInvalidates) {
  LineDirectory lines;
  lines.record(0, 0, 8, Access::kWrite);
  lines.record(63, 32, 8, Access::kRead);
  lines.record(0, 0, 8, Access::kWrite);
  lines.record(0, 0, 8, Access::kWrite);
  EXPECT_EQ(lines.counts().shared_writes, 3U);
  EXPECT_EQ(lines.counts().invalidations, 1U);
}

TEST(LineDirectory, ARestartKeepsTheCachesAndAnAccessMaySpanLines) {
  LineDirectory lines;
  lines.record(0, 60, 8, Access::kWrite);
  lines.restart();
  lines.record(1, 0, 192, Access::kWrite);
  EXPECT_EQ(lines.counts().shared_writes, 2U);
  EXPECT_EQ(lines.counts().invalidations, 2U);
}

}  // namespace
}  // namespace weft::bench
