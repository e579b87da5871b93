// What the Ms of one runtime share: the Ps, the shared queues, and one instance of each protocol.
// Machine runs the scheduling loop over it, and Sysmon watches it.
//
// A thread that is an M makes these calls from inside the scheduler, since they take scheduler
// locks and a thread must not be suspended while it holds one.

#ifndef WEFT_SCHED_SCHEDULER_H_
#define WEFT_SCHED_SCHEDULER_H_

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "weft/base/atomic.h"
#include "weft/base/event.h"
#include "weft/base/idle_threads.h"
#include "weft/base/mutant.h"
#include "weft/base/waiter.h"
#include "weft/sched/idle_sleep.h"
#include "weft/sched/parking_lot.h"
#include "weft/sched/processor.h"
#include "weft/sched/processor_ownership.h"
#include "weft/sched/sysmon_alarm.h"
#include "weft/sched/task.h"
#include "weft/sysmon/monitor.h"

namespace weft::internal {

using MachineParking = ParkingLot<IdleSleep>;

// A dormant sysmon counts as idle for the deadlock detector.
struct SysmonClock : MonitorClock {
  void sleep_until(TimePoint deadline) {
    const IdleScope idle(deadline == kNever);
    MonitorClock::sleep_until(deadline);
  }
};

class Scheduler {
 public:
  // Spare threads that are kept ready, so that a retake seldom waits for one to be created, and
  // so that one is left for the reserve when the system first refuses another.
  static constexpr int kSparesKept = kModelBuild ? 1 : 2;

  Scheduler(int procs, int max_threads, Duration idle_release);

  int procs() const { return parking_.workers(); }
  int max_threads() const { return max_threads_; }
  Duration idle_release() const { return idle_release_; }

  std::span<Processor> processors() { return processors_; }
  std::span<const Processor> processors() const { return processors_; }
  GlobalTasks& shared_queue(Lane lane) { return shared_[static_cast<std::size_t>(lane)]; }
  const GlobalTasks& shared_queue(Lane lane) const {
    return shared_[static_cast<std::size_t>(lane)];
  }
  GlobalTasks& global() { return shared_queue(Lane::kOrdinary); }
  const GlobalTasks& global() const { return shared_queue(Lane::kOrdinary); }
  MachineParking& parking() { return parking_; }
  ProcessorOwnership& ownership() { return ownership_; }
  PollerSlot& poller_slot() { return poller_slot_; }
  Monitor<SysmonClock>& monitor() { return monitor_; }
  SysmonAlarm& alarm() { return alarm_; }

  // Posted when the spares run low, for whoever creates threads.
  Event& thread_demand() { return thread_demand_; }
  void replenish_spares(Site site = {}) {
    if (mutant::dropped(site)) return;
    if (ownership_.spares() < kSparesKept) thread_demand_.post();
  }

  // --- Queueing without a P. Each sees that someone looks.

  // The caller is one of this runtime's threads.
  void inject(Task& task, Lane lane = Lane::kOrdinary);
  void inject_woken(Task& task);  // By an event.

  // The caller is any thread.
  void wake_from_outside(Task& task, Site site = {});
  void start_from_outside(Task& task, std::uintptr_t function);

  // Where the record of a function's tasks is kept. A few share one.
  TaskKind& kind_of(std::uintptr_t function) { return kinds_[function % kinds_.size()]; }

  // After work was queued, and notify(): gives it a vacant P if no M is free to take it.
  void staff_if_needed(Site site = {});

  // After something was made due at `time`, for a P that may be deep in a task by then. It always
  // begins with a seq_cst fence.
  void call_sysmon(TimePoint time, Site site = {}) {
    if (mutant::dropped(site)) return;
    if (alarm_.ring_by(std::min(time, kLatest - kLookPeriod) + kLookPeriod)) {
      if (!mutant::dropped()) monitor_.clock().interrupt();
    }
  }

  // --- For the M of `processor`, or sysmon in its place.

  // Hands a P whose slice is over to the rest of its queue. Returns false, and leaves the slice as
  // it is, if the P is on loan: only sysmon may take a thread off its task.
  bool end_slice(Processor& processor);

  // The P is about to be lent by the thread whose turn this is. With that in runnext, it comes
  // straight back. A turn that is still queued from an earlier wait stays where it is.
  void begin_loan(Processor& processor, Task& turn, bool queue_turn);

  // What is left of the followers becomes ordinary work.
  void end_boost(Processor& processor, TimePoint time, bool overran);

  // --- For anyone.

  // Makes the scheduling loop poll `source`. Once, from any thread.
  void install(std::unique_ptr<EventSource> source);

  // Whether so much is queued that whoever starts more should first wait behind it.
  bool has_backlog() const { return global().size() >= LocalTasks::capacity(); }

  // Whether any run queue holds something.
  bool has_work() const;
  bool has_shared_quick_work() const {
    return !shared_queue(Lane::kQuick).empty() || !shared_queue(Lane::kTrial).empty();
  }
  bool has_quick_work(const Processor& processor) const {
    return !processor.lane.empty() || has_shared_quick_work();
  }
  bool has_ordinary_work(const Processor& processor) const {
    return processor.has_ordinary_work() || !global().empty();
  }
  bool all_busy() const { return parking_.idle() == 0 && parking_.spinning() == 0; }
  bool any_busy() const { return parking_.idle() + parking_.spinning() < procs(); }
  bool has_timers() const;

  // The time to within sysmon's longest sleep, for the price of a load. Every wait reads it, so it
  // moves only in steps.
  TimePoint coarse_now() const { return TimePoint(Duration(coarse_now_.load(relaxed))); }
  void set_coarse_now(TimePoint now) {
    if (now - coarse_now() < kCoarseStep) return;
    coarse_now_.store(now.time_since_epoch().count(), relaxed);
  }

  // When someone last saw to the network, so that the others need not.
  TimePoint polled_at() const { return polled_at_.load(relaxed); }
  void note_poll(TimePoint now) { polled_at_.store(now, relaxed); }

  // --- The thread reserve. The last few threads are kept for tasks that have already started,
  // since one of those may hold what all the others are blocked on. New tasks wait meanwhile.

  int reserve() const { return std::min((max_threads_ - procs() + 2) / 4, 64); }
  bool threads_scarce() const { return reserve_in_use() > reserve_lent_.load(relaxed); }
  int reserve_in_use() const {
    return ownership_.threads() - ownership_.spares() - threads_for_new_.load(relaxed);
  }

  // Sysmon: lets new tasks run on this many of the reserve after all.
  void lend_reserve(int threads) { reserve_lent_.store(threads, relaxed); }

  // There are `threads`, and the system refuses more, or no longer does. Until a refusal, the last
  // spare is held back. Should one come, that spare must be the reserve, and not have run one more
  // new task into the lock that the others are blocked on.
  void note_refusal(int threads);
  void clear_refusal();

  // Threads that wait for a P, though they were not preempted: lenders, and those back from a call.
  int threads_in_line() const { return std::max(ownership_.waiting() - ownership_.preempted(), 0); }

  GlobalTasks& deferred() { return deferred_; }
  const GlobalTasks& deferred() const { return deferred_; }

  // --- The count of live tasks. It is spread over the Ps, and `processor` may be null.

  void count_spawn(Processor* processor) {
    if (processor != nullptr) [[likely]] {
      processor->spawns.add();
    } else {
      other_spawns_.fetch_add(1, relaxed);
    }
  }

  // For a task that no live one starts, such as a timer's. Any thread. Counts it and returns true,
  // unless the runtime has drained.
  bool admit_spawn();

  void count_exit(Processor* processor) {
    // Release, both, with the acquires in exits(): whoever sees the exit sees the task's spawns.
    if (processor != nullptr) [[likely]] {
      processor->exits.store(processor->exits.load(relaxed) + 1, release);
    } else {
      other_exits_.fetch_add(1, release);
    }
  }

  std::uint64_t spawns() const { return other_spawns_.load(relaxed) + total(&Processor::spawns); }
  std::uint64_t live_tasks() const;

  // --- For reports.

  std::uint64_t total(Counter Processor::* counter) const;
  std::size_t queued_globally() const;
  int threads() const { return std::max(ownership_.threads(), procs()); }  // Some may be starting.

  // --- The end.

  // Waits until no task is live, and admits none from then on. One caller, which is not a task of
  // this runtime.
  void drain();

  // An M calls this before it sleeps, in case the last task has just ended.
  void check_drained(Site site = {});

  // After drain(): ends sysmon's loop and every M's.
  void shut_down();

 private:
  class OutsideCall;

  static constexpr std::uint64_t kDrained = 1;
  static constexpr std::uint64_t kOneAdmission = 2;
  static constexpr Duration kCoarseStep = std::chrono::milliseconds(5);

  std::uint64_t exits() const;

  std::array<GlobalTasks, 3> shared_;  // By Lane.
  GlobalTasks deferred_;
  MachineParking parking_;

  // Read on hot paths, and written seldom or never.
  alignas(kCacheLine) std::vector<Processor> processors_;
  const int max_threads_;
  Atomic<int> threads_for_new_ = 0;
  Atomic<int> reserve_lent_ = 0;
  const Duration idle_release_;
  Atomic<Waiter*> drain_waiter_ = nullptr;

  alignas(kCacheLine) Atomic<Duration::rep> coarse_now_ = 0;
  alignas(kCacheLine) ProcessorOwnership ownership_;

  alignas(kCacheLine) PollerSlot poller_slot_;
  std::unique_ptr<EventSource> event_source_;  // Read only through the slot.
  Atomic<TimePoint> polled_at_ = TimePoint::min();
  SysmonAlarm alarm_;
  Monitor<SysmonClock> monitor_;
  Event thread_demand_;
  Atomic<int> outside_calls_ = 0;
  Atomic<std::uint64_t> other_spawns_ = 0;
  Atomic<std::uint64_t> other_exits_ = 0;
  Atomic<std::uint64_t> admissions_ = 0;  // Their count times kOneAdmission, plus kDrained.
  std::array<TaskKind, kModelBuild ? 1 : 1021> kinds_;  // A prime, since functions are aligned.
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_SCHEDULER_H_
