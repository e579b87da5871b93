// What the runtime's tests share.
//
// A test of progress ends by itself and asserts on a count: what keeps a P busy is a Hog, which has
// only so many rounds. Where threads block there is nothing to count, so a plain thread gives up on
// them through eventually(). Speed is for the benchmarks.

#ifndef WEFT_RUNTIME_TESTS_TEST_SUPPORT_H_
#define WEFT_RUNTIME_TESTS_TEST_SUPPORT_H_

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

// Counts the rounds of loops that keep Ps busy until a bystander stops them. Rounds pass only while
// the loops have a CPU, so a crowded machine does not use them up.
class Hog {
 public:
  // Seconds of CPU, or hundreds of time slices: ample even if sysmon is kept waiting.
  static constexpr int kManySlices = 1'000'000;

  explicit Hog(int most_rounds = kManySlices) : most_rounds_(most_rounds) {}

  // The loops' condition. It calls neither weft nor the kernel. Most rounds are as quick as the
  // loop makes them; one in 64 does some work, so that no build can run through them all at once.
  bool goes_on() {
    if (stopped_) return false;
    const int round = ++rounds_;
    if (round % 64 == 0) {
      for (std::atomic<int> i = 0; i < (kTsan ? 2'000 : 20'000);) ++i;
    }
    return round < most_rounds_;
  }

  void spin() {
    while (goes_on()) {
    }
  }

  void stop() { stopped_ = true; }

  testing::AssertionResult gave_way() const {
    return testing::AssertionResult(rounds_ < most_rounds_)
           << "the bystander waited for " << rounds_.load() << " rounds, of " << most_rounds_;
  }

 private:
  const int most_rounds_;
  std::atomic<int> rounds_ = 0;
  std::atomic<bool> stopped_ = false;
};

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

#endif  // WEFT_RUNTIME_TESTS_TEST_SUPPORT_H_
