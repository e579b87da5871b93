// The parts of base that threads wait on. Built with -fno-exceptions, as users may.

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <thread>

#include "weft/base/asymmetric_fence.h"
#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/event.h"
#include "weft/base/futex.h"
#include "weft/base/idle_threads.h"
#include "weft/base/lock.h"
#include "weft/base/sandbox_testing.h"
#include "weft/base/waiter.h"

namespace weft::internal {
namespace {

using namespace std::chrono_literals;

void yield_until(auto condition) {
  while (!condition()) std::this_thread::yield();
}

TEST(ThreadLocal, IsSeparateForEachThreadAndTag) {
  using First = ThreadLocal<struct FirstTag, int>;
  using Second = ThreadLocal<struct SecondTag, int>;
  First::set(1);
  std::thread([] {
    EXPECT_EQ(First::get(), 0);
    First::set(2);
  }).join();
  EXPECT_EQ(First::get(), 1);
  EXPECT_EQ(Second::get(), 0);
}

TEST(Futex, SleepsOnlyOnTheExpectedValueAndLeavesErrnoAlone) {
  const FutexWord word = 1;
  errno = EDOM;
  EXPECT_TRUE(futex_wait(word, 2));
  EXPECT_FALSE(futex_wait(word, 1, now() + 1ms));
  EXPECT_FALSE(futex_wait(word, 1, TimePoint::min()));
  EXPECT_EQ(errno, EDOM);
}

// The parameter says whether the fences rest on membarrier.
class LockTest : public testing::TestWithParam<bool> {
  void SetUp() override {
    seam::membarrier_enabled = false;
    if (GetParam() && !enable_light_fences()) GTEST_SKIP() << "this kernel refuses membarrier";
  }
};
INSTANTIATE_TEST_SUITE_P(LightFences, LockTest, testing::Bool(), testing::PrintToStringParamName());

TEST_P(LockTest, TryLockFailsOnlyWhileItIsHeld) {
  Lock lock;
  EXPECT_TRUE(lock.try_lock());
  EXPECT_FALSE(lock.try_lock());
  lock.unlock();
  EXPECT_TRUE(lock.try_lock());
}

TEST_P(LockTest, ContendersLoseNoUpdate) {
  constexpr int kRounds = 20'000;
  Lock lock;
  int total = 0;
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int round = 0; round < kRounds; ++round) {
        const std::lock_guard guard(lock);
        const int seen = total;
        if (round % 1000 == 0) std::this_thread::yield();
        total = seen + 1;
      }
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(total, 4 * kRounds);
}

TEST_P(LockTest, EverySleeperGetsItsTurn) {
  LockWord lock;
  Atomic<int> sleepers;
  int turns = 0;
  lock.lock(sleepers);
  std::array<std::thread, 3> threads;
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      lock.lock(sleepers);
      ++turns;
      lock.unlock(sleepers);
    });
  }
  yield_until([&] { return sleepers.load(relaxed) == 3; });
  EXPECT_EQ(turns, 0);
  lock.unlock(sleepers);
  for (std::thread& thread : threads) thread.join();
  EXPECT_EQ(turns, 3);
  EXPECT_EQ(sleepers.load(relaxed), 0);
}

TEST(AsymmetricFenceDeathTest, FallsBackOnceMembarrierIsRefused) {
  if (prctl(PR_GET_SECCOMP) < 0) GTEST_SKIP() << "this kernel has no seccomp";
  const auto fence_in_a_sandbox = [] {
    enable_light_fences();
    refuse_system_call(SYS_membarrier, EPERM);
    heavy_fence();
    std::_Exit(enable_light_fences() ? 1 : 0);
  };
  EXPECT_EXIT(fence_in_a_sandbox(), testing::ExitedWithCode(0), "");
}

TEST(Event, PostsMergeAndAreConsumedOnce) {
  Event event;
  event.post();
  event.post();
  EXPECT_TRUE(event.wait_until(TimePoint::min()));
  const TimePoint deadline = now() + 2ms;
  EXPECT_FALSE(event.wait_until(deadline));
  EXPECT_GE(now(), deadline);
}

TEST(Event, APostPublishesWhatThePosterWrote) {
  constexpr int kRounds = 500;
  Event ping;
  Event pong;
  int ball = 0;
  std::thread other([&] {
    for (int round = 0; round < kRounds; ++round) {
      ping.wait();
      ++ball;
      pong.post();
    }
  });
  for (int round = 0; round < kRounds; ++round) {
    ping.post();
    pong.wait();
    EXPECT_EQ(ball, round + 1);
  }
  other.join();
}

TEST(Waiter, AWakeMayComeBeforeThePark) {
  Waiter waiter;
  waiter.wake();
  EXPECT_TRUE(waiter.park_until(TimePoint::min(), {}));
}

TEST(Waiter, CanParkAgainAfterATimeoutAndThenCountsAsIdle) {
  Waiter waiter;
  const IdleThreads before = IdleThreads::read();
  const TimePoint deadline = now() + 2ms;
  EXPECT_FALSE(waiter.park_until(deadline, {}));
  EXPECT_GE(now(), deadline);
  EXPECT_EQ(IdleThreads::read(), before);

  std::thread waker([&] {
    yield_until([] { return IdleThreads::read().count() == 1; });
    waiter.wake();
  });
  EXPECT_TRUE(waiter.park_until(kNever, {}));
  waker.join();
  EXPECT_EQ(IdleThreads::read().count(), 0);
  EXPECT_NE(IdleThreads::read(), before);
}

TEST(Waiter, SeesWhatItsWakerWroteAndMayThenBeDestroyed) {
  for (int round = 0; round < 200; ++round) {
    auto waiter = std::make_unique<Waiter>();
    int message = -1;
    std::thread waker([&, target = waiter.get()] {
      message = round;
      target->wake();
    });
    // Odd rounds race a timeout against the wake.
    if (round % 2 == 0 || !waiter->park_until(now() + round * 1us, {})) waiter->park({});
    waiter.reset();
    EXPECT_EQ(message, round);
    waker.join();
  }
}

struct FakeTask final : Resumable {
  void resume() override { ++resumes; }
  int resumes = 0;
};

TEST(Waiter, AWakeResumesASuspendedTask) {
  for (const bool has_timer : {false, true}) {
    Waiter waiter;
    FakeTask task;
    EXPECT_TRUE(waiter.commit_suspension(task, has_timer));
    waiter.wake();
    EXPECT_EQ(waiter.expire(), nullptr);
    EXPECT_EQ(task.resumes, 1);
    EXPECT_TRUE(waiter.finish_wait());
  }
}

TEST(Waiter, AWakeNeverResumesATaskThatIsStillOnItsStack) {
  Waiter waiter;
  FakeTask task;
  waiter.wake();
  EXPECT_FALSE(waiter.commit_suspension(task, /*has_timer=*/false));
  EXPECT_EQ(task.resumes, 0);
  EXPECT_TRUE(waiter.finish_wait());
}

TEST(Waiter, AWakeAfterTheTimerIsKeptButResumesNothing) {
  Waiter waiter;
  FakeTask task;
  EXPECT_TRUE(waiter.commit_suspension(task, /*has_timer=*/true));
  EXPECT_EQ(waiter.expire(), &task);
  waiter.wake();
  EXPECT_EQ(task.resumes, 0);
  EXPECT_TRUE(waiter.finish_wait());
}

struct RecordingHook final : WaitHook {
  bool park(Waiter& /*waiter*/, WaitReason reason, TimePoint /*deadline*/) override {
    parked_on = reason.object;
    return true;
  }
  void give_way() override { ++ways_given; }

  const void* parked_on = nullptr;
  int ways_given = 0;
};

TEST(WaitHook, TakesOverParkingAndGivesWayOnlyWhenAsked) {
  RecordingHook hook;
  WaitHook::Slot::set(&hook);
  Waiter waiter;
  waiter.park({.what = "test", .object = &waiter});
  EXPECT_EQ(hook.parked_on, &waiter);

  preemption_point();
  EXPECT_EQ(hook.ways_given, 0);
  hook.ask_to_give_way(true);
  preemption_point();
  EXPECT_EQ(hook.ways_given, 1);
  WaitHook::Slot::set(nullptr);
}

}  // namespace
}  // namespace weft::internal
