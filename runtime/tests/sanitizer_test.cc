// The sanitizers see a user's faults through goroutine switches, and invent none.
// docs/debugging.md tells users what these tests pin down.

#include <gtest/gtest.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <stop_token>
#include <string>

#include "weft/base/tsan_view.h"
#include "weft/channel/chan.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/task_group.h"
#include "weft/runtime/tests/test_support.h"
#include "weft/sync/mutex.h"
#include "weft/sync/sleep.h"

namespace weft::internal {
namespace {

using std::chrono::milliseconds;

constexpr const char* kRace = "ThreadSanitizer: data race";

volatile int shared = 0;

void touch() { shared = shared + 1; }

// Puts two goroutines' steps in an order that is no synchronisation.
class Cue {
 public:
  void give() { given_.store(true, std::memory_order_relaxed); }
  bool given() const { return given_.load(std::memory_order_relaxed); }

 private:
  std::atomic<bool> given_ = false;
};

// Two goroutines touch `shared`, one after the other. The first calls `between` after its touch,
// and the second before its own.
template <typename Between>
void touch_in_turn(Between between) {
  Cue touched;
  go_and_wait(2, [&](int i) {
    if (i == 0) touch();
    while (i == 1 && !touched.given()) yield();
    between();
    if (i == 0) touched.give();
    if (i == 1) touch();
  });
}

// Its end would synchronise, so it lets the others run before that too.
void stop_and_stay(std::stop_source& source) {
  yield();
  source.request_stop();
  yield();
}

// Each program runs in a process of its own, which is where TSan's view is chosen.
class Tsan : public testing::Test {
 protected:
  void SetUp() override {
    if (!kTsan) GTEST_SKIP() << "needs --config=tsan";
    view("");
  }

  static void view(const char* name) {
    setenv(kTsanViewVariable, name, /*replace=*/1);  // NOLINT(concurrency-mt-unsafe)
  }

  template <typename Main>
  static void expect_report(const std::string& report, Main main, Options options = one_thread()) {
    const auto any_status = [](int /*status*/) { return true; };  // It depends on TSan's options.
    EXPECT_EXIT((run(main, options), _exit(0)), any_status, report);
  }

  template <typename Main>
  static void expect_no_report(Main main) {
    EXPECT_EXIT((run(main, one_thread()), _exit(0)), testing::ExitedWithCode(0),
                "^(weft: warning[^\n]*\n)?$");
  }

  static Options one_thread() { return {.procs = 1, .max_threads = 1}; }
};

TEST_F(Tsan, EitherViewReportsARaceBetweenTwoThreads) {
  const auto race_holding_the_thread = [] {
    Cue first;
    Cue second;
    go_and_wait(2, [&](int i) {
      while (i == 1 && !first.given()) {
      }
      touch();
      (i == 0 ? first : second).give();
      while (!second.given()) {
      }
    });
  };
  for (const char* name : {"goroutines", "threads"}) {
    view(name);
    expect_report(kRace, race_holding_the_thread, {.procs = 2, .preempt_signal = 0});
  }
}

TEST_F(Tsan, ReportsARaceOnOneThreadAndNamesBothGoroutines) {
  const auto race = [] {
    go({.name = "rival"}, touch);
    go(touch);
  };
  expect_report("'goroutine [0-9]+ rival'", race);
  expect_report("'goroutine [0-9]+ sanitizer_test.cc:[0-9]+'", race);
}

TEST_F(Tsan, ReportsARaceAcrossWhatOnlyTheSchedulerShares) {
  expect_report(kRace, [] { touch_in_turn(yield); });
  expect_report(kRace, [] { touch_in_turn([] { sleep_for(milliseconds(1)); }); });
  expect_report(kRace, [] { touch_in_turn([] { blocking([] {}); }); });
  expect_report(kRace, [] { touch_in_turn([] { go({.name = "child"}, [] {}); }); });
  const auto wait_for_a_child = [] {
    const Chan<int> own;
    go([own] { own.send(1); });
    own.recv();
  };
  expect_report(kRace, [&] { touch_in_turn(wait_for_a_child); });
  const auto wait_on_the_thread = [&] {
    const PinThread pin;
    wait_for_a_child();
  };
  expect_report(kRace, [&] { touch_in_turn(wait_on_the_thread); }, {.procs = 1});
}

TEST_F(Tsan, ReportsARaceWithTheLastUserOfAGoroutineAndItsStack) {
  expect_report(kRace, [] {
    go([] {
      touch();
      go([] {});
    });
    while (stats().goroutines > 1) yield();
    go_and_wait(3, [](int i) {
      if (i == 0) touch();
    });
  });
}

TEST_F(Tsan, ReportsWhatFollowsAGoOrAWake) {
  expect_report(kRace, [] {
    go(touch);
    touch();
  });
  expect_report(kRace, [] {
    const Chan<int> chan;
    go([chan] {
      chan.send(1);
      touch();
    });
    chan.recv();
    touch();
  });
}

TEST_F(Tsan, SeesTheOrderOfAStartAWakeAndARuntimesEnd) {
  expect_no_report([] {
    const Chan<int*> chan;
    touch();
    go([chan] {
      touch();
      chan.recv();
      touch();
    });
    yield();
    chan.send(nullptr);
  });
  expect_no_report([] {
    Runtime({.procs = 2}).go(touch);
    touch();
  });
}

TEST_F(Tsan, SeesTheOrderOfAStopOnOneThread) {
  expect_no_report([] {
    std::stop_source source;
    go_and_wait(2, [&](int i) {
      if (i == 0) return stop_and_stay(source);
      sleep_for(std::chrono::hours(1), source.get_token());
    });
  });
  expect_no_report([] {
    std::stop_source source;
    go_and_wait(2, [&](int i) {
      if (i == 0) return stop_and_stay(source);
      TaskGroup group({.parent = source.get_token()});
      sleep_for(std::chrono::hours(1), group.stop_token());
    });
  });
}

TEST_F(Tsan, GoroutinesMayTakeTurnsWithWhatBelongsToAThread) {
  expect_no_report([] {
    static thread_local volatile int count = 0;
    std::signal(SIGUSR1, [](int /*signal*/) { count = count + 1; });
    go_and_wait(40, [own = 0](int i) mutable {
      std::array<volatile int, 64> on_the_stack{};
      asm volatile("" : : "r"(&on_the_stack) : "memory");
      errno = i + own;
      count = count + 1;
      raise(SIGUSR1);
      if (i % 2 == 0) yield();
    });
  });
}

TEST_F(Tsan, AThreadLocalIsDestroyedAfterItsUse) {
  expect_no_report([] {
    static thread_local std::string text;
    text.assign(100, 'x');
  });
}

TEST_F(Tsan, HeapDataBehindAThreadLocalNeedsTheViewOfThreads) {
  const auto share_a_buffer = [] {
    static thread_local std::string buffer;
    go_and_wait(2, [](int /*i*/) { buffer.assign(100, 'x'); });
  };
  expect_report(kRace, share_a_buffer);
  view("threads");
  expect_no_report(share_a_buffer);
}

TEST_F(Tsan, MissesARaceBetweenGoroutinesThatHappenToShareALock) {
  expect_no_report([] {
    Mutex mutex;
    touch_in_turn([&] { const std::lock_guard guard(mutex); });
  });
  expect_no_report([] {
    const Chan<int> chan(2);
    touch_in_turn([&] { chan.send(1); });
  });
}

TEST_F(Tsan, MissesARaceBetweenGoroutinesThatUseUnrelatedSockets) {
  const auto send_to_self = [] {
    const int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
    sockaddr_un address{.sun_family = AF_UNIX, .sun_path = {}};
    auto* const erased = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    char byte = 0;
    check(bind(fd, erased, sizeof(sa_family_t)) == 0 && getsockname(fd, erased, &size) == 0 &&
              sendto(fd, &byte, 1, 0, erased, size) == 1 && read(fd, &byte, 1) == 1,
          "no datagram");
  };
  expect_no_report([&] { touch_in_turn(send_to_self); });
}

TEST_F(Tsan, TheViewOfThreadsMissesARaceOnOneThread) {
  view("threads");
  expect_no_report([] { touch_in_turn(yield); });
}

TEST_F(Tsan, AnUnknownViewIsRefusedByName) {
  view("fibers");
  const auto refusal = [] {
    try {
      run([] {});
    } catch (const std::invalid_argument& error) {
      fatal(error.what());
    }
  };
  EXPECT_DEATH(refusal(), "WEFT_TSAN_VIEW");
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
