// Each way in which the scheduling loop comes to owe another M a wake-up.
//
// In most of these, two tasks meet: the first blocks its thread until the second has started. So
// that one must reach the other P, and if its M is left asleep, the model deadlocks.

#include <array>
#include <chrono>
#include <cstddef>
#include <memory>
#include <utility>

#include "weft/verification/model.h"
#include "weft/verification/sched/loop_world.h"
#include "weft/verification/sched/stand_in_source.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;

constexpr model::Bounds kBounds = {
    .preemptions = 1, .executions = 300, .random_executions = 200, .steps = 50'000};
constexpr model::Bounds kMostlyRandom = {
    .preemptions = 1, .executions = 100, .random_executions = 1'000, .steps = 50'000};
constexpr model::Bounds kFew = {
    .preemptions = 1, .executions = 30, .random_executions = 30, .steps = 50'000};

template <typename Scenario, int Machines = 2, Helper Extra = Helper::kNone>
class Meeting : public World<Scenario, 2, Machines, Extra> {
 protected:
  Meeting() { this->start_from_rest(); }

  // Starts a task, and spends the systematic search on what happens from there to the meeting.
  void start_search_at(Code code) {
    set_branching(false);
    this->start([code = std::move(code)](M& m) {
      set_branching(true);
      code(m);
    });
  }

  void meet(M& m) {
    set_branching(false);
    arrivals_++ == 0 ? m.block_on(met_) : met_.post();
  }

  Code meeting() {
    return [this](M& m) { meet(m); };
  }

  // A task that will come to the meeting once `waiter` is woken.
  void suspend_on(Waiter& waiter, Standing standing, bool has_timer) {
    StandInTask& sleeper = this->live_task(meeting());
    sleeper.set_standing(standing);
    waiter.commit_suspension(sleeper, has_timer);
  }

 private:
  int arrivals_ = 0;
  Event met_;
};

// One for each lane.
Standing any_standing() {
  constexpr std::array kStandings = {Standing::kLight, Standing::kUnknown, Standing::kHeavy};
  return kStandings.at(static_cast<std::size_t>(model::choose(3)));
}

// Calls `act` with the P, from inside the scheduler.
template <typename Act>
void with_processor(M& m, Act act) {
  act(*m.enter());
  m.leave();
}

// --- New work. The other M may be asleep, or a spinner that has just given up.

struct NewWork : Meeting<NewWork> {
  void queue(M& m, Processor& own, Task& task) {
    switch (model::choose(6)) {
      case 0:
        return m.run_next(&own, task);
      case 1:
        return m.Machine::fork(&own, task);
      case 2:
        return m.run_globally(task);
      case 3:
        return m.run_after_loan(own, task);
      case 4:
        own.begin_boost(Lane::kQuick, /*contested=*/true);
        return m.run_next(&own, task);
      default:
        task.set_standing(any_standing());
        return m.run_soon(&own, task);
    }
  }

  void main() {
    start_search_at([this](M& m) {
      with_processor(m, [&](Processor& own) { queue(m, own, live_task(meeting())); });
      meet(m);
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, WorkInAnyQueueReachesTheOtherProcessor, NewWork, kMostlyRandom);

// The waker is an M too, but of another runtime.
struct Foreigner : Meeting<Foreigner> {
  Scheduler other{/*procs=*/1, /*max_threads=*/1, /*idle_release=*/Duration::max()};
  M waker{other};
  std::array<Waiter, 2> waiters;

  void main() {
    WaitHook::Slot::set(&waker);
    waker.leave();
    for (Waiter& waiter : waiters) {
      suspend_on(waiter, Standing::kLight, /*has_timer=*/false);
      waiter.wake();
    }
    WaitHook::Slot::set(nullptr);
  }
};
WEFT_MODEL_TEST(LoopWakes, WakesFromAnotherRuntimeReachBothProcessors, Foreigner, kFew);

// --- Work that is in no queue for a moment, in which the other M may look and go to sleep.

// The first M takes both tasks from the global queue in one batch, and puts the second in its ring.
struct GlobalBatch : Meeting<GlobalBatch> {
  void main() {
    start_search_at([this](M& m) {
      with_processor(m, [&](Processor& /*own*/) {
        m.run_globally(live_task(meeting()));
        m.run_globally(live_task(meeting()));
      });
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, TheRestOfAGlobalBatchReachesTheOtherProcessor, GlobalBatch, kBounds);

// Runnext moves to the ring, as when sysmon passes the P to a thread that has a task of its own.
struct EndedSlice : Meeting<EndedSlice> {
  void main() {
    start_search_at([this](M& m) {
      m.go(task(meeting()));
      with_processor(m, [&](Processor& own) { scheduler().end_slice(own); });
      meet(m);
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, RunnextOfAnEndedSliceReachesTheOtherProcessor, EndedSlice, kBounds);

struct EndedBoost : Meeting<EndedBoost> {
  void main() {
    start_search_at([this](M& m) {
      with_processor(m, [&](Processor& own) {
        own.begin_boost(Lane::kQuick, /*contested=*/true);
        m.run_next(&own, live_task(meeting()));
        scheduler().end_boost(own, model::now(), /*overran=*/true);
      });
      meet(m);
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, FollowerOfAnEndedBoostReachesTheOtherProcessor, EndedBoost, kBounds);

// A blocking call takes the next task to hand it to a spare, and puts it back since there is none.
struct NoSpare : Meeting<NoSpare> {
  void main() {
    start_search_at([this](M& m) {
      m.go(task(meeting()));
      m.begin_blocking(m.running(), /*site=*/nullptr);
      meet(m);
      m.end_blocking(m.running());
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, TaskThatFindsNoSpareReachesTheOtherProcessor, NoSpare, kBounds);

// The wake comes before the wait, so the task is queued again after its successor was taken.
struct EarlyWake : Meeting<EarlyWake> {
  Waiter waiter;

  void main() {
    start_search_at([this](M& m) {
      m.go(task(meeting()));
      waiter.wake();
      m.wait(waiter, meeting());
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, TaskWokenAsItParksReachesTheOtherProcessor, EarlyWake, kBounds);

// A heavy follower is turned away to the ring, and a light one runs. The other M sleeps, as it may
// if its last look read the ring before the move and the followers after it.
struct TurnedAway : Meeting<TurnedAway> {
  void main() {
    start_search_at([this](M& m) {
      model::wait_until_quiet();
      with_processor(m, [&](Processor& own) {
        own.begin_boost(Lane::kQuick, /*contested=*/true);
        for (const Standing standing : {Standing::kLight, Standing::kHeavy}) {
          StandInTask& follower = live_task(meeting());
          follower.set_standing(standing);
          own.followers.push_next(&follower, scheduler().global());
        }
      });
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, FollowerThatIsTurnedAwayReachesTheOtherProcessor, TurnedAway, kFew);

// --- Timers.

// Both are one P's, and are due together.
struct TwoTimers : Meeting<TwoTimers> {
  std::array<Waiter, 2> waiters;
  std::array<WaitTimer, 2> timers{
      {{model::now() + 1ms, waiters[0]}, {model::now() + 1ms, waiters[1]}}};

  void main() {
    const Standing standing = any_standing();
    for (Waiter& waiter : waiters) suspend_on(waiter, standing, /*has_timer=*/true);
    start_search_at([this](M& m) {
      with_processor(m, [&](Processor& own) {
        for (WaitTimer& timer : timers) m.add_timer(own, timer);
      });
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, TheSecondOfTwoTimersReachesTheOtherProcessor, TwoTimers, kBounds);

// A timer is due on a P that is stuck, when the other runs out of work.
struct StuckTimer : Meeting<StuckTimer> {
  Waiter waiter;
  WaitTimer timer{model::now(), waiter};

  void main() {
    suspend_on(waiter, any_standing(), /*has_timer=*/true);
    start_search_at([this](M& m) {
      with_processor(m, [&](Processor& own) { m.add_timer(own, timer); });
      m.go(task(nothing));
      meet(m);
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, ThiefExpiresTheTimerOfAStuckProcessor, StuckTimer, kFew);

// A task that answers sysmon expires a timer, and goes on since that one's task may not go ahead.
struct Answer : Meeting<Answer> {
  Waiter waiter;
  WaitTimer timer{model::now() + 1ms, waiter};

  void main() {
    suspend_on(waiter, Standing::kHeavy, /*has_timer=*/true);
    start_search_at([this](M& m) {
      with_processor(m, [&](Processor& own) { m.add_timer(own, timer); });
      m.compute(kBoostBudget);  // Or its boost would let it go on with no look.
      m.give_way();
      meet(m);
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, TimerOfAnAnswerToSysmonReachesTheOtherProcessor, Answer, kBounds);

// A task yields to a timer's. A yield may miss an M that is going to sleep, but not one that
// sleeps.
struct Yield : Meeting<Yield> {
  Waiter waiter;
  WaitTimer timer{model::now(), waiter};

  void main() {
    suspend_on(waiter, Standing::kLight, /*has_timer=*/true);
    start_search_at([this](M& m) {
      model::wait_until_quiet();
      settle_stores();
      with_processor(m, [&](Processor& own) { m.add_timer(own, timer); });
      m.yield(meeting());
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, YielderReachesAMachineThatSleepsAlready, Yield, kFew);

// --- The poller.

// One event wakes both. An M finds it between two tasks, or in its sleep.
struct TwoReaders : Meeting<TwoReaders> {
  std::array<Waiter, 2> readers;
  std::unique_ptr<StandInSource> owned = std::make_unique<StandInSource>(readers[0], &readers[1]);
  StandInSource& source = *owned;

  void main() {
    for (Waiter& reader : readers) suspend_on(reader, Standing::kLight, /*has_timer=*/false);
    start_search_at([this](M& m) {
      source.make_ready();
      with_processor(m, [&](Processor& /*own*/) { scheduler().install(std::move(owned)); });
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, TheSecondOfTwoReadersReachesTheOtherProcessor, TwoReaders, kBounds);

template <typename Scenario, int Machines = 2>
struct OneReader : Meeting<Scenario, Machines> {
  Waiter reader;
  std::unique_ptr<StandInSource> owned = std::make_unique<StandInSource>(reader);
  StandInSource& source = *owned;

  void install() {
    this->suspend_on(reader, Standing::kLight, /*has_timer=*/false);
    this->scheduler().install(std::move(owned));
  }
};

// The other M is asleep on its futex when the poller comes into being.
struct NewPoller : OneReader<NewPoller> {
  void main() {
    start_search_at([this](M& m) {
      model::wait_until_quiet();
      with_processor(m, [&](Processor& /*own*/) { install(); });
      source.make_ready();
      meet(m);
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, ASleeperMovesToANewPoller, NewPoller, kFew);

// The M in the poller leaves it for a task, or for a timer's.
struct PollerLeaves : OneReader<PollerLeaves> {
  Waiter waiter;

  void main() {
    install();
    const Code last = [this](M& m) {
      model::wait_until_quiet();
      source.make_ready();
      meet(m);
    };
    start_search_at([this, last](M& m) {
      model::choose(2) == 0 ? last(m) : m.wait(waiter, last, model::now() + 1ms);
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, ASleeperTakesThePollerThatAnotherLeaves, PollerLeaves, kMostlyRandom);

// A thread comes back from a blocking call, and may take the place of the M in the poller.
struct PollerEvicted : OneReader<PollerEvicted, 3> {
  void main() {
    install();
    start_search_at([this](M& m) {
      m.begin_blocking(m.running(), /*site=*/nullptr);
      scheduler().ownership().staff();
      model::wait_until_quiet();
      m.end_blocking(m.running());
      model::wait_until_quiet();
      source.make_ready();
      meet(m);
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, ASleeperTakesThePollerOfOneThatIsEvicted, PollerEvicted, kMostlyRandom);

// --- Vacant Ps.

// The only P is left vacant as a task is woken from outside.
struct Vacancy : World<Vacancy, 1, 2> {
  Event running;
  Event ran;

  void main() {
    start([this](M& m) {
      running.post();
      m.begin_blocking(m.running(), /*site=*/nullptr);
      m.block_on(ran);
      m.end_blocking(m.running());
    });
    StandInTask& woken = live_task([this](M&) { ran.post(); });
    woken.set_standing(any_standing());
    running.wait();
    scheduler().wake_from_outside(woken);
  }
};
WEFT_MODEL_TEST(LoopWakes, WorkInAnyLaneFindsAVacantProcessor, FromRest<Vacancy>, kBounds);

// The leaver pops the returner's turn, and leaves its P vacant for it. But the returner has just
// been given the other P, so the vacancy must go to the last task, which comes at that moment.
struct StaleTurn : World<StaleTurn, 2, 4> {
  Event may_leave;
  Event may_start;
  std::array<Event, 2> ran;

  void leaver(M& m) {
    m.block_on(may_leave);
    set_branching(true);
    m.begin_blocking(m.running(), /*site=*/nullptr);
    set_branching(false);
    m.block_on(ran[0]);
    m.end_blocking(m.running());
  }

  void returner(M& m) {
    m.begin_blocking(m.running(), /*site=*/nullptr);
    start([this](M& other) { giver(other); });
    m.end_blocking(m.running());
    m.block_on(ran[1]);
  }

  void giver(M& m) {
    model::wait_until_quiet();
    with_processor(m, [&](Processor& /*own*/) {
      scheduler().ownership().vacate(m);
      scheduler().ownership().hold_last_spare_below(kThreads + 1);
      scheduler().ownership().staff();
      scheduler().ownership().hold_last_spare_below(0);
    });
    may_leave.post();
    may_start.post();
    set_branching(true);
  }

  void main() {
    set_branching(false);
    start([this](M& m) {
      m.go(task([this](M& other) { leaver(other); }));
      model::wait_until_quiet();
      returner(m);
    });
    may_start.wait();
    start([this](M&) {
      for (Event& event : ran) event.post();
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, VacancyLeftForAStaleTurnGoesToNewWork, FromRest<StaleTurn>,
                kMostlyRandom);

// --- Sysmon. With no spare, it cannot help by taking a P.

// A task is queued and no M hears of it, as may happen to one that yields.
struct MissedWake : Meeting<MissedWake, 2, Helper::kSysmon> {
  void main() {
    start([this](M& m) {
      with_processor(
          m, [&](Processor& own) { own.queue.push(&live_task(meeting()), scheduler().global()); });
      meet(m);
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, SysmonMakesUpForAMissedWakeUp, MissedWake, kFew);

// Both were held back for want of threads, and every M has gone to sleep since.
struct Deferred : Meeting<Deferred, 2, Helper::kSysmon> {
  void main() {
    for (int i = 0; i < 2; ++i) scheduler().deferred().push(&live_task(meeting()));
    scheduler().monitor().wake();
  }
};
WEFT_MODEL_TEST(LoopWakes, SysmonWakesAMachineForWhatItAdmits, Deferred, kFew);

// Threads are scarce, so sysmon holds the task back, and must stay awake though every P is idle.
struct Scarcity : World<Scarcity, 1, 2, Helper::kSysmon> {
  Event ran;

  void main() {
    start([this](M& m) {
      m.begin_blocking(m.running(), /*site=*/nullptr);
      scheduler().ownership().staff();
      scheduler().note_refusal(/*threads=*/2);
      scheduler().deferred().push(&live_task([this](M&) { ran.post(); }));
      scheduler().monitor().wake();
      m.block_on(ran);
      m.end_blocking(m.running());
    });
  }
};
WEFT_MODEL_TEST(LoopWakes, SysmonStaysAwakeWhileItHoldsATaskBack, FromRest<Scarcity>, kFew);

// --- The end.

struct TwoSpares : World<TwoSpares, 1, 3> {
  void main() {}
};
WEFT_MODEL_TEST(LoopWakes, ShutdownEndsEverySpare, FromRest<TwoSpares>, kFew);

}  // namespace
}  // namespace weft::internal
