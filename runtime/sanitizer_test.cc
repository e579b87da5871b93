// The sanitizers still see a user's faults through goroutine switches.

#include <gtest/gtest.h>

#include <atomic>
#include <memory>

#include "weft/channel/chan.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/test_support.h"

namespace weft::internal {
namespace {

// Two goroutines write one variable, in an order that nothing they synchronise with decides.
// `hold_thread` keeps the first on its thread until the second has run, which is then on another.
void race(int procs, bool hold_thread) {
  static volatile int shared = 0;
  std::atomic<int> step = 0;
  const auto write = [&](int i) {
    shared = shared + i;
    step.fetch_add(1, std::memory_order_relaxed);
    while (hold_thread && step.load(std::memory_order_relaxed) < 2) {
    }
  };
  run([&] { go_and_wait(2, write); }, {.procs = procs, .max_threads = hold_thread ? 10 : procs});
  _exit(0);
}

// Whether TSan halts at a report depends on its options.
bool any_status(int /*status*/) { return true; }

TEST(Tsan, ReportsARaceBetweenGoroutinesOnTwoProcessors) {
  if (!kTsan) GTEST_SKIP() << "needs --config=tsan";
  EXPECT_EXIT(race(2, true), any_status, "ThreadSanitizer: data race");
}

// A switch orders the two goroutines for TSan, as it does for the thread's errno and thread-locals,
// which would otherwise all be reported. docs/debugging.md tells users of this blind spot.
TEST(Tsan, MissesARaceBetweenGoroutinesThatShareAThread) {
  if (!kTsan) GTEST_SKIP() << "needs --config=tsan";
  EXPECT_EXIT(race(1, false), testing::ExitedWithCode(0), "^(weft: warning[^\n]*\n)?$");
}

TEST(Asan, ReportsAUseAfterFreeInAGoroutineThatHasWaited) {
  if (!kAsan) GTEST_SKIP() << "needs --config=asan";
  const auto use_after_free = [] {
    auto owner = std::make_unique<int>(1);
    const Chan<int> freed;
    go([freed, dangling = owner.get()] { freed.send(freed.recv().value_or(0) + *dangling); });
    yield();
    owner.reset();
    freed.send(0);
    freed.recv();
  };
  EXPECT_DEATH(run(use_after_free), "AddressSanitizer: heap-use-after-free");
}

}  // namespace
}  // namespace weft::internal
