// What the Ms of one runtime share: the Ps, the global queue, and one instance of each protocol.
// Machine runs the scheduling loop over it, and Sysmon watches it.
//
// A thread that is an M makes these calls from inside the scheduler, since they take scheduler
// locks and a thread must not be suspended while it holds one.

#ifndef WEFT_SCHED_SCHEDULER_H_
#define WEFT_SCHED_SCHEDULER_H_

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "weft/base/atomic.h"
#include "weft/base/event.h"
#include "weft/base/idle_threads.h"
#include "weft/base/waiter.h"
#include "weft/sched/idle_sleep.h"
#include "weft/sched/parking_lot.h"
#include "weft/sched/processor.h"
#include "weft/sched/processor_ownership.h"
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
  GlobalTasks& global() { return global_; }
  const GlobalTasks& global() const { return global_; }
  MachineParking& parking() { return parking_; }
  ProcessorOwnership& ownership() { return ownership_; }
  PollerSlot& poller_slot() { return poller_slot_; }
  Monitor<SysmonClock>& monitor() { return monitor_; }

  // Posted when the spares run low, for whoever creates threads.
  Event& thread_demand() { return thread_demand_; }
  void replenish_spares() {
    if (ownership_.spares() < kSparesKept) thread_demand_.post();
  }

  // Puts a task on the global queue and sees that someone looks. The caller is one of this
  // runtime's threads; for any other there is inject_from_outside().
  void inject(Task& task);
  void inject_from_outside(Task& task);

  // Makes the scheduling loop poll `source`. Once, from any thread.
  void install(std::unique_ptr<EventSource> source);

  // Whether so much is queued that whoever starts more should first wait behind it.
  bool has_backlog() const { return global_.size() >= LocalTasks::capacity(); }

  // Whether any run queue holds something.
  bool has_work() const;
  bool has_timers() const;

  // The time to within sysmon's longest sleep, for the price of a load.
  TimePoint coarse_now() const { return TimePoint(Duration(coarse_now_.load(relaxed))); }
  void set_coarse_now(TimePoint now) { coarse_now_.store(now.time_since_epoch().count(), relaxed); }

  // How often the Ms have polled the network, so that sysmon can tell when they do not.
  std::uint32_t polls() const { return polls_.load(relaxed); }
  void note_poll() { polls_.store(polls() + 1, relaxed); }

  // --- The thread reserve. The last few threads are kept for tasks that have already started,
  // since one of those may hold what all the others are blocked on. New tasks wait meanwhile.

  int reserve() const { return std::min((max_threads_ - procs() + 2) / 4, 64); }
  bool threads_scarce() const { return reserve_in_use() > reserve_lent_.load(relaxed); }
  int reserve_in_use() const {
    return ownership_.threads() - ownership_.spares() - threads_for_new_.load(relaxed);
  }

  // Sysmon: lets new tasks run on this many of the reserve after all.
  void lend_reserve(int threads) { reserve_lent_.store(threads, relaxed); }

  // Whoever creates threads: there are `threads`, and the system refuses more, or no longer does.
  void note_refusal(int threads) {
    threads_for_new_.store(std::max(threads - 1, procs()), relaxed);
  }
  void clear_refusal() { threads_for_new_.store(max_threads_ - reserve(), relaxed); }

  // Whether it has yet to be learnt if the system will give another thread.
  bool awaits_thread() const {
    return ownership_.spares() < kSparesKept && ownership_.threads() < max_threads_ &&
           threads_for_new_.load(relaxed) == max_threads_ - reserve();
  }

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
  std::size_t queued_globally() const { return global_.size() + deferred_.size(); }
  int threads() const { return std::max(ownership_.threads(), procs()); }  // Some may be starting.

  // --- The end.

  // Waits until no task is live. One caller, which is not a task of this runtime.
  void drain();

  // An M calls this before it sleeps, in case the last task has just ended.
  void check_drained();

  // After drain(): ends sysmon's loop and every M's.
  void shut_down();

 private:
  std::uint64_t exits() const;

  GlobalTasks global_;
  GlobalTasks deferred_;
  MachineParking parking_;

  // Read on hot paths. Sysmon's looks and Ms that wake write `coarse_now_`, and every hand-off of a
  // P writes `ownership_`. The rest is written seldom or never.
  alignas(kCacheLine) std::vector<Processor> processors_;
  const int max_threads_;
  Atomic<int> threads_for_new_ = 0;
  Atomic<int> reserve_lent_ = 0;
  const Duration idle_release_;
  Atomic<Duration::rep> coarse_now_ = 0;
  Atomic<Waiter*> drain_waiter_ = nullptr;
  ProcessorOwnership ownership_;

  alignas(kCacheLine) PollerSlot poller_slot_;
  std::unique_ptr<EventSource> event_source_;  // Read only through the slot.
  Atomic<std::uint32_t> polls_ = 0;
  Monitor<SysmonClock> monitor_;
  Event thread_demand_;
  Atomic<int> outside_calls_ = 0;
  Atomic<std::uint64_t> other_spawns_ = 0;
  Atomic<std::uint64_t> other_exits_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_SCHEDULER_H_
