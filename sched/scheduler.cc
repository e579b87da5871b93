#include "weft/sched/scheduler.h"

#include <algorithm>
#include <utility>

#include "weft/base/clock.h"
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

void Scheduler::inject(Task& task) {
  global_.push(&task);
  parking_.notify();
}

// The task may run, end, and let the runtime be destroyed before notify() returns. The count
// holds shut_down() back until then; the queue's lock publishes the increment.
void Scheduler::inject_from_outside(Task& task) {
  outside_calls_.fetch_add(1, relaxed);
  inject(task);
  // Release, with the acquire in shut_down(): this is our last touch of the scheduler.
  outside_calls_.fetch_sub(1, release);
}

void Scheduler::install(std::unique_ptr<EventSource> source) {
  event_source_ = std::move(source);
  poller_slot_.install(*event_source_);
  const TsanHidden hidden;  // Only now: the line above publishes the source to goroutines too.
  parking_.notify();        // If every M sleeps on its futex, one must move to the poller.
}

bool Scheduler::has_work() const {
  return !global_.empty() ||
         std::ranges::any_of(processors_, [](const Processor& p) { return !p.queue.empty(); });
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

void Scheduler::drain() {
  Waiter waiter;
  // Release, with the acquire in check_drained(): publishes the waiter.
  drain_waiter_.store(&waiter, release);
  check_drained();
  waiter.park({"the end of a runtime", this});
}

void Scheduler::check_drained() {
  fence(seq_cst);  // With itself: of drain() and the Ms that end the last tasks, one sees all.
  // Acquire, with the release in drain(): sees the spawns that came before it.
  if (drain_waiter_.load(acquire) == nullptr || live_tasks() != 0) return;
  if (Waiter* waiter = drain_waiter_.exchange(nullptr, relaxed)) waiter->wake();
}

void Scheduler::shut_down() {
  // Acquire, with the release in inject_from_outside().
  while (outside_calls_.load(acquire) != 0) spin_hint();
  monitor_.stop();
  parking_.shutdown();
  ownership_.close();
}

}  // namespace weft::internal
