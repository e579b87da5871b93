// The scheduling loop as it ships, with every protocol that it composes.
//
// Sysmon wakes an M whenever it sees work waiting, which would hide a lost wake-up. So most of
// these models run without it, and a task that is stranded shows as a deadlock.

#include <array>
#include <chrono>
#include <memory>
#include <utility>

#include "weft/sysmon/sysmon.h"
#include "weft/verification/model.h"
#include "weft/verification/sched/loop_world.h"
#include "weft/verification/sched/stand_in_source.h"
#include "weft/verification/sched/stand_ins.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;
using Cause = ProcessorOwnership::Cause;

constexpr model::Bounds bounds(int preemptions, int executions, int random_executions) {
  return {.preemptions = preemptions,
          .executions = executions,
          .random_executions = random_executions,
          .steps = 50'000,
          .preempt_anywhere = false};
}

constexpr model::Bounds kBounds = bounds(2, 500, 700);
// For those whose full tier can then finish one preemption.
constexpr model::Bounds kLonger = bounds(2, 3'000, 700);
constexpr model::Bounds kSystematic = bounds(1, 1'000, 0);

// Sysmon reads the stand-in kernel's plain records, so these are preempted anywhere.
constexpr model::Bounds kWithSysmon = {
    .executions = 300, .random_executions = 300, .steps = 50'000};
constexpr model::Bounds kWithMembarrier = {
    .executions = 500, .random_executions = 700, .steps = 50'000};
constexpr model::Bounds kWithFences = {
    .executions = 500, .random_executions = 700, .steps = 50'000, .membarrier = false};

// Four children fill runnext and the ring, and spill to the global queue.
struct Spawns : World<Spawns, 2, 2> {
  void main() {
    start([this](M& m) {
      for (int child = 0; child < 4; ++child) m.go(task(nothing));
      m.yield(nothing);
    });
  }
};
WEFT_MODEL_TEST(Loop, SpawnedAndStolenTasksEachRunOnce, Spawns, kBounds);
WEFT_MODEL_TEST(LoopFromRest, SpawnedAndStolenTasksEachRunOnce, FromRest<Spawns>, kSystematic);

// The waker then blocks its thread, so the other P must wake up and take the task from runnext.
struct WakeThenBlock : World<WakeThenBlock, 2, 2> {
  Waiter waiter;
  Event answered;

  void main() {
    start([this](M& m) {
      m.go(task([this](M& waker) {
        waiter.wake();
        waker.block_on(answered);
      }));
      m.wait(waiter, [this](M&) { answered.post(); });
    });
  }
};
WEFT_MODEL_TEST(Loop, WokenTaskRunsWhileItsWakerIsStuck, WakeThenBlock, kLonger);
WEFT_MODEL_TEST(LoopFromRest, WokenTaskRunsWhileItsWakerIsStuck, FromRest<WakeThenBlock>,
                bounds(1, 5'000, 0));

// A join races a thief for the newest fork, which may or may not be the last. Whoever gets it runs
// it once, and the joiner sees its result.
struct Join : World<Join, 2, 2> {
  const int older_forks = model::choose(2);
  Waiter ended;
  Shared<int> result = 0;

  void main() {
    start([this](M& m) {
      for (int i = 0; i < older_forks; ++i) m.fork(task(nothing));
      StandInTask& newest = task([this](M&) {
        ++result.mut();
        ended.wake();
      });
      m.fork(newest);
      const Code collect = [this](M&) {
        WEFT_MODEL_ASSERT(ended.finish_wait() && result.get() == 1);
      };
      m.call_fork(newest) ? collect(m) : m.wait(ended, collect);
    });
  }
};
WEFT_MODEL_TEST(Loop, AJoinAndAThiefRunAForkOnceBetweenThem, Join, kBounds);
WEFT_MODEL_TEST(LoopFromRest, AJoinAndAThiefRunAForkOnceBetweenThem, FromRest<Join>, kSystematic);

// A join picks up a fork that is not its own, puts it back, and blocks its thread. The other M may
// have looked just then, and gone to sleep.
struct WrongFork : World<WrongFork, 2, 2> {
  Event ran;

  void main() {
    start([this](M& m) {
      m.fork(task([this](M&) { ran.post(); }));
      WEFT_MODEL_ASSERT(!m.call_fork(static_cast<StandInTask&>(m.running())));
      m.block_on(ran);
    });
  }
};
WEFT_MODEL_TEST(Loop, AForkThatIsPutBackStillRuns, WrongFork, kLonger);
WEFT_MODEL_TEST(LoopFromRest, AForkThatIsPutBackStillRuns, FromRest<WrongFork>, kSystematic);

// More forks than the deque holds spill under a thief's eyes, and nobody joins any.
struct Unjoined : World<Unjoined, 2, 2> {
  void main() {
    start([this](M& m) {
      for (int child = 0; child < 4; ++child) m.fork(task(nothing));
    });
  }
};
WEFT_MODEL_TEST(Loop, ForksThatSpillOrAreStolenEachRunOnce, Unjoined, kBounds);

// The runtime may be destroyed while the thread that woke its last task is still in the call.
struct OutsideWake : World<OutsideWake, 2, 2, Helper::kOutsider> {
  Waiter waiter;
  Shared<int> data;

  void main() {
    start([this](M& m) {
      m.wait(waiter, [this](M&) { WEFT_MODEL_ASSERT(waiter.finish_wait() && data.get() == 1); });
    });
  }
  void outsider() {
    data.set(1);
    waiter.wake();
  }
};
WEFT_MODEL_TEST(Loop, WakeFromOutsideRunsTheTaskAndOutlivesNothing, OutsideWake, kBounds);

// One task sleeps. The other's timer races a wake.
struct Timers : World<Timers, 2, 2> {
  const TimePoint deadline = model::now() + 1ms;
  Waiter sleeper;
  Waiter waiter;

  void main() {
    start([this](M& m) {
      m.go(task([this](M& other) {
        waiter.wake();
        other.wait(sleeper, [this](M&) { WEFT_MODEL_ASSERT(model::now() >= deadline); }, deadline);
      }));
      m.wait(waiter, nothing, deadline);
    });
  }
};
WEFT_MODEL_TEST(Loop, TimersFireOnceAndNeverEarly, Timers, kLonger);
WEFT_MODEL_TEST(LoopFromRest, TimersFireOnceAndNeverEarly, FromRest<Timers>, kSystematic);

// The poller comes into being while the other M sleeps on its futex or is about to.
struct Network : World<Network, 2, 2> {
  Waiter reader;
  std::unique_ptr<StandInSource> owned = std::make_unique<StandInSource>(reader);
  StandInSource& source = *owned;

  void main() {
    start([this](M& m) {
      m.enter();
      scheduler().install(std::move(owned));
      m.leave();
      m.wait(reader, nothing);
    });
    source.make_ready();
  }
};
WEFT_MODEL_TEST(Loop, IdleMachineDeliversANetworkEvent, Network, kBounds);
WEFT_MODEL_TEST(LoopFromRest, IdleMachineDeliversANetworkEvent, FromRest<Network>, kSystematic);

// Sysmon takes the P at any moment of a task's own code, whatever its slice watch would say.
struct Retakes : World<Retakes, 2, 3, Helper::kSysmon> {
  const bool declared = model::choose(2) == 0;
  CallSite site;
  Event running;
  Processor* target = nullptr;

  void main() {
    await_threads();
    start([this](M& m) {
      target = m.enter();
      m.leave();
      if (!declared) m.fork(task(nothing));
      running.post();
      if (declared) m.begin_blocking(m.running(), &site);
      m.compute(1ms);
      if (declared) m.end_blocking(m.running());
      declared ? m.go(task(nothing)) : m.fork(task(nothing));
      m.compute(1ms);
      if (declared) m.yield(nothing);
    });
  }

  void sysmon() {
    running.wait();
    for (int round = 0; round < 2; ++round) {
      const Cause cause = std::array{Cause::kBlocked, Cause::kComputing, Cause::kLoan}.at(
          static_cast<std::size_t>(model::choose(3)));
      real_sysmon().retake(*target, *static_cast<Machine*>(target->owner()), cause, round == 1);
      spin_hint();
    }
  }
};
WEFT_MODEL_TEST(Loop, RetakeAtAnyMomentLosesNoTaskAndNoProcessor, Retakes, kWithMembarrier);
WEFT_MODEL_TEST(Loop, RetakeIsSafeWithoutMembarrier, Retakes, kWithFences);

// Both Ps are stuck in the kernel until a third task has run. Sysmon may start out dormant.
struct AllBlocked : World<AllBlocked, 2, 3, Helper::kSysmon> {
  std::array<Event, 2> released;
  CallSite site;

  void main() {
    start([this](M& m) {
      m.go(task([this](M& second) {
        second.go(task([this](M&) {
          for (Event& event : released) event.post();
        }));
        second.block_on(released[1]);
      }));
      m.begin_blocking(m.running(), &site);
      m.block_on(released[0]);
      m.end_blocking(m.running());
    });
  }
};
WEFT_MODEL_TEST(Loop, SysmonFreesAProcessorWhenAllAreBlocked, AllBlocked, kWithSysmon);

// On one P, a task loops until another has run, and is suspended meanwhile.
struct Hog : World<Hog, 1, 2, Helper::kSysmon> {
  bool other_ran = false;

  void main() {
    start([this](M& m) {
      m.go(task([this](M&) { other_ran = true; }));
      while (!other_ran) m.compute(6ms);
    });
  }
};
WEFT_MODEL_TEST(Loop, SysmonPreemptsALoopThatMakesNoCall, Hog, kWithSysmon);

// The last task ends just as a thread begins to wait for that.
struct Drain {
  static constexpr int kThreads = 2;

  Scheduler scheduler{/*procs=*/1, /*max_threads=*/1, /*idle_release=*/Duration::max()};
  Shared<bool> ended = false;

  Drain() { scheduler.count_spawn(nullptr); }

  void thread(int index) {
    if (index == 0) {
      scheduler.drain();
      WEFT_MODEL_ASSERT(ended.get());
    } else {
      ended.set(true);
      scheduler.count_exit(nullptr);
      scheduler.check_drained();
    }
  }
};
WEFT_MODEL_TEST(Drain, EndsOnceTheLastTaskHas, Drain);

// Meanwhile a timer comes due, whose task no live one has started.
struct LateSpawn : Drain {
  static constexpr int kThreads = 3;

  Shared<bool> late_task_ran = false;

  void thread(int index) {
    if (index < 2) Drain::thread(index);
    if (index == 0)
      late_task_ran.set(false);  // A race, unless that task has ended or never starts.
    if (index != 2 || !scheduler.admit_spawn()) return;
    late_task_ran.set(true);
    scheduler.count_exit(nullptr);
    scheduler.check_drained();
  }
};
WEFT_MODEL_TEST(Drain, WaitsForEachTaskThatItAdmits, LateSpawn);

// A pinned task lends its P to a spare, to yield and then to wait.
struct Pinned : World<Pinned, 1, 2> {
  Waiter waiter;

  void main() {
    await_threads();
    start([this](M& m) {
      m.go(task(nothing));
      m.yield_pinned();
      m.go(task([this](M&) { waiter.wake(); }));
      waiter.park({});
    });
  }
};
WEFT_MODEL_TEST(Loop, PinnedTaskLendsItsProcessorAndGetsOneBack, Pinned, kLonger);
WEFT_MODEL_TEST(LoopFromRest, PinnedTaskLendsItsProcessorAndGetsOneBack, FromRest<Pinned>,
                kSystematic);

// A task that has gone ahead of a yielder starts followers, one more than their ring holds, and
// then blocks its thread. The other P must find them all.
struct Followers : World<Followers, 2, 2> {
  Event followed;
  int left = 4;

  void main() {
    start([this](M& m) {
      start([this](M& leader) {
        for (int follower = left; follower > 0; --follower) {
          leader.go(task([this](M&) {
            if (--left == 0) followed.post();
          }));
        }
        leader.block_on(followed);
      });
      m.go(task(nothing));
      m.yield(nothing);
    });
  }
};
WEFT_MODEL_TEST(Loop, FollowersRunWhileTheirLeaderIsStuck, Followers, kLonger);

// A boost uses up its budget, so its followers move to the ordinary queue under a thief's eyes.
struct Overrun : World<Overrun, 2, 2> {
  Event followed;

  void main() {
    start([this](M& m) {
      start([this](M& leader) {
        leader.go(task([this](M& first) { first.block_on(followed); }));
        leader.go(task([this](M&) { followed.post(); }));
        leader.compute(kBoostBudget);
      });
      m.go(task(nothing));
    });
  }
};
WEFT_MODEL_TEST(Loop, FollowersOfAnOverrunEachRunOnce, Overrun, kBounds);

// On one P, a job computes until a task has been woken from outside, or by its timer, and has run.
// The first gets its P straight back, so the job behind it cannot start within that slice.
template <bool Cooperates>
struct Loan : World<Loan<Cooperates>, 1, 2, Helper::kSysmon> {
  const bool by_timer = model::choose(2) == 0;
  Waiter waiter;
  Event computing;
  TimePoint began;
  bool answered = false;
  bool job_ended = false;

  void job(M& m) {
    began = model::now();
    computing.post();
    while (!answered) {
      m.compute(kLookPeriod);
      if (Cooperates) preemption_point();
    }
    job_ended = true;
  }

  void main() {
    this->await_threads();
    this->start([this](M& m) {
      m.go(this->task(
          [this](M&) { WEFT_MODEL_ASSERT(job_ended || model::now() - began >= kTimeSlice / 2); }));
      m.go(this->task([this](M& own) { job(own); }));
      m.wait(waiter, [this](M&) { answered = true; }, by_timer ? model::now() + 1ms : kNever);
    });
    computing.wait();
    if (!by_timer) waiter.wake();
  }
};
WEFT_MODEL_TEST(Loop, QuickTaskBorrowsTheProcessorOfALoop, Loan<false>, kWithSysmon);
WEFT_MODEL_TEST(Loop, QuickTaskIsLentTheProcessorOfAPinnedTask, Loan<true>, kWithSysmon);

// A task leaves its P vacant to block, just as the task that will free it comes from outside.
struct Vacancy : World<Vacancy, 1, 2> {
  Event started;
  Waiter waiter;

  void main() {
    await_threads();
    start([this](M&) {
      started.post();
      waiter.park({});
    });
    started.wait();
    start([this](M&) { waiter.wake(); });
  }
};
WEFT_MODEL_TEST(Loop, WorkFromOutsideFindsAVacantProcessor, Vacancy, kLonger);
WEFT_MODEL_TEST(LoopFromRest, WorkFromOutsideFindsAVacantProcessor, FromRest<Vacancy>, kSystematic);

// Two tasks make blocking calls by turns on one P, which passes by vacancy, grant and recall.
struct Calls : World<Calls, 1, 2> {
  Shared<int> guarded = 0;  // By the P.

  void call_twice(M& m) {
    for (int call = 0; call < 2; ++call) {
      m.begin_blocking(m.running(), /*site=*/nullptr);
      m.end_blocking(m.running());
      ++guarded.mut();
    }
  }

  void main() {
    await_threads();
    start([this](M& m) {
      m.go(task([this](M& other) { call_twice(other); }));
      call_twice(m);
    });
  }
};
WEFT_MODEL_TEST(Loop, BlockingCallsEachEndWithTheProcessor, Calls, kLonger);

// A pinned task yields until a blocking call has ended on the only other thread.
struct NoSpare : World<NoSpare, 1, 2> {
  Event pinned;
  Atomic<bool> returned = false;

  void main() {
    await_threads();
    start([this](M& m) {
      m.go(task([this](M& other) {
        pinned.post();
        for (; !returned.load(relaxed); spin_hint()) other.yield_pinned();
      }));
      m.begin_blocking(m.running(), /*site=*/nullptr);
      m.block_on(pinned);
      m.end_blocking(m.running());
      returned.store(true, relaxed);
    });
  }
};
WEFT_MODEL_TEST(Loop, PinnedYielderPassesItsProcessorToAWaitingThread, NoSpare, kLonger);

}  // namespace
}  // namespace weft::internal
