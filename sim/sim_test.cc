// Schedules, time, reports and replays.

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <cstdlib>
#include <functional>
#include <memory>
#include <mutex>
#include <set>
#include <shared_mutex>
#include <sstream>
#include <vector>

#include "weft/sim/test_support.h"

namespace weft::sim {
namespace {

std::string line(int number) { return "sim_test.cc:" + std::to_string(number); }

// What `observe` returns, over all the runs.
template <typename Observe>
auto outcomes(Observe observe, int runs = 200) {
  std::set<decltype(observe())> seen;
  EXPECT_TRUE(explore([&] { seen.insert(observe()); }, {.runs = runs}).passed());
  return seen;
}

void start_bystanders(TaskGroup& group) {
  for (int i = 0; i < 12; ++i) {
    group.go([] {
      Mutex own;
      for (int step = 0; step < 50; ++step) const std::lock_guard guard(own);
    });
  }
}

// Each of the two must stop at one place, after a head start that uniform choice would never give.
void three_steps_in_order() {
  int stage = 0;
  const auto idle = [](int steps) {
    while (steps-- > 0) yield();
  };
  TaskGroup group;
  start_bystanders(group);
  group.go({.name = "first"}, [&] {
    idle(20);
    stage = 1;
    idle(3);
    require(std::exchange(stage, 0) != 2, "three steps");
  });
  group.go({.name = "second"}, [&] {
    if (stage == 1) stage = 2;
    idle(3);
    if (stage == 2) stage = 0;
  });
  group.wait();
}

// --- Schedules.

TEST(Schedule, AnotherGoroutineMayRunBeforeEveryKindOfCall) {
  struct Things {
    Chan<int> chan{1};
    Mutex held;
    Mutex free;
    SharedMutex shared;
    Semaphore semaphore{1};
    WaitGroup pending;
    CondVar condition;
    Ticker ticker{1s};
    Timer timer{1h, [] {}};
    Future<void> future = async([] {});
    TaskGroup group;
  };
  const std::vector<void (*)(Things&)> calls = {
      [](Things& t) { t.chan.send(1); },
      [](Things& t) { static_cast<void>(t.chan.try_send(1)); },
      [](Things& t) { static_cast<void>(t.chan.try_recv()); },
      [](Things& t) { t.chan.size(); },
      [](Things& t) { t.chan.close(); },
      [](Things& t) { t.held.unlock(); },
      [](Things& t) { static_cast<void>(t.free.try_lock()); },
      [](Things& t) { static_cast<void>(t.shared.try_lock_shared()); },
      [](Things& t) { t.semaphore.release(); },
      [](Things& t) { static_cast<void>(t.semaphore.try_acquire()); },
      [](Things& t) { t.pending.add(); },
      [](Things& t) { t.condition.notify_all(); },
      [](Things& t) { t.ticker.stop(); },
      [](Things& t) { t.timer.cancel(); },
      [](Things& t) { t.future.ready(); },
      [](Things& t) { t.group.request_stop(); },
      [](Things&) { go([] {}); },
      [](Things&) { blocking([] {}); },
      [](Things&) { net::listen(":1").IgnoreError(); },
  };
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const auto main = [&] {
      Things things;
      things.held.lock();
      bool inside = false;
      Future<void> observer = async([&] { require(!inside); });
      inside = true;
      calls[i](things);
      inside = false;
      observer.get();
    };
    EXPECT_FALSE(explore(main).passed()) << "call " << i;
  }
}

TEST(Schedule, FindsThreeStepsInOrderAmongBusyBystandersAndShrinksThemAway) {
  if (internal::kTsan) GTEST_SKIP() << "thousands of goroutines take too long";
  for (std::uint64_t seed = 1; seed <= 3; ++seed) {
    const Result result = explore(three_steps_in_order, {.runs = 2000, .seed = seed});
    EXPECT_TRUE(says(result.failure, {"three steps"}));
    EXPECT_LT(result.replay.size(), 60U) << result;
  }
}

TEST(Schedule, TheSeedDecidesEverything) {
  const auto history = [](std::uint64_t seed) {
    std::string text;
    const auto main = [&] {
      const Chan<int> one(9);
      const Chan<int> other(9);
      parallel_for(0, 6, [&](int i) {
        select(on_send(one, i, [&] { text += 'a'; }), on_send(other, i, [&] { text += 'b'; }));
        text += std::to_string(goroutine_id() + stats().spawns);
      });
    };
    EXPECT_TRUE(explore(main, {.runs = 20, .seed = seed}).passed());
    return text;
  };
  EXPECT_EQ(history(7), history(7));
  EXPECT_NE(history(7), history(8));
}

WEFT_SIM_TEST(Schedule, GoroutinesThatPollDoNotStarveTheOneTheyWaitFor, {.runs = 12}) {
  int turn = 0;
  TaskGroup group;
  for (int i = 0; i < 5; ++i) {
    group.go([&, i] {
      for (int round = 0; round < 20; ++round, ++turn) {
        while (turn % 5 != i) yield();
      }
    });
  }
  group.wait();
}

WEFT_SIM_TEST(Schedule, CallsThatNeverWaitAreSafeUnderAStdMutex, {.runs = kSomeRuns}) {
  std::mutex mutex;
  const Chan<int> chan(4);
  parallel_for(0, 4, [&](int i) {
    const std::lock_guard guard(mutex);
    EXPECT_EQ(chan.try_send(i), ChanStatus::kOk);
  });
}

WEFT_SIM_TEST(Schedule, AStopCallbackEndsBeforeItsDestructorDoes, {.runs = kSomeRuns}) {
  std::stop_source stop;
  const Future<void> stopper = async([&] { stop.request_stop(); });
  bool running = false;
  {
    const Chan<int> chan;
    const std::stop_callback on_stop(stop.get_token(), [&] {
      running = true;
      chan.close();
      running = false;
    });
    yield();
  }
  EXPECT_FALSE(running);
}

TEST(Schedule, FindsRacesThatFollowACancellation) {
  const auto check_then_send = [] {
    const Timeout limit(1s);
    const Chan<int> out(1);
    parallel_for(0, 2, [&](int /*i*/) {
      sleep_for(1h, limit.token());
      if (out.size() == 0) require(out.try_send(1) == ChanStatus::kOk, "both saw room");
    });
  };
  EXPECT_TRUE(fails_with(check_then_send, {"both saw room"}));

  const auto stop_then_send = [] {
    const Chan<int> chan(1);
    TaskGroup group;
    group.go([&](const std::stop_token& stop) {
      sleep_for(1h, stop);
      require(chan.size() == 1, "not sent yet");
    });
    group.request_stop();
    require(chan.try_send(1) == ChanStatus::kOk);
    group.wait();
  };
  EXPECT_TRUE(fails_with(stop_then_send, {"not sent yet"}));
}

WEFT_SIM_TEST(Schedule, NoOtherRunsInsideALockAnInitialiserOrAPin, {.runs = kSomeRuns}) {
  static thread_local int pinned = 0;
  std::shared_mutex mutex;
  std::once_flag once;
  const Chan<int> chan(4);
  const Chan<int> done;
  parallel_for(0, 2, [&](int i) {
    if (!internal::kTsan) {  // Clang's has guard functions of its own.
      static const bool sent = Chan<int>(1).try_send(1) == ChanStatus::kOk;
      EXPECT_TRUE(sent);
    }
    std::call_once(once, [&] { done.close(); });
    mutex.lock();
    EXPECT_EQ(chan.try_send(i), ChanStatus::kOk);
    mutex.unlock();
    const PinThread pin;
    pinned = i;
    EXPECT_EQ(chan.try_send(i), ChanStatus::kOk);
    EXPECT_EQ(pinned, i);
  });
}

WEFT_SIM_TEST(Schedule, EachGoroutineKeepsItsErrnoAndLocals, {.runs = kSomeRuns}) {
  const GoroutineLocal<int> local;
  TaskGroup group;
  for (int i = 1; i <= 3; ++i) {
    group.go([&, i] {
      errno = *local = i;
      const Chan<int> chan;
      chan.close();
      EXPECT_TRUE(errno == i && *local == i);
    });
  }
  group.wait();
}

// --- Time.

WEFT_SIM_TEST(Time, AMonthPassesAndEveryClockAgrees, {.runs = 2}) {
  const TimePoint start = now();
  const auto date = std::chrono::system_clock::now();
  const Timeout month(30 * 24h + 1s);
  int ticks = 0;
  for (Ticker ticker(1h); ticker.wait(month.token());) ++ticks;
  EXPECT_EQ(ticks, 720);
  EXPECT_EQ(now() - start, 720h + 1s);
  sleep_until(date + 721h);
  EXPECT_EQ(now() - start, 721h);
}

TEST(Time, TimersThatAreDueTogetherFireInAnyOrder) {
  const auto orders = outcomes([] {
    std::string order;
    const Timer timer(1s, [&] { order += 't'; });
    parallel_for(0, 2, [&](int i) {
      sleep_until(TimePoint(24h + 1s));
      order += static_cast<char>('a' + i);
    });
    sleep_for(1s);
    return order;
  });
  EXPECT_EQ(orders.size(), 6U);
}

TEST(Time, ATimeoutRacesWithASendThatIsDueWithIt) {
  const auto received = outcomes([] {
    const Chan<int> chan(1);
    const Timer sender(1s, [chan] { chan.send(1); });
    return static_cast<bool>(chan.recv_for(1s));
  });
  EXPECT_EQ(received.size(), 2U);
}

// The shipped Timer, in every order of its visit, a reset and a cancel.
WEFT_SIM_TEST(Time, ATimerRunsOnceForEachSettingThatWasNotWithdrawn, {.runs = kSomeRuns}) {
  int runs = 0;
  int promised = 2;
  Timer timer(1s, [&] { ++runs; });
  parallel_for(0, 2, [&](int i) {
    sleep_for(1s);
    if (i == 0 && timer.reset(0s)) --promised;
  });
  if (timer.cancel()) --promised;
  sleep_for(1h);
  EXPECT_EQ(runs, promised);
}

// --- Reports.

TEST(Report, ADeadlockSaysWhoWaitsWhereAndWhoHolds) {
  constexpr int kLine = __LINE__;
  const auto main = [] {
    Mutex one;
    Mutex other;
    const auto take = [](Mutex& first, Mutex& second) {
      const std::lock_guard outer(first);
      const std::lock_guard inner(second);
    };
    const Future<void> left = async({.name = "left"}, [&] { take(one, other); });
    sleep_for(0s);
    const Future<void> right = async({.name = "right"}, [&] { take(other, one); });
  };
  EXPECT_TRUE(
      fails_with(main, {"deadlock", "waits on future #1", "whose task is goroutine 3",
                        "waits on mutex #2 at ", line(kLine + 6) + "\n    held by goroutine 3",
                        "held by goroutine 2 \"left\", which took it at ", line(kLine + 5)}));
}

TEST(Report, ALeakShowsTheStepsWithNamesLinesAndTimes) {
  constexpr int kLine = __LINE__;
  const auto main = [] {
    const Chan<int> answer;
    go({.name = "slow"}, [answer] {
      sleep_for(90s);
      answer.send(1);
    });
    static_cast<void>(answer.recv_for(1s));
  };
  EXPECT_TRUE(fails_with(main, {"leak", "\"slow\"", "waits on channel send", line(kLine + 5)}));
  std::ostringstream report;
  report << explore(main);
  EXPECT_TRUE(says(report.str(), {"1m30s", "Chan::recv", line(kLine + 7), "WEFT_SIM_REPLAY=1."}));
}

TEST(Report, EachWayToFailIsNamedAndTheProcessGoesOn) {
  EXPECT_TRUE(fails_with([] { go({.name = "g"}, [] { require(false, "oops"); }); },
                         {"uncaught exception", "\"g\"", "std::runtime_error: oops"}));
  EXPECT_TRUE(fails_with([] { throw 7; }, {"uncaught exception", "\"main\"", "int"}));
  EXPECT_TRUE(
      fails_with([] { Mutex().unlock(); }, {"unlock of an unlocked Mutex", "sim_test.cc:"}));
  EXPECT_TRUE(fails_with([] { WaitGroup().done(); }, {"negative"}));
  EXPECT_TRUE(
      fails_with([] { async([] { require(false, "lost"); }); }, {"no wait collected: lost"}));
  EXPECT_TRUE(
      fails_with([]() noexcept { require(false, "thrown"); }, {"std::terminate", "thrown"}));
  EXPECT_TRUE(fails_with([] { sleep_for(Duration::max()); }, {"deadlock", "sleep"}));
  const auto tick_for_ever = [] {
    go([] {
      for (Ticker ticker(1s); ticker.wait();) {
      }
    });
  };
  EXPECT_TRUE(fails_with(tick_for_ever, {"too many steps", "never end"}, {.max_steps = 10'000}));
#ifndef NDEBUG
  EXPECT_TRUE(fails_with([] { assert(procs() < 0); }, {"assert(procs() < 0)"}));
#endif
}

TEST(Report, AFailedExpectationFailsTheTestOnceWithItsReplay) {
  const auto main = [] {
    int count = 0;
    parallel_for(0, 2, [&](int /*i*/) {
      const int seen = count;
      yield();
      count = seen + 1;
    });
    EXPECT_EQ(count, 2) << "an update was lost";
  };
  testing::TestPartResultArray failures;
  {
    const testing::ScopedFakeTestPartResultReporter catcher(&failures);
    WEFT_EXPECT_SIM(main);
  }
  ASSERT_EQ(failures.size(), 1);
  EXPECT_TRUE(
      says(failures.GetTestPartResult(0).message(), {"an update was lost", "WEFT_SIM_REPLAY="}));
}

TEST(Report, NothingOfAFailedRunIsDestroyed) {
  static const auto shared = std::make_shared<int>();
  int runs = 0;
  const auto main = [&] {
    ++runs;
    const auto copy = shared;
    Chan<int>().recv();
  };
  EXPECT_FALSE(explore(main).passed());
  EXPECT_EQ(shared.use_count(), 1 + runs);
}

// --- Replays.

void lose_a_race(int& runs, int extra_steps) {
  ++runs;
  while (extra_steps-- > 0) yield();
  bool ready = false;
  Future<void> user = async([&] { require(ready); });
  ready = true;
  user.get();
}

TEST(Replay, TheEnvironmentReplacesTheSearchWithOneRun) {
  int runs = 0;
  const auto main = [&] { lose_a_race(runs, 0); };
  const Result found = explore(main);
  runs = 0;
  setenv("WEFT_SIM_REPLAY", found.replay.c_str(), 1);
  const Result again = explore(main, {.seed = 99});
  unsetenv("WEFT_SIM_REPLAY");
  EXPECT_TRUE(says(again.failure, {"not so"}));
  EXPECT_EQ(again.replay, found.replay);
  EXPECT_EQ(runs, 1);
}

TEST(Replay, SaysSoIfItTakesAnotherPath) {
  int runs = 0;
  const Result found = explore([&] { lose_a_race(runs, 0); });
  EXPECT_TRUE(says(replay([&] { lose_a_race(runs, 5); }, found.replay).failure, {"another path"}));
  EXPECT_TRUE(says(replay([] {}, found.replay).failure, {"another path"}));
  runs = 0;
  EXPECT_TRUE(
      says(explore([&] { require(++runs != 3, "third"); }).failure, {"third", "another path"}));
}

TEST(Replay, RefusesATextThatIsCutOrMadeUp) {
  int runs = 0;
  const auto main = [&] { lose_a_race(runs, 0); };
  const std::string whole = explore(main).replay;
  runs = 0;
  for (std::size_t size = 0; size < whole.size(); ++size) {
    EXPECT_TRUE(says(replay(main, whole.substr(0, size)).failure, {"not a valid replay"}));
  }
  EXPECT_TRUE(says(replay(main, "1.____________").failure, {"not a valid replay"}));
  EXPECT_EQ(runs, 0);
}

TEST(Replay, StaysShortWhereThePlanIsLong) {
  if (internal::kTsan || internal::kAsan) GTEST_SKIP() << "the shrinking takes too long";
  const auto main = [] {
    std::vector<int> order;
    parallel_for(0, 2, [&](int i) {
      for (int turn = 0; turn < 700; ++turn, yield()) order.push_back(i);
    });
    order.erase(std::unique(order.begin(), order.end()), order.end());
    require(order.size() < 450, "many switches");
  };
  const Options options = {.seed = 1ULL << 40, .network = {.delay = 1ms, .resets = 0.5}};
  EXPECT_LT(explore(main, options).replay.size(), 100U);
  EXPECT_TRUE(fails_with(main, {"many switches"}, options));
}

TEST(Replay, AnAddressInAFailureIsNoSignOfAnotherPath) {
  const auto main = [] {
    const int on_this_runs_stack = 0;
    std::ostringstream text;
    text << "at " << &on_this_runs_stack;
    throw std::runtime_error(text.str());
  };
  EXPECT_FALSE(says(explore(main).failure, {"not deterministic"}));
}

TEST(Explore, ASkipReachesGoogleTest) {
  testing::TestPartResultArray parts;
  {
    const testing::ScopedFakeTestPartResultReporter catcher(&parts);
    WEFT_EXPECT_SIM([] { GTEST_SKIP() << "not here"; }, {.runs = 2});
  }
  ASSERT_EQ(parts.size(), 1);
  EXPECT_TRUE(parts.GetTestPartResult(0).skipped());
}

TEST(Explore, RefusesBadOptionsAndCallers) {
  EXPECT_THROW(explore([] {}, {.runs = 0}), std::invalid_argument);
  EXPECT_THROW(explore([] {}, {.network = {.resets = 2}}), std::invalid_argument);
  EXPECT_THROW(explore([] {}, {.network = {.delay = -1s}}), std::invalid_argument);
  EXPECT_THROW(run([] { explore([] {}); }), std::logic_error);
  EXPECT_THROW(partition("a", "b"), std::logic_error);
  EXPECT_TRUE(fails_with([] { explore([] {}); }, {"started from a goroutine"}));
}

}  // namespace
}  // namespace weft::sim
