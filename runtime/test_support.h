// What the runtime's tests share.
//
// They show progress by ending: a stalled goroutine hangs its test. Speed is for the benchmarks.

#ifndef WEFT_RUNTIME_TEST_SUPPORT_H_
#define WEFT_RUNTIME_TEST_SUPPORT_H_

#include <gtest/gtest.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <ctime>
#include <fstream>
#include <string>
#include <thread>

#include "weft/base/config.h"
#include "weft/base/fatal.h"
#include "weft/base/sandbox_testing.h"
#include "weft/runtime/runtime.h"
#include "weft/sync/wait_group.h"

namespace weft::internal {

// A test of this fixture runs with 1, 2 and 8 Ps.
class WithProcs : public testing::TestWithParam<int> {
 protected:
  static Options options() { return {.procs = GetParam()}; }
};

#define WEFT_WITH_1_2_AND_8_PROCS(Suite)                           \
  INSTANTIATE_TEST_SUITE_P(Procs, Suite, testing::Values(1, 2, 8), \
                           testing::PrintToStringParamName())

// A count for a normal build, and a smaller one for a sanitizer, whose fibers are dear.
constexpr int scaled(int count) { return kTsan || kAsan ? (count + 19) / 20 : count; }

// Runs `body(i)` in `count` goroutines and waits for them.
template <typename Body>
void go_and_wait(int count, Body body) {
  WaitGroup group;
  group.add(count);
  for (int i = 0; i < count; ++i) {
    go([&, i] {
      body(i);
      group.done();
    });
  }
  group.wait();
}

// A loop with no calls. Under TSan its loads are where a held-back signal is delivered.
inline void spin_until(const std::atomic<bool>& flag) {
  while (!flag.load()) {
  }
}

// Polls from a plain thread, for what no event announces. False after half a minute.
template <typename Condition>
bool eventually(Condition holds) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(30);
  while (!holds()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
  return true;
}

// In a death test, where standard error goes to a file.
inline bool has_printed_an_error() { return lseek(STDERR_FILENO, 0, SEEK_CUR) > 0; }

inline std::chrono::nanoseconds cpu_time(clockid_t clock = CLOCK_PROCESS_CPUTIME_ID) {
  timespec time{};
  clock_gettime(clock, &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// Uses this much CPU time with no call into weft.
inline void compute_for(std::chrono::nanoseconds amount) {
  const auto until = cpu_time(CLOCK_THREAD_CPUTIME_ID) + amount;
  while (cpu_time(CLOCK_THREAD_CPUTIME_ID) < until) {
    for (std::atomic<int> i = 0; i < 1000;) ++i;
  }
}

// A number from /proc/self/status, such as "VmRSS:" in KiB.
inline std::int64_t process_status(const std::string& field) {
  std::ifstream status("/proc/self/status");
  std::int64_t value = -1;
  for (std::string word; status >> word && value < 0;) {
    if (word == field) status >> value;
  }
  return value;
}

inline std::int64_t resident_bytes() {
  return (process_status("VmRSS:") + process_status("VmPTE:")) * 1024;
}

// Matches standard error that is exactly one warning, which contains `text`.
inline std::string one_warning(const std::string& text) {
  return "^weft: warning: [^\n]*" + text + "[^\n]*\n$";
}

// Death tests start a new process rather than fork this one, which has had threads.
class SafeDeathTests : public testing::Environment {
  void SetUp() override { GTEST_FLAG_SET(death_test_style, "threadsafe"); }
};
inline const auto* const safe_death_tests = testing::AddGlobalTestEnvironment(new SafeDeathTests);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_TEST_SUPPORT_H_
