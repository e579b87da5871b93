#include "weft/runtime/timer.h"

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "weft/channel/chan.h"
#include "weft/channel/select.h"
#include "weft/runtime/goroutine_local.h"
#include "weft/runtime/task_group.h"
#include "weft/runtime/tests/test_support.h"
#include "weft/runtime/timeout.h"
#include "weft/sync/sleep.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""us;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""h;

using Timers = WithProcs;
WEFT_WITH_1_2_AND_8_PROCS(Timers);

TEST_P(Timers, RunTheirFunctionInAGoroutineOnTimeAndAgainAfterAReset) {
  Runtime(options()).run([] {
    const Chan<TimePoint> fired;
    const TimePoint start = now();
    Timer timer(5ms, [fired, only_moves = std::make_unique<int>()] {
      EXPECT_NE(goroutine_id(), 0U);
      fired.send(now());
    });
    EXPECT_GE(*fired.recv() - start, 5ms);
    EXPECT_FALSE(timer.cancel());
    EXPECT_FALSE(timer.reset(1h));
    EXPECT_TRUE(timer.reset(std::chrono::system_clock::now() + 1ms));
    fired.recv();
  });
}

TEST_P(Timers, HaveNoGoroutineWhileTheyWaitAndLetGoOfTheirCaptures) {
  Runtime(options()).run([] {
    const auto capture = std::make_shared<int>();
    std::vector<Timer> timers;
    std::deque<Timeout> timeouts;
    for (int i = 0; i < 1000; ++i) {
      timers.emplace_back(1h, [capture] { ADD_FAILURE(); });
      timeouts.emplace_back(1h);
    }
    EXPECT_EQ(stats().spawns, 1U);
    EXPECT_TRUE(timers[0].cancel() && timers[0].cancel());
    timers.clear();
    EXPECT_EQ(capture.use_count(), 1);
  });
}

TEST_P(Timers, RunExactlyIfTheirCancelCameTooLate) {
  std::atomic<int> owed = 0;
  Runtime(options()).run([&] {
    go_and_wait(8, [&](int /*i*/) {
      for (int round = 0; round < scaled(1000); ++round) {
        Timer timer(round % 4 * 20us, [&] { --owed; });
        round % 2 == 0 ? yield() : sleep_for(round % 3 * 20us);
        if (!timer.cancel()) ++owed;
      }
    });
  });
  EXPECT_EQ(owed, 0);
}

// Each comes due about when its runtime drains. It then runs to its end, or not at all.
TEST_P(Timers, MayOutliveTheirRuntime) {
  for (int round = 0; round < scaled(100); ++round) {
    std::atomic<int> steps = 0;
    const auto work = [&] {
      ++steps;
      sleep_for(1h, Timeout(50us).token());
      ++steps;
    };
    Timer timer = run([&] { return Timer(round * 2us, work); }, options());
    EXPECT_EQ(steps, timer.cancel() ? 0 : 2);
    timer.reset(0us);
    EXPECT_TRUE(timer.cancel());
  }
}

TEST(Timer, IsResetFromAPlainThread) {
  Runtime runtime({.procs = 2});
  const Chan<int> fired;
  Timer timer(runtime, 1h, [fired] { fired.send(procs()); });
  EXPECT_TRUE(timer.reset(1ms));
  EXPECT_EQ(fired.recv(), 2);
}

// Those resets share a visit, which may be anywhere on its way when the last one comes.
TEST(Timer, KeepsTheLastOfManyResetsFromAPlainThread) {
  Runtime runtime({.procs = 2});
  const Chan<bool> fired(1);
  Timer timer(runtime, 1h, [fired] { fired.send(true); });
  for (int round = 0; round < scaled(1000); ++round) {
    for (int i = 0; i < round % 50; ++i) timer.reset(1h);
    timer.reset(round % 2 * 20us);
    ASSERT_TRUE(select(on_recv(fired, [](auto) { return true; }),
                       on_timeout(std::chrono::seconds(20), [] { return false; })));
  }
  EXPECT_FALSE(timer.cancel());
}

TEST(Timer, MayBeDestroyedByItsOwnFunction) {
  run([] {
    const Chan<std::string> done;
    std::optional<Timer> timer(std::in_place, 1h, [&, done, text = std::string(100, 'x')] {
      done.recv();
      timer.reset();
      done.send(text);
    });
    timer->reset(0ms);
    done.send("");
    EXPECT_EQ(done.recv(), std::string(100, 'x'));
    EXPECT_THROW(Timer().reset(1h), std::logic_error);
  });
}

TEST(Timeout, StopsOnTimeOrWithItsParentAndSaysWhich) {
  const auto check = [] {
    const TimePoint start = now();
    const Timeout outer(5ms);
    const Timeout inner(1h, outer.token());
    EXPECT_FALSE(sleep_for(1h, inner.token()));
    EXPECT_GE(now() - start, 5ms);
    EXPECT_TRUE(outer.expired() && !inner.expired());

    const Timeout late(start, outer.token());
    EXPECT_TRUE(late.token().stop_requested() && !late.expired());
    const Timeout passed(-1h);
    EXPECT_TRUE(passed.token().stop_requested() && passed.expired());
    EXPECT_FALSE(Timeout(std::chrono::hours::max()).expired());
  };
  run(check);
  check();  // On a plain thread.
}

TEST(Timeout, StopsALoopThatHasTheOnlyProcessor) {
  Hog hog;
  Runtime({.procs = 1}).run([&] {
    const Timeout limit(2ms);
    for (const std::stop_token stop = limit.token(); !stop.stop_requested() && hog.goes_on();) {
    }
  });
  EXPECT_TRUE(hog.gave_way());
}

TEST(Timeout, NestsDeeperThanAStackWouldAllow) {
  run([] {
    std::deque<Timeout> chain;
    std::stop_source root;
    chain.emplace_back(1h, root.get_token());
    for (int i = 0; i < scaled(50'000); ++i) chain.emplace_back(1h, chain.back().token());
    const Timer stopper(0ms, [root]() mutable { root.request_stop(); });
    EXPECT_FALSE(sleep_for(1h, chain.back().token()));
  });
}

TEST(Timer, OnAPlainThreadLetsGoOfItsCapturesAtOnce) {
  const auto capture = std::make_shared<int>();
  for (int i = 0; i < 100; ++i) {
    Timer(1h, [capture] {}).cancel();
    EXPECT_EQ(capture.use_count(), 1);
  }
}

TEST(Timeout, HasExpiredIfItsDeadlineCameBeforeItsParentsStop) {
  run([] {
    std::stop_source parent;
    const Timeout limit(20us, parent.get_token());
    while (now() < limit.deadline()) {
    }
    parent.request_stop();
    EXPECT_TRUE(limit.expired());
  });
}

TEST(TimerDeathTest, ADeadlockIsStillFoundBesideTheHelperRuntime) {
  if (kTsan) GTEST_SKIP() << "TSan keeps a thread of its own";
  const auto hang = [] {
    Timeout(1h).expired();
    const Timeout soon(1ms);
    sleep_for(1h, soon.token());
    run([] { Chan<int>().recv(); });
  };
  EXPECT_DEATH(hang(), "deadlock");
}

}  // namespace
}  // namespace weft::internal
