// What a simulation cannot control gets a clear failure, and the process goes on.

#include <unistd.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <latch>
#include <memory>
#include <mutex>
#include <new>
#include <thread>

#include "weft/sim/test_support.h"

namespace {
volatile bool allocator_is_locked = false;
}  // namespace

// An allocator that is part of the program, as Clang's sanitizers are. Theirs take its place.
// NOLINTNEXTLINE(misc-new-delete-overloads): it gives nothing to delete.
[[gnu::weak]] void* operator new[](std::size_t /*size*/, std::align_val_t /*alignment*/,
                                   const std::nothrow_t& /*tag*/) noexcept {
  for (int i = 0; i < 30; ++i) allocator_is_locked = true;
  allocator_is_locked = false;
  return nullptr;
}

namespace weft::sim {
namespace {

constexpr Options kImpatient = {.patience = 100ms};

class Limits : public testing::Test {
 protected:
  Limits() { require(pipe(ends_.data()) == 0); }
  ~Limits() override {
    for (const int end : ends_) close(end);
    EXPECT_TRUE(explore([] { async([] { sleep_for(1s); }).get(); }, {.runs = 3}).passed());
  }

  std::array<int, 2> ends_{};
};

TEST_F(Limits, AThreadOrARuntimeIsRefusedBeforeItStarts) {
  EXPECT_TRUE(fails_with([] { std::thread([] { std::abort(); }).join(); },
                         {"real thread", "limits_test.cc:"}));
  EXPECT_TRUE(fails_with([] { run([] {}); }, {"real weft::Runtime"}));
  EXPECT_TRUE(fails_with([] { net::SignalWatch({SIGUSR1}); }, {"SignalWatch"}));
  Runtime outside({.procs = 1});
  EXPECT_TRUE(fails_with([&] { outside.go([] { std::abort(); }); }, {"real weft::Runtime"}));
}

TEST_F(Limits, ARealDescriptorIsRefusedEvenIfItIsReady) {
  EXPECT_TRUE(fails_with([&] { net::wait_writable(ends_[1]).IgnoreError(); }, {"real descriptor"}));
  EXPECT_TRUE(fails_with([&] { net::adopt(ends_[0]).IgnoreError(); }, {"real descriptor"}));
  // Never destroyed, since the failed runs keep shares that LeakSanitizer cannot see.
  static const auto& real = *new net::Listener(net::listen("127.0.0.1:0").value());
  EXPECT_TRUE(fails_with([&] { real.accept().IgnoreError(); }, {"real descriptor"}));
  EXPECT_TRUE(fails_with([&] { select(net::on_readable(real, [] {})); }, {"real descriptor"}));
}

TEST_F(Limits, AThreadFromOutsideIsNotWaitedForAndMayNotWakeAGoroutine) {
  const Chan<int> chan;
  std::latch asked(1);
  std::atomic<bool> sent = false;
  const std::jthread outsider([&] {
    asked.wait();
    chan.send(1);
    sent = true;
  });
  EXPECT_TRUE(fails_with([] { Chan<int>().recv(); }, {"deadlock", "real threads"}));
  const auto main = [&] {
    go([&] { chan.recv(); });
    sleep_for(1s);
    asked.count_down();
    while (!sent) {
    }
    yield();
  };
  EXPECT_TRUE(says(explore(main).failure, {"a real thread", "woke a goroutine"}));
}

TEST_F(Limits, AGoroutineMayNotWakeARealRuntime) {
  const Chan<int> chan;
  Runtime outside({.procs = 1});
  outside.go([&] {
    while (chan.recv()) {
    }
  });
  // Until a send finds the receiver suspended.
  Result result;
  while (result.passed()) result = explore([&] { (void)chan.try_send(1); }, {.runs = 1});
  EXPECT_TRUE(says(result.failure, {"wakes a real thread"}));
  chan.close();
}

TEST_F(Limits, ARealSleepIsRefusedOutsideBlockingAndVirtualInside) {
  EXPECT_TRUE(fails_with([] { std::this_thread::sleep_for(1h); }, {"real sleep"}));
  const auto main = [] {
    const TimePoint start = now();
    std::mutex mutex;
    parallel_for(0, 2, [&](int /*i*/) { blocking([] { std::this_thread::sleep_for(1h); }); });
    EXPECT_EQ(now() - start, 1h);
    parallel_for(0, 2, [&](int /*i*/) {
      const std::lock_guard guard(mutex);
      blocking([] { usleep(1000); });
    });
    EXPECT_EQ(now() - start, 1h + 2ms);
  };
  WEFT_EXPECT_SIM(main, {.runs = 10});
}

TEST_F(Limits, AnAbortFailsOnlyItsRun) {
  EXPECT_TRUE(fails_with([] { std::abort(); }, {"calls abort()"}));
}

TEST_F(Limits, AFailureAfterAPinnedWaitSaysSo) {
  const auto main = [] {
    const PinThread pin;
    sleep_for(1s);
    require(false);
  };
  EXPECT_TRUE(fails_with(main, {"under a PinThread"}));
}

TEST_F(Limits, AGoroutineThatBlocksOrLoopsIsCutOff) {
  const auto block = [&] {
    char byte = 0;
    require(blocking([&] { return read(ends_[0], &byte, 1); }) == 1);
  };
  EXPECT_TRUE(says(explore(block, kImpatient).failure, {"with no weft call", "limits_test.cc:"}));
  const auto watch_the_clock = [] {
    std::atomic<int> looks = 0;
    for (const TimePoint end = now() + 1s; now() < end;) ++looks;
  };
  const Result cut_off = explore(watch_the_clock, kImpatient);
  EXPECT_TRUE(says(cut_off.failure, {"with no weft call", "time stands still"}));
  EXPECT_TRUE(
      says(replay(watch_the_clock, cut_off.replay).failure, {"for 100 ms with no weft call"}));
}

// If the loop has kept a lock, the other thread hangs.
void check_cut_off_in_loop_of(void (*call)()) {
  const auto main = [&] {
    for (std::atomic<int> calls = 0;; ++calls) call();
  };
  for (int round = 0; round < 10; ++round) {
    EXPECT_TRUE(says(explore(main, {.patience = 20ms}).failure, {"with no weft call"}));
    ASSERT_FALSE(allocator_is_locked);
    std::thread(call).join();
  }
}

TEST_F(Limits, ALoopThatIsCutOffKeepsNoLockOfALibrarys) {
  check_cut_off_in_loop_of([] { random(); });
  check_cut_off_in_loop_of([] { clearerr(stdin); });
  check_cut_off_in_loop_of([] {
    static std::mutex mutex;
    const std::lock_guard guard(mutex);
  });
}

TEST_F(Limits, ALoopIsNeverCutOffInsideTheAllocator) {
  check_cut_off_in_loop_of([] {
    constexpr std::align_val_t kAlignment{64};
    operator delete[](operator new[](5000, kAlignment, std::nothrow), kAlignment);
  });
  const auto allocate = [] {
    for (;;) {
      operator delete(operator new(5000));
      for (int i = 0; i < 100; ++i) allocator_is_locked = false;
    }
  };
  EXPECT_TRUE(says(explore(allocate, kImpatient).failure, {"with no weft call"}));
}

TEST_F(Limits, ALoopThatNeverLeavesALibraryIsCutOffAllTheSame) {
  const auto main = [] {
    std::array numbers{1, 2};
    std::qsort(numbers.data(), numbers.size(), sizeof(int), [](const void*, const void*) -> int {
      for (std::atomic<int> looks = 0;; ++looks) {
      }
    });
  };
  EXPECT_TRUE(says(explore(main, kImpatient).failure, {"has looped", "limits_test.cc:"}));
}

TEST_F(Limits, AStdMutexThatIsHeldAcrossAWaitIsNamed) {
  const auto main = [] {
    std::mutex mutex;
    parallel_for(0, 2, [&](int /*i*/) {
      const std::lock_guard guard(mutex);
      sleep_for(1s);
    });
  };
  EXPECT_TRUE(says(explore(main).failure, {"blocks its thread on a std::mutex", "weft::Mutex"}));
}

int recurse(volatile char* caller, int depth) {
  std::array<volatile char, 500> frame{};
  frame[0] = *caller;
  return depth == 0 ? 0 : recurse(frame.data(), depth - 1) + frame[1];
}

TEST_F(Limits, AStackOverflowFailsOnlyItsRun) {
  const auto main = [] {
    go({.name = "deep", .stack_limit = 64 << 10}, [] {
      char first = 0;
      recurse(&first, 1'000'000);
    });
  };
  EXPECT_TRUE(says(explore(main).failure, {"stack overflow", "\"deep\"", "65536"}));
}

TEST_F(Limits, AnObjectThatAFailedRunStillWaitsOnIsNamed) {
  const Chan<int> outlives;
  EXPECT_TRUE(says(explore([&] { outlives.recv(); }).failure, {"deadlock"}));
  EXPECT_TRUE(says(explore([&] { outlives.send(1); }).failure, {"earlier run"}));

  static Mutex held;
  const auto fail_inside = [] {
    const std::lock_guard guard(held);
    Chan<int>().recv();
  };
  EXPECT_FALSE(explore(fail_inside).passed());
  EXPECT_TRUE(says(explore([] { held.lock(); }).failure, {"deadlock", "an earlier run held"}));
}

TEST_F(Limits, WhatOutlivesItsRunIsHarmless) {
  Timer timer;
  net::Listener listener;
  const auto main = [&] {
    timer = Timer(1h, [] { std::abort(); });
    EXPECT_FALSE(listener.accept().ok());
    listener = net::listen(":80").value();
  };
  WEFT_EXPECT_SIM(main, {.runs = 3});
  EXPECT_TRUE(timer.reset(0s));
  EXPECT_TRUE(says(listener.accept().status().ToString(), {"another run"}));
}

TEST_F(Limits, ThreadsSimulateSideBySideAndARealRuntimeKeepsRealTime) {
  const auto simulate = [] {
    EXPECT_TRUE(explore([] { sleep_for(1000h); }, {.runs = 50}).passed());
  };
  const TimePoint start = now();
  const std::jthread other(simulate);
  simulate();
  run([] { sleep_for(1ms); });
  EXPECT_TRUE(now() - start >= 1ms && now() - start < 1h);
}

}  // namespace
}  // namespace weft::sim
