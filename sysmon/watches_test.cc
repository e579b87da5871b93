#include <gtest/gtest.h>

#include <chrono>

#include "weft/sysmon/calm_watch.h"
#include "weft/sysmon/loan_watch.h"
#include "weft/sysmon/slice_watch.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""us;

using Verdict = SliceWatch::Verdict;

// A P whose task is running while other work waits, and the thread that holds it.
class SliceWatchTest : public testing::Test {
 public:
  Duration cpu_time() const {
    ++probes;
    return cpu;
  }
  ThreadState state() const { return thread_state; }

  // Looks after `wall` has passed, of which the thread computed for `used`.
  Verdict after(Duration wall, Duration used) {
    seen.now += wall;
    cpu += used;
    judgement = watch.judge(seen, *this);
    return judgement.verdict;
  }

  void SetUp() override { ASSERT_EQ(after(0ms, 0ms), Verdict::kLeave); }

  SliceWatch watch;
  SliceWatch::Observation seen{.now = TimePoint(std::chrono::hours(1)),
                               .in_task = true,
                               .work_waits = true,
                               .wanted = true,
                               .patience = 2ms};
  SliceWatch::Judgement judgement;
  Duration cpu{};
  ThreadState thread_state = ThreadState::kRunnable;
  mutable int probes = 0;
};

TEST_F(SliceWatchTest, AsksAtTheEndOfTheSliceAndTakesWhenPatienceRunsOut) {
  EXPECT_EQ(after(9ms, 9ms), Verdict::kLeave);
  EXPECT_EQ(judgement.again_by, seen.now + 1ms);
  EXPECT_EQ(after(1ms, 1ms), Verdict::kAsk);
  EXPECT_EQ(judgement.again_by, seen.now + 2ms);
  EXPECT_EQ(after(1ms, 1ms), Verdict::kAsk);
  EXPECT_EQ(after(1ms, 1ms), Verdict::kTakeComputing);
}

TEST_F(SliceWatchTest, DescheduledIsNotBlocked) {
  for (int look = 0; look < 100; ++look) EXPECT_EQ(after(10ms, 0ms), Verdict::kAsk);
}

TEST_F(SliceWatchTest, SleepingThreadLosesAWantedProcessorAtTheSecondLook) {
  thread_state = ThreadState::kAsleep;
  EXPECT_EQ(after(20us, 0us), Verdict::kTakeBlocked);
}

TEST_F(SliceWatchTest, ThreadThatMostlyComputesIsNotBlocked) {
  thread_state = ThreadState::kAsleep;
  EXPECT_EQ(after(1ms, 600us), Verdict::kLeave);
}

TEST_F(SliceWatchTest, ThreadInsideTheRuntimeIsNotBlocked) {
  thread_state = ThreadState::kAsleep;
  seen.in_task = false;
  EXPECT_EQ(after(1ms, 0ms), Verdict::kLeave);
}

TEST_F(SliceWatchTest, UnwantedProcessorLeavesASleepingThreadOnlyAfterASlice) {
  thread_state = ThreadState::kAsleep;
  seen.work_waits = seen.wanted = false;
  probes = 0;
  EXPECT_EQ(after(9ms, 0ms), Verdict::kLeave);
  EXPECT_EQ(probes, 0);
  EXPECT_EQ(after(1ms, 0ms), Verdict::kTakeBlocked);
}

TEST_F(SliceWatchTest, LoopKeepsItsProcessorWhileNobodyNeedsIt) {
  seen.work_waits = seen.wanted = false;
  for (int look = 0; look < 5; ++look) EXPECT_EQ(after(10ms, 10ms), Verdict::kLeave);
  seen.work_waits = true;  // But another P is free to take that work.
  for (int look = 0; look < 5; ++look) EXPECT_EQ(after(10ms, 10ms), Verdict::kAsk);
}

TEST_F(SliceWatchTest, TasksThatShareASliceAreAskedButNeverForced) {
  for (int look = 0; look < 5; ++look) {
    ++seen.run;
    EXPECT_EQ(after(10ms, 10ms), Verdict::kAsk);
  }
  ++seen.slice;
  EXPECT_EQ(after(10ms, 10ms), Verdict::kLeave);
}

TEST_F(SliceWatchTest, DeclaredCallLosesItsProcessorOnlyIfItIsSlow) {
  for (int look = 0; look < 5; ++look) {
    ++seen.call;
    EXPECT_EQ(after(100us, 100us), Verdict::kLeave);
  }
  EXPECT_EQ(after(100us, 100us), Verdict::kTakeBlocked);
}

TEST_F(SliceWatchTest, WithoutProcOnlyAStoppedClockMeansBlocked) {
  thread_state = ThreadState::kUnknown;
  EXPECT_EQ(after(1ms, 1us), Verdict::kLeave);
  EXPECT_EQ(after(1ms, 0us), Verdict::kTakeBlocked);
}

TEST_F(SliceWatchTest, LoansDoNotRenewTheLendersPatience) {
  EXPECT_EQ(after(10ms, 10ms), Verdict::kAsk);
  watch.note_loan();
  ++seen.run;
  EXPECT_EQ(after(1ms, 1ms), Verdict::kAsk);
  watch.note_loan();
  ++seen.run;
  seen.thread = this;  // This time sysmon sees the borrower.
  EXPECT_EQ(after(1ms, 0ms), Verdict::kAsk);
  ++seen.run;
  seen.thread = nullptr;
  EXPECT_EQ(after(1ms, 1ms), Verdict::kTakeComputing);
}

TEST_F(SliceWatchTest, LoansDoNotHideThatTheLenderIsBlocked) {
  thread_state = ThreadState::kAsleep;
  watch.note_loan();
  ++seen.run;
  EXPECT_EQ(after(500us, 0us), Verdict::kTakeBlocked);
}

// A P that quick work waits for, whose M has just looked.
class LoanWatchTest : public testing::Test {
 public:
  using Verdict = LoanWatch::Verdict;

  Duration cpu_time() const { return cpu; }

  Verdict after(Duration wall, Duration used = {}) {
    seen.now += wall;
    cpu += used;
    judgement = watch.judge(seen, *this);
    seen.asked |= judgement.verdict == Verdict::kAsk;
    return judgement.verdict;
  }

  const TimePoint start{std::chrono::hours(1)};
  LoanWatch watch;
  LoanWatch::Observation seen{.now = start, .looked_at = start, .opens_at = start, .patience = 2ms};
  LoanWatch::Judgement judgement;
  Duration cpu{};
};

TEST_F(LoanWatchTest, LeavesAnAttentiveMachineThenAsksThenBorrows) {
  EXPECT_EQ(after(199us), Verdict::kLeave);
  EXPECT_EQ(after(1us), Verdict::kAsk);
  EXPECT_EQ(judgement.again_by, seen.now + 100us);
  EXPECT_EQ(after(99us), Verdict::kAsk);
  EXPECT_EQ(after(1us), Verdict::kBorrow);
}

TEST_F(LoanWatchTest, AsksAgainOnlyATaskThatHasAnswered) {
  EXPECT_EQ(after(1ms), Verdict::kAsk);
  EXPECT_EQ(after(1ms), Verdict::kBorrow);
  EXPECT_EQ(after(1ms), Verdict::kBorrow);
  seen.asked = false;
  EXPECT_EQ(after(1ms), Verdict::kAsk);
}

TEST_F(LoanWatchTest, WaitsForTheLanesToOpen) {
  seen.opens_at = start + 3ms;
  EXPECT_EQ(after(2ms), Verdict::kLeave);
  EXPECT_EQ(judgement.again_by, seen.opens_at);
  EXPECT_EQ(after(1ms), Verdict::kAsk);
}

TEST_F(LoanWatchTest, BorrowsFromABorrowerOnlyOnceItHasComputedForLong) {
  seen.boosted = true;
  EXPECT_EQ(after(1ms), Verdict::kLeave);
  EXPECT_EQ(after(50ms, 1ms), Verdict::kLeave);
  ++seen.run;
  EXPECT_EQ(after(1ms, 1ms), Verdict::kLeave);
  EXPECT_EQ(after(2ms, 2ms), Verdict::kAsk);
}

TEST(CalmWatch, AllowsLatenessOnlyAfterAnUnbrokenCalm) {
  CalmWatch watch;
  for (int spell = 0; spell < 2; ++spell) {
    for (int look = 1; look < CalmWatch::kCalmLooks; ++look) EXPECT_EQ(watch.lateness(true), 0ms);
    EXPECT_EQ(watch.lateness(true), 1ms);
    EXPECT_EQ(watch.lateness(true), 1ms);
    EXPECT_EQ(watch.lateness(false), 0ms);
  }
}

TEST(Patience, GrowsOnlyPastAFewPreemptedThreadsForEachProcessor) {
  EXPECT_EQ(patience(8, 2), patience(0, 2));
  EXPECT_GT(patience(10, 2), patience(8, 2));
  EXPECT_GT(patience(100, 2), patience(10, 2));
}

}  // namespace
}  // namespace weft::internal
