// The public interface, and C++ inside a goroutine.

#include "weft/runtime/runtime.h"

#include <gtest/gtest.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include "weft/channel/chan.h"
#include "weft/runtime/tests/test_support.h"
#include "weft/sync/sleep.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;

class Goroutines : public WithProcs {};
WEFT_WITH_1_2_AND_8_PROCS(Goroutines);

TEST_P(Goroutines, RunReturnsAMoveOnlyResultAndRethrows) {
  EXPECT_EQ(*run([] { return std::make_unique<int>(procs()); }, options()), GetParam());
  EXPECT_THROW(run([] { throw std::out_of_range("main"); }, options()), std::out_of_range);
}

TEST_P(Goroutines, EachRunsOnceAndRunWaitsForThemAll) {
  std::vector<int> runs(scaled(40'000));
  run(
      [&] {
        for (std::size_t i = 0; i < runs.size(); i += 2) {
          go([&, i] {
            ++runs[i];
            go([&, i] { ++runs[i + 1]; });
          });
        }
      },
      options());
  EXPECT_EQ(runs, std::vector<int>(runs.size(), 1));
}

TEST_P(Goroutines, RuntimeRunWaitsForItsFunctionAlone) {
  const Chan<int> gate;
  int received = 0;
  {
    Runtime runtime(options());
    runtime.run([&] { go([&] { received = gate.recv().value_or(0); }); });
    gate.send(7);
  }
  EXPECT_EQ(received, 7);
}

TEST_P(Goroutines, WorkFromOutsideThreadsRunsThoughEveryWorkerSleeps) {
  Runtime runtime(options());
  const auto submit = [&] {
    for (int i = 0; i < scaled(500); ++i) EXPECT_EQ(runtime.run([i] { return i; }), i);
  };
  const std::jthread other(submit);
  submit();
}

TEST_P(Goroutines, RuntimesFollowEachOtherAndLeaveNoThread) {
  run([] {}, options());
  const std::int64_t threads = process_status("Threads:");
  for (int i = 0; i < scaled(40); ++i) EXPECT_EQ(run([i] { return i; }, options()), i);
  EXPECT_TRUE(eventually([&] { return process_status("Threads:") <= threads; }));
}

TEST_P(Goroutines, RuntimesRunSideBySideAndInsideEachOther) {
  const Chan<int> there;
  const Chan<int> back;
  Runtime echo(options());
  echo.go([&] {
    for (const int value : there) back.send(value + 1);
  });
  const auto count = [&] {
    int value = 0;
    while (value < scaled(1000)) {
      there.send(value);
      value = back.recv().value_or(-1);
    }
    there.close();
    return value;
  };
  EXPECT_EQ(run([&] { return run(count, options()); }, options()), scaled(1000));
}

TEST_P(Goroutines, ClosuresOfAnySizeAndAlignmentAreDestroyedOnce) {
  struct alignas(128) Wide {
    std::array<char, 300> bytes{};
  };
  const auto token = std::make_shared<int>();
  run(
      [&] {
        go([owned = std::make_unique<std::shared_ptr<int>>(token)] { EXPECT_TRUE(*owned); });
        go({.name = std::string(100, 'n'), .stack_limit = 100'000}, [token, wide = Wide{}] {
          EXPECT_EQ(reinterpret_cast<std::uintptr_t>(&wide) % alignof(Wide), 0U);
        });
      },
      options());
  EXPECT_EQ(token.use_count(), 1);
}

TEST_P(Goroutines, AClosureThatCannotBeCopiedStartsNothing) {
  struct Uncopyable {
    Uncopyable() = default;
    Uncopyable(const Uncopyable& /*other*/) { throw std::length_error("copy"); }
    void operator()() const { ADD_FAILURE(); }
  };
  run(
      [] {
        const Uncopyable function;
        EXPECT_THROW(go({.name = "never"}, function), std::length_error);
        EXPECT_EQ(stats().goroutines, 1U);
      },
      options());
}

TEST_P(Goroutines, EachKeepsItsOwnExceptionWhileItWaitsInAHandler) {
  const auto wait_in_catch = [](int i) {
    try {
      try {
        throw std::runtime_error(std::to_string(i));
      } catch (...) {
        sleep_for(1ms);
        throw;
      }
    } catch (const std::runtime_error& error) {
      EXPECT_EQ(error.what(), std::to_string(i));
    }
    EXPECT_FALSE(std::current_exception());
  };
  run([&] { go_and_wait(40, wait_in_catch); }, options());
}

TEST_P(Goroutines, EachCountsItsOwnUncaughtExceptionsWhileItWaitsInADestructor) {
  struct Waits {
    ~Waits() {
      sleep_for(1ms);
      EXPECT_EQ(std::uncaught_exceptions(), expected);
    }
    int expected;
  };
  const auto unwind_if_odd = [](int i) {
    try {
      const Waits waits{i % 2};
      if (i % 2 == 1) throw std::out_of_range(std::to_string(i));
    } catch (const std::out_of_range& error) {
      EXPECT_EQ(error.what(), std::to_string(i));
    }
  };
  run([&] { go_and_wait(40, unwind_if_odd); }, options());
}

TEST_P(Goroutines, BlockingReturnsOnTheSameThreadWithItsErrno) {
  const auto block = [](int i) {
    const pid_t thread = gettid();
    const int result = blocking([i] {
      std::this_thread::sleep_for(3ms);
      sleep_for(1ms);  // A weft wait blocks the thread here.
      errno = 1000 + i;
      return i;
    });
    EXPECT_EQ(errno, 1000 + i);
    EXPECT_EQ(result, i);
    EXPECT_EQ(gettid(), thread);
    EXPECT_THROW(blocking([] { blocking([] { throw std::out_of_range("x"); }); }),
                 std::out_of_range);
  };
  run([&] { go_and_wait(20, block); }, options());
}

TEST_P(Goroutines, APinnedOneHasItsThreadToItself) {
  static thread_local int owner = -1;
  std::mutex mutex;
  int total = 0;
  const auto wait_while_locked = [&](int i) {
    const PinThread pin;
    owner = i;
    const std::lock_guard guard(mutex);
    sleep_for(1ms);
    yield();
    go_and_wait(2, [](int) { EXPECT_EQ(owner, -1); });
    EXPECT_EQ(std::exchange(owner, -1), i);
    ++total;
  };
  run([&] { go_and_wait(12, wait_while_locked); }, options());
  EXPECT_EQ(total, 12);
}

TEST_P(Goroutines, CountersAddUp) {
  Runtime runtime(options());
  runtime.run([] { go_and_wait(100, [](int) { yield(); }); });
  ASSERT_TRUE(eventually([&] { return runtime.stats().goroutines == 0; }));
  const Stats stats = runtime.stats();
  EXPECT_EQ(stats.spawns, 101U);
  EXPECT_GE(stats.threads, GetParam());
  ASSERT_EQ(std::ssize(stats.processors), GetParam());
  std::uint64_t runs = 0;
  for (const ProcessorStats& processor : stats.processors) runs += processor.runs;
  EXPECT_GE(runs, 101U);
}

TEST(Counters, ShowQueueLengths) {
  const auto queued = [] {
    for (int i = 0; i < 300; ++i) go([] {});
    return stats();
  };
  // With no second thread, nothing can take the P and run them meanwhile.
  const Stats stats = run(queued, {.procs = 1, .max_threads = 1});
  EXPECT_GT(stats.global_queue, 0U);
  EXPECT_EQ(stats.global_queue + stats.processors[0].queue, 300U);
}

TEST(OutsideAGoroutine, GoIsRefusedAndTheRestActOnTheThread) {
  EXPECT_THROW(go([] {}), std::logic_error);
  EXPECT_THROW(stats(), std::logic_error);
  const PinThread pin;
  yield();
  EXPECT_EQ(blocking([] { return 3; }), 3);
  EXPECT_EQ(procs(), Runtime().procs());
}

template <typename Action>
bool refuses(const std::string& name, Action action) {
  try {
    action();
  } catch (const std::invalid_argument& error) {
    return std::string(error.what()).find(name) != std::string::npos;
  }
  return false;
}

TEST(BadOptions, AreRefusedByName) {
  const std::vector<std::pair<std::string, Options>> cases = {
      {"procs", {.procs = -1}},
      {"procs", {.procs = 1025}},
      {"max_threads", {.max_threads = 0}},
      {"max_threads", {.procs = 4, .max_threads = 3}},
      {"stack_limit", {.stack_limit = 100}},
      {"stack_limit", {.stack_limit = (1 << 30) + 1}},
      {"idle_release", {.idle_release = -1ms}},
      {"preempt_signal", {.preempt_signal = -1}},
      {"preempt_signal", {.preempt_signal = 999}},
      {"preempt_signal", {.preempt_signal = SIGKILL}},
      {"preempt_signal", {.preempt_signal = SIGSEGV}},
  };
  for (const auto& bad : cases) {
    EXPECT_TRUE(refuses(bad.first, [&] { Runtime{bad.second}; })) << bad.first;
  }
  EXPECT_TRUE(refuses("GoOptions::stack_limit", [] { Runtime().go({.stack_limit = 1}, [] {}); }));
}

// NOLINTBEGIN(concurrency-mt-unsafe): no other thread lives.
TEST(MaxProcsVariable, SetsTheDefaultOrIsRefusedByName) {
  for (const char* bad : {"0", "-2", "1025", "two", "3x", "1.5", "99999999999"}) {
    setenv("WEFT_MAXPROCS", bad, 1);
    EXPECT_TRUE(refuses("WEFT_MAXPROCS", [] { Runtime{}; })) << bad;
  }
  setenv("WEFT_MAXPROCS", "3", 1);
  EXPECT_EQ(Runtime().procs(), 3);
  EXPECT_EQ(Runtime({.procs = 5}).procs(), 5);
  unsetenv("WEFT_MAXPROCS");
}
// NOLINTEND(concurrency-mt-unsafe)

}  // namespace
}  // namespace weft::internal
