// What goroutines cost in memory, allocations, system calls and idle CPU. None of it is timed.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <array>
#include <atomic>
#include <cstdarg>
#include <cstdlib>

#include "weft/channel/chan.h"
#include "weft/channel/select.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/test_support.h"
#include "weft/sync/sleep.h"

namespace {

thread_local int allocations = 0;
thread_local int system_calls = 0;

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier, readability-*): the C library's names.
extern "C" void* __libc_malloc(std::size_t size);

extern "C" void* malloc(std::size_t size) noexcept {
  ++allocations;
  return __libc_malloc(size);
}

// weft's futex, membarrier and timer calls all come through here.
extern "C" long syscall(long number, ...) noexcept {
  static auto* const real = reinterpret_cast<long (*)(long, ...)>(dlsym(RTLD_NEXT, "syscall"));
  ++system_calls;
  std::va_list list;
  va_start(list, number);
  std::array<long, 6> a{};
  for (long& argument : a) argument = va_arg(list, long);
  va_end(list);
  return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
// NOLINTEND(bugprone-reserved-identifier, readability-*)

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""h;

constexpr std::int64_t kMiB = 1 << 20;
constexpr Options kOneThread = {.procs = 1, .max_threads = 1};

// Touches about `bytes` of stack, and calls `at_bottom` there.
template <typename AtBottom>
[[gnu::noinline]] int descend(std::int64_t bytes, AtBottom at_bottom) {
  std::array<volatile char, 4000> frame;  // NOLINT(*-member-init): only its low end is touched.
  frame[0] = 1;
  if (bytes <= 0) at_bottom();
  return bytes <= 0 ? 0 : descend(bytes - 4096, at_bottom) + frame[0];
}

// Parks `count` goroutines on one channel, and returns the memory that each added.
std::int64_t bytes_for_each_parked(Runtime& runtime, int count) {
  return runtime.run([count] {
    const Chan<int> gate;
    WaitGroup started;
    WaitGroup ended;
    started.add(count);
    ended.add(count);
    const std::int64_t before = resident_bytes();
    for (int i = 0; i < count; ++i) {
      go([&] {
        started.done();
        gate.recv();
        ended.done();
      });
    }
    started.wait();
    const std::int64_t each = (resident_bytes() - before) / count;
    gate.close();
    ended.wait();
    return each;
  });
}

TEST(HotPaths, NeitherAllocateNorMakeSystemCalls) {
  const auto exercise = [] {
    const Chan<int> there;
    const Chan<int> back(1);
    go([=] {
      for (const int value : there) back.send(value);
    });
    const auto round = [&] {
      there.send(1);
      select(on_recv(back, [](std::optional<int>) {}), on_timeout(1h, [] {}));
      go([] {});
      yield();
    };
    for (int i = 0; i < 1000; ++i) round();
    allocations = 0;
    system_calls = 0;
    for (int i = 0; i < 20'000; ++i) round();
    const std::pair counts(allocations, system_calls);
    there.close();
    return counts;
  };
  EXPECT_EQ(run(exercise, kOneThread), std::pair(0, 0));
}

TEST(Memory, AGoroutineThatHasNotStartedCostsAtMost192Bytes) {
  constexpr int kCount = 200'000;
  const auto spawn = [] {
    const std::int64_t before = resident_bytes();
    for (int i = 0; i < kCount; ++i) go([captured = std::array<char, 48>{}] { (void)captured; });
    return (resident_bytes() - before) / kCount;
  };
  const std::int64_t each = run(spawn, kOneThread);
  EXPECT_GE(each, 48);
  EXPECT_LE(each, 192);
}

TEST(Memory, AParkedGoroutineCostsAtMost5300BytesAndAllOfItGoesBack) {
  Runtime runtime({.procs = 2, .idle_release = 100ms});
  const std::int64_t before = resident_bytes();
  const std::int64_t each = bytes_for_each_parked(runtime, 20'000);
  if (getpagesize() == 4096) {
    EXPECT_LE(each, 5300);
  }
  EXPECT_TRUE(eventually([&] { return resident_bytes() < before + kMiB; }));
}

TEST(Memory, StaysFlatWhileAMillionLongTimeoutsAreCancelled) {
  constexpr int kTimeouts = 1'000'000;
  const auto cancel = [] {
    const Chan<int> values;
    go([=] {
      for (int i = 0; i < kTimeouts; ++i) {
        yield();  // So that the receiver waits for each.
        values.send(i);
      }
    });
    const std::int64_t before = resident_bytes();
    for (int i = 0; i < kTimeouts; ++i) {
      select(on_recv(values, [](std::optional<int>) {}), on_timeout(1h, [] { ADD_FAILURE(); }));
    }
    return resident_bytes() - before;
  };
  EXPECT_LT(run(cancel, kOneThread), kMiB);
}

TEST(Stack, GrowsOnDemandAndShrinksUnderAParkedGoroutineWithoutHarmingItsFrames) {
  Runtime runtime({.procs = 2, .idle_release = 20ms});
  const std::int64_t before = resident_bytes();
  const Chan<std::int64_t> peak(1);
  const Chan<int> gate;
  runtime.go({.stack_limit = 1 << 30}, [&] {
    descend(64 * kMiB, [&] { peak.send(resident_bytes()); });
    EXPECT_EQ(descend(kMiB, [&] { gate.recv(); }), kMiB / 4096);
  });
  EXPECT_GT(peak.recv(), before + 60 * kMiB);
  EXPECT_TRUE(eventually([&] { return resident_bytes() < before + 8 * kMiB; }));
  gate.close();
}

TEST(Stack, HoldsItsWholeLimitAndMainGetsEightMiB) {
  run([] {
    EXPECT_GT(descend(8 * kMiB - (64 << 10), [] {}), 0);
    go_and_wait(30, [](int) { descend((256 - 8) << 10, yield); });
  });
}

TEST(Stack, TrimmingRacesWithWaking) {
  const auto nap = [](int i) {
    for (int round = 0; round < 10; ++round) {
      descend(40 << 10, [] {});
      EXPECT_EQ(descend(4096 * (i % 3), [&] { sleep_for((8 + i % 7) * 1ms); }), i % 3);
    }
  };
  run([&] { go_and_wait(500, nap); }, {.procs = 8, .idle_release = 1ms});
}

TEST(Stack, AHundredThousandParkWithOneWarningWhereGuardsNeedMprotect) {
  std::int64_t max_map_count = 0;
  std::ifstream("/proc/sys/vm/max_map_count") >> max_map_count;
  const auto on_an_old_kernel = [] {
    refuse_guard_regions();
    Runtime runtime;
    bytes_for_each_parked(runtime, 100'000);
    _exit(0);
  };
  EXPECT_EXIT(on_an_old_kernel(), testing::ExitedWithCode(0),
              max_map_count < 260'000 ? one_warning("no guard") : "");
}

TEST(Idle, ARuntimeUsesUnderAThousandthOfACore) {
  std::array<int, 2> ends{};
  ASSERT_EQ(pipe(ends.data()), 0);
  Runtime runtime({.procs = 8});
  runtime.go([&] {  // A goroutine that is blocked for good does not keep sysmon awake either.
    char byte = 0;
    EXPECT_EQ(read(ends[0], &byte, 1), 0);
  });
  EXPECT_TRUE(eventually([] {
    const auto before = cpu_time();
    std::this_thread::sleep_for(1000ms);
    return cpu_time() - before < 1ms;
  }));
  close(ends[1]);
}

}  // namespace
}  // namespace weft::internal
