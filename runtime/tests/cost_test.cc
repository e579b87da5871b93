// What goroutines cost in memory, allocations, system calls and idle CPU. None of it is timed.

#include <dlfcn.h>
#include <gtest/gtest.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <new>
#include <string>

#include "weft/channel/chan.h"
#include "weft/channel/select.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/tests/test_support.h"
#include "weft/runtime/timeout.h"
#include "weft/runtime/timer.h"
#include "weft/sync/sleep.h"

namespace {

// Volatile, since the compiler takes it that the allocator changes no variable of ours.
thread_local volatile int allocator_calls = 0;

void* counted(void* block) {
  allocator_calls = allocator_calls + 1;
  return block;
}

}  // namespace

// Every way into glibc's allocator. Each form of operator new and delete comes through one.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-*): the C library's names.
extern "C" {
void* __libc_malloc(size_t size);
void* __libc_calloc(size_t count, size_t size);
void* __libc_realloc(void* block, size_t size);
void* __libc_memalign(size_t alignment, size_t size);
void* __libc_valloc(size_t size);
void* __libc_pvalloc(size_t size);
void __libc_free(void* block);

void* malloc(size_t size) noexcept { return counted(__libc_malloc(size)); }
void* calloc(size_t count, size_t size) noexcept { return counted(__libc_calloc(count, size)); }
void* realloc(void* block, size_t size) noexcept { return counted(__libc_realloc(block, size)); }
void* valloc(size_t size) noexcept { return counted(__libc_valloc(size)); }
void* pvalloc(size_t size) noexcept { return counted(__libc_pvalloc(size)); }
void* memalign(size_t alignment, size_t size) noexcept {
  return counted(__libc_memalign(alignment, size));
}
void* aligned_alloc(size_t alignment, size_t size) noexcept { return memalign(alignment, size); }
int posix_memalign(void** block, size_t alignment, size_t size) noexcept {
  *block = memalign(alignment, size);
  return *block != nullptr ? 0 : ENOMEM;
}
void free(void* block) noexcept { __libc_free(counted(block)); }
}
// NOLINTEND(bugprone-reserved-identifier, readability-*)

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""h;

constexpr std::int64_t kMiB = 1 << 20;
constexpr Options kSingleThread = {.procs = 1, .max_threads = 1};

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

// From a goroutine: warms the hot paths up, and gives `watch` a function that runs them.
template <typename Watch>
void with_hot_paths(Watch watch) {
  const Chan<int> there;
  const Chan<int> back(1);
  go([=] {
    for (const int value : there) back.send(value);
  });
  const auto rounds = [&](int count) {
    for (int i = 0; i < count; ++i) {
      there.send(1);
      select(on_recv(back, [](std::optional<int>) {}), on_timeout(1h, [] {}));
      go([] {});
      yield();
    }
  };
  rounds(1000);
  watch([&] { rounds(20'000); });
  there.close();
}

template <typename Body>
int allocator_calls_in(Body body) {
  const int before = allocator_calls;
  body();
  return allocator_calls - before;
}

TEST(HotPaths, NeverCallTheAllocator) {
  const auto watch = [](auto hot_paths) { EXPECT_EQ(allocator_calls_in(hot_paths), 0); };
  run([&] { with_hot_paths(watch); }, kSingleThread);
}

TEST(HotPaths, AnyCallOfTheAllocatorWouldBeSeen) {
  using Allocate = void* (*)();
  const auto ways = std::to_array<Allocate>({
      [] { return malloc(8); },
      [] { return calloc(1, 8); },
      [] { return reallocarray(nullptr, 1, 8); },
      [] { return aligned_alloc(64, 64); },
      [] { return memalign(64, 64); },
      [] { return valloc(8); },
      [] { return pvalloc(8); },
      [] {
        void* block = nullptr;
        return posix_memalign(&block, 64, 64) == 0 ? block : nullptr;
      },
  });
  // So that the compiler cannot drop a pair of calls.
  const auto kept = [](void* block) {
    void* volatile hidden = block;
    return hidden;
  };
  for (const Allocate& way : ways) {
    EXPECT_EQ(allocator_calls_in([&] { free(kept(way())); }), 2) << &way - ways.data();
  }
  constexpr std::align_val_t kWide{256};
  EXPECT_EQ(allocator_calls_in([&] { operator delete(kept(operator new(8))); }), 2);
  EXPECT_EQ(allocator_calls_in([&] { operator delete(kept(operator new(8, kWide)), kWide); }), 2);
}

// Names the first system call in the watched part of `scenario`, or returns "none". The scenario is
// a goroutine of a child process. It passes that part to its argument, which does not return.
template <typename Scenario>
std::string first_system_call(Scenario scenario) {
  struct Seen {
    bool finished;
    int number;
    void* address;
  };
  static auto* const seen = static_cast<Seen*>(
      mmap(nullptr, sizeof(Seen), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
  *seen = {};
  const auto watch = [](auto part) {
    trap_system_calls([](int, siginfo_t* call, void*) {
      *seen = {.finished = false, .number = call->si_syscall, .address = call->si_call_addr};
      _exit(0);
    });
    part();
    seen->finished = true;
    _exit(0);
  };
  const pid_t child = fork();
  if (child == 0) {
    run([&] { scenario(watch); }, kSingleThread);
    _exit(1);
  }
  int status = 0;
  check(child > 0 && waitpid(child, &status, 0) == child && status == 0, "the child failed");
  if (seen->finished) return "none";
  Dl_info place{};
  dladdr(seen->address, &place);
  return "number " + std::to_string(seen->number) + " in " +
         (place.dli_sname != nullptr ? place.dli_sname : "an unnamed function");
}

TEST(HotPaths, MakeNoSystemCall) {
  if (first_system_call([](auto watch) { watch(std::chrono::steady_clock::now); }) != "none") {
    GTEST_SKIP() << "the vDSO cannot read this machine's clock, so that takes a system call";
  }
  EXPECT_EQ(first_system_call([](auto watch) { with_hot_paths(watch); }), "none");
}

TEST(HotPaths, AnySystemCallWouldBeSeenAndNamed) {
  EXPECT_EQ(first_system_call([](auto watch) { watch([] {}); }), "none");
  EXPECT_EQ(first_system_call([](auto watch) { watch(getppid); }),
            "number " + std::to_string(SYS_getppid) + " in getppid");
}

TEST(Memory, AGoroutineThatHasNotStartedCostsAtMost192Bytes) {
  constexpr int kCount = 200'000;
  const auto spawn = [] {
    const std::int64_t before = resident_bytes();
    for (int i = 0; i < kCount; ++i) go([captured = std::array<char, 48>{}] { (void)captured; });
    return (resident_bytes() - before) / kCount;
  };
  const std::int64_t each = run(spawn, kSingleThread);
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
  EXPECT_LT(run(cancel, kSingleThread), kMiB);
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

TEST(Cost, TimersAndTimeoutsThatAreDroppedKeepNoMemory) {
  run([] {
    const std::stop_source parent;
    const auto churn = [&](int count) {
      while (count-- > 0) {
        const Timeout timeout(std::chrono::hours(1), parent.get_token());
        const Timer timer(std::chrono::hours(1), [] { std::abort(); });
      }
    };
    churn(1000);
    const std::int64_t before = resident_bytes();
    churn(500'000);
    EXPECT_LT(resident_bytes() - before, 1 << 20);
  });
}

}  // namespace
}  // namespace weft::internal
