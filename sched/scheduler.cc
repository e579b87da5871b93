#include "weft/sched/scheduler.h"

#include <algorithm>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/mutant.h"
#include "weft/base/tsan_view.h"

namespace weft::internal {

Scheduler::Scheduler(int procs, int max_threads, Duration idle_release)
    : parking_(procs),
      processors_(static_cast<std::size_t>(procs)),
      max_threads_(max_threads),
      idle_release_(idle_release) {
  int index = 0;
  for (Processor& processor : processors_) processor.index = index++;
  set_coarse_now(now());
  clear_refusal();
}

// The task may run, end, and let the runtime be destroyed before the call that queued it returns.
// The count holds shut_down() back until then; the queue's lock publishes the increment.
class Scheduler::OutsideCall {
 public:
  explicit OutsideCall(Scheduler& scheduler) : calls_(scheduler.outside_calls_) {
    calls_.fetch_add(1, relaxed);
  }
  ~OutsideCall() {
    // Release, with the acquire in shut_down(): this is our last touch of the scheduler.
    calls_.fetch_sub(1, release);
  }
  OutsideCall(const OutsideCall&) = delete;
  OutsideCall& operator=(const OutsideCall&) = delete;

 private:
  Atomic<int>& calls_;
};

void Scheduler::inject(Task& task, Lane lane) {
  shared_queue(lane).push(&task);
  parking_.notify();
  staff_if_needed();
  // An M that is free takes the task, or calls sysmon itself if it takes another.
  if (lane != Lane::kOrdinary && all_busy()) call_sysmon(now());
}

void Scheduler::inject_woken(Task& task) {
  task.ready.set(ReadyStamp::event(now()));
  inject(task, lane_for(task.standing()));
}

void Scheduler::wake_from_outside(Task& task, Site site) {
  if (mutant::dropped(site)) return;
  const OutsideCall call(*this);
  inject_woken(task);
}

void Scheduler::start_from_outside(Task& task, std::uintptr_t function) {
  const OutsideCall call(*this);
  const TimePoint time = now();
  TaskKind& kind = kind_of(function);
  const bool is_event = kind.starts_as_event(time);
  task.ready.set(is_event ? ReadyStamp::event(time) : ReadyStamp::single(time));
  inject(task, is_event ? lane_for(kind.standing()) : Lane::kOrdinary);
}

void Scheduler::staff_if_needed(Site site) {
  if (mutant::dropped(site)) return;
  if (ownership_.vacant() == 0 || !all_busy()) return;
  ownership_.staff();
  replenish_spares();
}

bool Scheduler::end_slice(Processor& processor) {
  Task* const next = processor.queue.pop_next().value_or(nullptr);
  const bool on_loan = next != nullptr && next->is_turn();
  if (!on_loan) {
    processor.start_slice();
    processor.forks.end_slice(processor.queue.size() + (next != nullptr ? 1 : 0) + global().size());
  }
  if (next == nullptr) return true;
  // Any other task in runnext would inherit the dead slice.
  on_loan ? processor.queue.push_next(next, global()) : processor.queue.push(next, global());
  parking_.notify();  // It was in no queue for a moment.
  return !on_loan;
}

void Scheduler::begin_loan(Processor& processor, Task& turn, bool queue_turn) {
  processor.count_loan(turn);
  if (queue_turn) processor.queue.push_next(&turn, global());
}

void Scheduler::end_boost(Processor& processor, TimePoint time, bool overran) {
  LanePolicy& policy = processor.policy.mut();
  if (overran) {
    policy.note_overrun(time, ownership_.preempted() / procs());
    if (TaskKind* kind = processor.boosted_kind.get()) kind->note_burst(kBoostBudget);
  }
  policy.end_boost();
  processor.boosted.store(false, relaxed);

  if (processor.followers.empty()) return;
  while (const std::optional<Task*> task = processor.followers.pop_ring()) {
    processor.queue.push(*task, global());
  }
  if (const std::optional<Task*> last = processor.followers.pop_next()) {
    processor.queue.push(*last, global());
  }
  parking_.notify();  // They were in no queue for a moment.
}

void Scheduler::install(std::unique_ptr<EventSource> source) {
  event_source_ = std::move(source);
  poller_slot_.install(*event_source_);
  const TsanHidden hidden;  // Only now: the line above publishes the source to goroutines too.
  parking_.notify();        // If every M sleeps on its futex, one must move to the poller.
  call_sysmon(now());
}

void Scheduler::note_refusal(int threads) {
  threads_for_new_.store(std::max(threads - 1, procs()), relaxed);
  ownership_.hold_last_spare_below(0);
}

void Scheduler::clear_refusal() {
  if (kSparesKept > 1) ownership_.hold_last_spare_below(max_threads_);
  threads_for_new_.store(max_threads_ - reserve(), relaxed);
}

bool Scheduler::has_work() const {
  return !std::ranges::all_of(shared_, &GlobalTasks::empty) ||
         std::ranges::any_of(processors_, &Processor::has_work);
}

std::size_t Scheduler::queued_globally() const {
  std::size_t count = deferred_.size();
  for (const GlobalTasks& queue : shared_) count += queue.size();
  return count;
}

bool Scheduler::has_timers() const {
  return std::ranges::any_of(processors_,
                             [](const Processor& p) { return p.timers.earliest() != kNever; });
}

std::uint64_t Scheduler::total(Counter Processor::* counter) const {
  std::uint64_t sum = 0;
  for (const Processor& processor : processors_) sum += (processor.*counter).get();
  return sum;
}

std::uint64_t Scheduler::exits() const {
  // Acquire, with the release in count_exit().
  std::uint64_t total = other_exits_.load(acquire);
  // Acquire, with the release in count_exit().
  for (const Processor& processor : processors_) total += processor.exits.load(acquire);
  return total;
}

std::uint64_t Scheduler::live_tasks() const {
  const std::uint64_t ended = exits();  // First, so that the difference is never too small.
  return spawns() - ended;
}

bool Scheduler::admit_spawn() {
  count_spawn(nullptr);
  // Release, with the acquire in check_drained(): publishes the spawn.
  if ((admissions_.fetch_add(kOneAdmission, release) & kDrained) == 0) return true;
  other_spawns_.fetch_sub(1, relaxed);
  return false;
}

void Scheduler::drain() {
  Waiter waiter;
  // Release, with the acquire in check_drained(): publishes the waiter.
  drain_waiter_.store(&waiter, release);
  check_drained();
  waiter.park({"the end of a runtime", this});
}

void Scheduler::check_drained(Site site) {
  if (mutant::dropped(site)) return;
  fence(seq_cst);  // With itself: of drain() and the Ms that end the last tasks, one sees all.
  // Acquire, with the release in drain(): sees the spawns that came before it.
  Waiter* const waiter = drain_waiter_.load(acquire);
  if (waiter == nullptr) return;
  // Acquire, with the release in admit_spawn(): sees the spawns that were admitted.
  std::uint64_t seen = admissions_.load(acquire);
  if ((seen & kDrained) != 0 || live_tasks() != 0) return;
  // If a task was admitted meanwhile, the M that ends it comes here too.
  if (admissions_.compare_exchange_strong(seen, seen | kDrained, relaxed, relaxed)) waiter->wake();
}

void Scheduler::shut_down() {
  // Acquire, with the release in ~OutsideCall().
  while (outside_calls_.load(acquire) != 0) spin_hint();
  monitor_.stop();
  parking_.shutdown();
  ownership_.close();
}

}  // namespace weft::internal
