// The simulator in GoogleTest, which the test must link itself.
//
//   WEFT_SIM_TEST(Cache, NeverDeadlocks) { ...the body of main... }
//   WEFT_SIM_TEST(Cache, OutlastsResets, {.network = {.resets = 0.1}}) { ... }
//   TEST(Cache, Starts) { WEFT_EXPECT_SIM(start_a_cache); }
//
// An EXPECT or ASSERT that fails in any goroutine fails its run, which is then shrunk and shown.

#ifndef WEFT_SIM_GTEST_H_
#define WEFT_SIM_GTEST_H_

#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <optional>
#include <source_location>
#include <string>
#include <utility>

#include "weft/sim/sim.h"  // IWYU pragma: export

namespace weft::internal::simulation {

// Turns this thread's failed expectations into failed runs.
class ExpectationCatcher final : public testing::ScopedFakeTestPartResultReporter {
 public:
  ExpectationCatcher() : ScopedFakeTestPartResultReporter(INTERCEPT_ONLY_CURRENT_THREAD, nullptr) {}

  void ReportTestPartResult(const testing::TestPartResult& part) override {
    if (part.skipped()) skip = part.summary();
    if (!part.failed()) return;
    const std::string file = part.file_name() != nullptr ? part.file_name() : "";
    fail_after_step(file + ":" + std::to_string(part.line_number()) + ": " + part.summary());
  }

  std::optional<std::string> skip;  // Why a run asked for it.
};

struct Verdict {
  sim::Result result;
  std::optional<std::string> skip;
};

template <typename F>
Verdict judge(F main, const sim::Options& options = {},
              std::source_location origin = std::source_location::current()) {
  ExpectationCatcher catcher;  // NOLINT(misc-const-correctness): GoogleTest calls it.
  sim::Result result = sim::explore(std::move(main), options, origin);
  return {std::move(result), catcher.skip};
}

}  // namespace weft::internal::simulation

// Takes what explore() does.
#define WEFT_EXPECT_SIM(...)                                                        \
  do {                                                                              \
    const auto weft_sim_verdict = ::weft::internal::simulation::judge(__VA_ARGS__); \
    if (!weft_sim_verdict.result.passed()) {                                        \
      ADD_FAILURE() << weft_sim_verdict.result;                                     \
    } else if (weft_sim_verdict.skip) {                                             \
      [&] { GTEST_SKIP() << *weft_sim_verdict.skip; }();                            \
    }                                                                               \
  } while (false)

// An optional last argument gives its Options.
#define WEFT_SIM_TEST(suite, name, ...)                                                        \
  static void weft_sim_##suite##_##name();                                                     \
  TEST(suite, name) { WEFT_EXPECT_SIM(weft_sim_##suite##_##name __VA_OPT__(, ) __VA_ARGS__); } \
  static void weft_sim_##suite##_##name()

#endif  // WEFT_SIM_GTEST_H_
