// The scheduling loop's calls for its two helpers: sysmon, and whoever creates threads. The
// scenario waits in the helper's place, so a call that is not made shows as a deadlock.

#include <chrono>
#include <memory>
#include <utility>

#include "weft/verification/model.h"
#include "weft/verification/sched/loop_world.h"
#include "weft/verification/sched/stand_in_source.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;

constexpr model::Bounds kBounds = {
    .preemptions = 1, .executions = 30, .random_executions = 30, .steps = 50'000};

// Stands in for a sysmon that plans no look, so that only a call can wake it.
template <typename Scenario>
struct SysmonSleeps : World<Scenario, 1, 1> {
  Waiter waiter;

  SysmonSleeps() { this->start_from_rest(); }

  template <typename Act>
  void expect_call(Act act) {
    Scheduler& scheduler = this->scheduler();
    scheduler.monitor().clock().sleep_until(model::now());  // Forgets any earlier call.
    scheduler.alarm().begin_look(kNever);
    scheduler.alarm().end_look(kNever);
    act();
    scheduler.monitor().clock().sleep_until(kNever);
  }
};

// The only P is deep in a task, so nobody else would see to any of these.
struct BusyProcessor : SysmonSleeps<BusyProcessor> {
  WaitTimer timer{model::now() + 1ms, waiter};

  void make_something_due(M& m, Processor& own) {
    switch (model::choose(4)) {
      case 0:
        waiter.commit_suspension(live_task(nothing), /*has_timer=*/true);
        return m.add_timer(own, timer);
      case 1:
        return scheduler().wake_from_outside(live_task(nothing));
      case 2:
        return m.run_soon(&own, live_task(nothing));
      default:
        return scheduler().install(std::make_unique<StandInSource>(waiter));
    }
  }

  void main() {
    start([this](M& m) {
      expect_call([&] {
        make_something_due(m, *m.enter());
        m.leave();
      });
    });
  }
};
WEFT_MODEL_TEST(SysmonCall, ComesForWhatABusyProcessorWouldNeglect, BusyProcessor, kBounds);

struct Vacancy : SysmonSleeps<Vacancy> {
  void main() {
    start([this](M& m) {
      expect_call([&] { m.begin_blocking(m.running(), /*site=*/nullptr); });
      m.end_blocking(m.running());
    });
  }
};
WEFT_MODEL_TEST(SysmonCall, ComesForAVacantProcessor, Vacancy, kBounds);

struct EmptyPoller : SysmonSleeps<EmptyPoller> {
  void main() {
    scheduler().install(std::make_unique<StandInSource>(waiter));
    model::wait_until_quiet();
    expect_call([&] { start(nothing); });
  }
};
WEFT_MODEL_TEST(SysmonCall, ComesWhenTheLastSleeperLeavesThePoller, EmptyPoller, kBounds);

// The P goes to the only spare: from a declared call that has a task to hand over or none, from a
// vacancy that new work finds, or by a retake.
struct LastSpare : World<LastSpare, 1, 2, Helper::kSysmon> {
  enum Way { kHandOff, kStaleVacancy, kNewWork, kRetake, kWays };
  const int way = model::choose(kWays);

  void main() {
    start([this](M& m) {
      if (way == kHandOff || way == kRetake) m.go(task(nothing));
      if (way != kRetake) m.begin_blocking(m.running(), /*site=*/nullptr);
      if (way == kNewWork) start(nothing);
      if (way == kStaleVacancy) model::advance_clock(kTimeSlice);
      m.block_on(scheduler().thread_demand());
      if (way != kRetake) m.end_blocking(m.running());
    });
  }
};
WEFT_MODEL_TEST(ThreadDemand, FollowsTheUseOfTheLastSpare, FromRest<LastSpare>, kBounds);

}  // namespace
}  // namespace weft::internal
