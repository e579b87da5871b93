#include "weft/runtime/goroutine_local.h"

#include <set>
#include <sstream>
#include <string>
#include <vector>

#include "weft/runtime/future.h"
#include "weft/runtime/task_group.h"
#include "weft/runtime/tests/test_support.h"
#include "weft/sync/sleep.h"

namespace weft::internal {
namespace {

using Locals = WithProcs;
WEFT_WITH_1_2_AND_8_PROCS(Locals);

// Its destructor waits, and then counts itself.
struct Farewell {
  ~Farewell() {
    sleep_for(std::chrono::microseconds(100));
    ++*count;
  }
  std::atomic<int>* count = nullptr;
};

TEST_P(Locals, FollowTheirGoroutineAcrossThreadsAndAreNotInherited) {
  static constinit GoroutineLocal<int> number;
  Runtime(options()).run([] {
    *number = -1;
    std::vector<std::uint64_t> ids(100);
    go_and_wait(100, [&](int i) {
      EXPECT_EQ(std::exchange(*number, i), 0);
      ids[i] = goroutine_id();
      for (int round = 0; round < 10; ++round) yield();
      EXPECT_TRUE(*number == i && goroutine_id() == ids[i]);
    });
    EXPECT_EQ(std::set(ids.begin(), ids.end()).size(), ids.size());
    EXPECT_EQ(async([] { return *number; }).get(), 0);
    EXPECT_EQ(*number, -1);
  });
}

TEST_P(Locals, AreGoneBeforeAnyWaitForTheirGoroutineReturns) {
  const GoroutineLocal<Farewell> local;
  std::atomic<int> count = 0;
  const auto use = [&] { local->count = &count; };
  {
    Runtime runtime(options());
    runtime.run(use);
    EXPECT_EQ(count, 1);
    async(runtime, use).get();
    EXPECT_EQ(count, 2);
    for (const int limit : {0, 1}) {
      TaskGroup group(runtime, {.limit = limit});
      group.go(use);
      group.wait();
      EXPECT_EQ(count, 3 + limit);
    }
    runtime.go(use);
  }
  EXPECT_EQ(count, 5);
  std::thread(use).join();
  EXPECT_EQ(count, 6);
}

struct Noisy {
  ~Noisy();
  std::string* log = nullptr;
};
GoroutineLocal<Noisy> noisy;
GoroutineLocal<std::string> prefix;

Noisy::~Noisy() { *noisy->log += *prefix + "end"; }

TEST(GoroutineLocal, ADestructorMayUseOlderLocalsNewerOnesAndItsOwn) {
  std::string log;
  run([&] {
    *prefix = "older ";
    noisy->log = &log;
  });
  run([&] {
    noisy->log = &log;
    *prefix = "newer ";
  });
  EXPECT_EQ(log, "older endend");
}

TEST(GoroutineLocal, OneThatTakesAnothersAddressStartsEmpty) {
  run([] {
    std::optional<GoroutineLocal<std::string>> local(std::in_place);
    **local = "old";
    async([&] { local.emplace(); }).get();
    EXPECT_EQ(**local, "");
  });
}

TEST(GoroutineId, IsThatOfDumpsAndZeroOnAPlainThread) {
  EXPECT_EQ(goroutine_id(), 0U);
  run([] {
    async({.name = "me"}, [] {
      std::ostringstream dump;
      dump_goroutines(dump);
      EXPECT_NE(dump.str().find("goroutine " + std::to_string(goroutine_id()) + " \"me\""),
                std::string::npos);
    });
  });
}

}  // namespace
}  // namespace weft::internal
