#include <chrono>
#include <cstddef>

#include "weft/examples/thread_pool/work_stealer.h"
#include "weft/verification/model.h"

namespace example {
namespace {

constexpr weft::Duration kPatience = std::chrono::milliseconds(10);
constexpr weft::model::Bounds kBounds = {.executions = 1'500, .random_executions = 1'000};

// The shutdown comes right behind the submit.
struct SubmitAndStop {
  static constexpr int kThreads = 3;
  WorkStealer pool{2, kPatience, [](std::size_t) {}};
  weft::Shared<int> steps = 0;

  void thread(int index) {
    if (index < 2) return pool.run_worker(index);
    steps.set(1);
    pool.submit([this] {
      ++steps.mut();
      pool.submit([this] { ++steps.mut(); });
    });
    pool.stop_workers();
  }
  void check() const { WEFT_MODEL_ASSERT(steps.get() == 3); }
};
WEFT_MODEL_TEST(WorkStealer, EachJobRunsOnceAndSeesItsSubmitter, SubmitAndStop, kBounds);

// A job waits for its child, which only the other worker can run.
struct ParentWaits {
  static constexpr int kThreads = 3;
  WorkStealer pool{2, kPatience, [](std::size_t) {}};
  bool child_ran = false;

  void thread(int index) {
    if (index < 2) return pool.run_worker(index);
    pool.submit([this] {
      pool.submit([this] { child_ran = true; });
      while (!child_ran) weft::spin_hint();
      pool.stop_workers();
    });
  }
};
WEFT_MODEL_TEST(WorkStealer, SleepingWorkerWakesToSteal, ParentWaits, kBounds);

// A job is stuck until the watchdog, which may be dormant, has reported it.
struct StuckJob {
  static constexpr int kThreads = 3;
  WorkStealer pool{1, kPatience, [this](std::size_t) { ++reports; }};
  int reports = 0;

  void thread(int index) {
    if (index == 0) return pool.run_worker(0);
    if (index == 1) return pool.run_watchdog();
    pool.submit([this] {
      while (reports == 0) weft::spin_hint();
      pool.stop_workers();
      pool.stop_watchdog();
    });
  }
  void check() const { WEFT_MODEL_ASSERT(reports == 1); }
};
WEFT_MODEL_TEST(WorkStealer, WatchdogWakesAndReportsAStuckJobOnce, StuckJob, kBounds);

}  // namespace
}  // namespace example
