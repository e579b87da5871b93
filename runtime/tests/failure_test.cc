// What a failing program is told, and that a healthy one is told nothing.

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <array>
#include <stdexcept>
#include <thread>

#include "weft/channel/chan.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/tests/test_support.h"
#include "weft/sync/sleep.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;
using testing::ExitedWithCode;
using testing::KilledBySignal;

template <std::size_t Frame>
[[gnu::noinline]] int recurse(int depth) {
  std::array<volatile char, Frame> frame;  // NOLINT(*-member-init): only its low end is touched.
  frame[0] = 1;
  return depth == 0 ? 0 : recurse<Frame>(depth - 1) + frame[0];
}

template <std::size_t Frame = 100>
void overflow(GoOptions options = {}) {
  run([&] { go(options, [] { recurse<Frame>(1 << 30); }); });
}

void touch_a_forbidden_page() {
  run([] {
    void* page = mmap(nullptr, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *static_cast<volatile char*>(page) = 1;
  });
}

TEST(Exception, ThatLeavesAGoroutineIsPrintedWithItsName) {
  const auto fail = [] { go({.name = "worker"}, [] { throw std::out_of_range("no such row"); }); };
  EXPECT_EXIT(run(fail), KilledBySignal(SIGABRT),
              "goroutine [0-9]+ \"worker\" .*failure_test.cc:.*std::out_of_range: no such row");
  EXPECT_DEATH(run([] { go([] { throw 1; }); }), "uncaught exception in goroutine .*: int");
}

TEST(Exception, OfMainIsPrintedOnlyIfOthersLive) {
  const auto fail = [](bool alone) {
    try {
      run([&] {
        if (!alone) go([] { eventually(has_printed_an_error); });
        throw std::runtime_error("main failed");
      });
    } catch (const std::runtime_error&) {
      _exit(0);
    }
  };
  EXPECT_EXIT(fail(false), ExitedWithCode(0), "main failed");
  EXPECT_EXIT(fail(true), ExitedWithCode(0), "^$");
}

TEST(Misuse, ARuntimeCannotBeDestroyedByItsOwnGoroutine) {
  const auto destroy = [] {
    auto* runtime = new Runtime;
    runtime->run([&] { delete runtime; });
  };
  EXPECT_DEATH(destroy(), "destroyed by one of its own goroutines");
}

TEST(StackOverflow, NamesTheGoroutineItsLimitAndTheOption) {
  EXPECT_DEATH(overflow({.name = "deep"}),
               "stack overflow in goroutine [0-9]+ \"deep\".*262144 bytes.*Options::stack_limit");
  EXPECT_DEATH(overflow({.stack_limit = 32 << 10}), "stack overflow.*32768 bytes");
  EXPECT_DEATH(overflow<(60 << 10)>(), "stack overflow");
}

TEST(StackOverflow, IsCaughtByTheMprotectFallback) {
  const auto on_an_old_kernel = [] {
    refuse_guard_regions();
    overflow();
  };
  EXPECT_DEATH(on_an_old_kernel(), "stack overflow");
}

TEST(OtherFaults, ReachTheProgramsOwnHandlerOrKillIt) {
  const auto with_handler = [](void (*handler)(int), int flags) {
    struct sigaction action{};
    action.sa_handler = handler;
    action.sa_flags = flags;
    sigaction(SIGSEGV, &action, nullptr);
    touch_a_forbidden_page();
  };
  EXPECT_EXIT(with_handler([](int) { _exit(42); }, 0), ExitedWithCode(42), "^$");
  EXPECT_EXIT(with_handler(SIG_DFL, 0), KilledBySignal(SIGSEGV), "^$");
  EXPECT_EXIT(with_handler([](int) {}, SA_RESETHAND), KilledBySignal(SIGSEGV), "^$");
}

TEST(AddressSpace, RunningOutIsExplained) {
  if (kTsan || kAsan) GTEST_SKIP() << "a sanitizer cannot run under a limit on address space";
  const auto exhaust = [] {
    run([] {
      const auto bytes = static_cast<rlim_t>(process_status("VmSize:") * 1024 + (512 << 20));
      const rlimit limit{bytes, bytes};
      setrlimit(RLIMIT_AS, &limit);
      go({.stack_limit = 1 << 30}, [] {});
    });
  };
  EXPECT_DEATH(exhaust(), "address space: cannot map a stack of 1073741824 bytes.*stack_limit");
}

class Deadlock : public testing::Test {
  void SetUp() override {
    if (kTsan) GTEST_SKIP() << "TSan keeps a thread of its own alive, so nothing is reported";
  }
};

TEST_F(Deadlock, IsReportedWithWhatEachGoroutineWaitsOn) {
  const auto stuck = [] {
    go({.name = "pinned"}, [] {
      const PinThread pin;
      Chan<int>().send(1);
    });
    Chan<int>().recv();
  };
  EXPECT_EXIT(run(stuck), KilledBySignal(SIGABRT), "deadlock.*(send.*receive|receive.*send)");
}

TEST_F(Deadlock, IsReportedThoughIdleThreadsSleepForCancelledTimers) {
  const auto stuck = [] {
    const Chan<int> start;
    for (int i = 0; i < 8; ++i) {
      go([start] {
        std::this_thread::sleep_for(std::chrono::milliseconds(2));  // Spreads them over the Ps.
        static_cast<void>(start.recv_for(std::chrono::hours(1)));
      });
    }
    sleep_for(std::chrono::milliseconds(50));
    start.close();
    Chan<int>().recv();
  };
  EXPECT_DEATH(run(stuck, {.procs = 8}), "deadlock");
}

TEST_F(Deadlock, IsReportedAcrossRuntimesOnceTheLastOutsideThreadEnds) {
  const auto stuck = [] {
    std::thread([] {
      std::this_thread::sleep_for(700ms);
      warn("the outside thread ends");
    }).detach();
    Runtime other;
    other.go([] { Chan<int>().recv(); });
    run([] { Chan<int>().recv(); });
  };
  EXPECT_DEATH(stuck(), "^weft: the outside thread ends.*deadlock");
}

TEST_F(Deadlock, IsNotReportedWhileATimerOrABlockedGoroutineMayEndIt) {
  const auto wait_for = [](auto delay) {
    const Chan<int> signal;
    go([=] {
      delay();
      signal.send(1);
    });
    return signal.recv();
  };
  run([&] {
    EXPECT_EQ(wait_for([] { sleep_for(650ms); }), 1);
    EXPECT_EQ(wait_for([] { std::this_thread::sleep_for(650ms); }), 1);
  });
}

TEST_F(Deadlock, IsNotReportedWhenTurnedOff) {
  const auto stuck = [] {
    ualarm(900'000, 0);
    run([] { Chan<int>().recv(); }, {.detect_deadlock = false});
  };
  EXPECT_EXIT(stuck(), KilledBySignal(SIGALRM), "^$");
}

}  // namespace
}  // namespace weft::internal
