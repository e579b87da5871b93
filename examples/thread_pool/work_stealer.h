// A work-stealing thread pool with a watchdog, from weft's parts and with no atomic of its own.
//
// WorkStealer is all of the logic, and runs on threads that it is lent, so that a model can check
// it. ThreadPool (thread_pool.h) adds the threads.

#ifndef WEFT_EXAMPLES_THREAD_POOL_WORK_STEALER_H_
#define WEFT_EXAMPLES_THREAD_POOL_WORK_STEALER_H_

#include <algorithm>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "weft/base/atomic.h"
#include "weft/queues/global_queue.h"
#include "weft/queues/run_queue.h"
#include "weft/sched/parking.h"
#include "weft/sysmon/monitor.h"

namespace example {

class WorkStealer {
 public:
  using Job = std::function<void()>;  // It must not throw.
  using OnStuck = std::function<void(std::size_t worker)>;

  // The watchdog calls `on_stuck` once for each job that it sees run for longer than `patience`.
  WorkStealer(int workers, weft::Duration patience, OnStuck on_stuck)
      : parking_(workers),
        monitor_({.shortest_sleep = patience / 2, .longest_sleep = patience / 2}),
        lanes_(static_cast<std::size_t>(workers)),
        patience_(patience),
        on_stuck_(std::move(on_stuck)) {}

  // From a job, or from any thread before stop_workers().
  void submit(Job job) {
    auto* owned = new Job(std::move(job));
    const Seat seat = MySeat::get();
    seat.pool == this ? seat.lane->queue.push(owned, global_) : global_.push(owned);
    parking_.notify();
  }

  // Returns after stop_workers(), when no job is left for it.
  void run_worker(std::size_t index) {
    MySeat::set({this, &lanes_[index]});
    weft::Parking::Worker self(parking_);
    do {
      run_jobs(self, index);
    } while (self.park([this] { return has_work(); }));
    run_jobs(self, index);  // A park that meets the shutdown takes no last look.
    MySeat::set({});
  }

  void run_watchdog() {
    monitor_.run([this](weft::Tick tick) { return look(tick); });
  }
  void stop_workers() { parking_.shutdown(); }
  void stop_watchdog() { monitor_.stop(); }

 private:
  struct Lane {
    weft::RunQueue<Job*, 32> queue;
    weft::Heartbeat heartbeat;
    unsigned searches = 0;  // The worker's own.
    bool reported = false;  // The watchdog's own.
  };
  struct Seat {
    WorkStealer* pool;
    Lane* lane;
  };
  using MySeat = weft::ThreadLocal<WorkStealer, Seat>;

  void run_jobs(weft::Parking::Worker& self, std::size_t index) {
    monitor_.wake();
    while (const std::optional<Job*> job = find_job(self, index)) {
      self.found_work();
      lanes_[index].heartbeat.begin();
      (*std::unique_ptr<Job>(*job))();
      lanes_[index].heartbeat.end();
    }
  }

  std::optional<Job*> find_job(weft::Parking::Worker& self, std::size_t index) {
    Lane& own = lanes_[index];
    // Now and then the global queue goes first, or a ring that never drains would starve it.
    std::optional<Job*> job = ++own.searches % 61 == 0 ? global_.pop() : std::nullopt;
    if (!job) job = own.queue.pop();
    if (!job) job = global_.pop();
    for (std::size_t step = 1; !job && step < lanes_.size() && self.try_spin(); ++step) {
      job = lanes_[(index + step) % lanes_.size()].queue.steal_into(own.queue);
    }
    return job;
  }

  bool has_work() const {
    return !global_.empty() ||
           std::ranges::any_of(lanes_, [](const Lane& lane) { return !lane.queue.empty(); });
  }

  weft::Look look(weft::Tick tick) {
    for (std::size_t index = 0; index < lanes_.size(); ++index) {
      Lane& lane = lanes_[index];
      const bool stuck = lane.heartbeat.running_for(tick.now) > patience_;
      if (!std::exchange(lane.reported, stuck) && stuck) on_stuck_(index);
    }
    const bool all_asleep = std::cmp_equal(parking_.sleeping(), lanes_.size());
    return {all_asleep ? weft::Activity::kIdle : weft::Activity::kBusy};
  }

  weft::Parking parking_;
  weft::GlobalQueue<Job*> global_;
  weft::Monitor<> monitor_;
  std::vector<Lane> lanes_;
  weft::Duration patience_;
  OnStuck on_stuck_;
};

}  // namespace example

#endif  // WEFT_EXAMPLES_THREAD_POOL_WORK_STEALER_H_
