#include "weft/bench/queues/pool.h"

#include <pthread.h>

#include <ctime>

#include "weft/base/atomic.h"

namespace weft::bench {
namespace {

// A spinner's search: rounds of all the other queues, some pauses apart. About 10 µs in all.
constexpr int kSearchRounds = 32;
constexpr int kPausesPerRound = 8;

}  // namespace

Pool::Pool(const Design& design, int workers, Runner& runner)
    : runner_(runner),
      queues_(design, workers),
      parking_(workers),
      workers_(static_cast<std::size_t>(workers)) {
  for (int index = 0; Worker & worker : workers_) {
    worker.thread = std::thread(&Pool::work, this, index++);
  }
  while (parking_.sleeping() < workers) std::this_thread::yield();
}

void Pool::submit(void* job) {
  queues_.overflow().push(job);
  parking_.notify();
}

void Pool::spawn(void* job, int worker) {
  Queue& queue = queues_.of(worker);
  queue.push(job);
  queue.share();
  parking_.notify();
}

Nanoseconds Pool::cpu_time() {
  // The process's own clock lags for threads that are running, which these do not.
  Nanoseconds total{0};
  for (Worker& worker : workers_) {
    clockid_t clock = 0;
    timespec time{};
    if (pthread_getcpuclockid(worker.thread.native_handle(), &clock) == 0 &&
        clock_gettime(clock, &time) == 0) {
      total += std::chrono::seconds(time.tv_sec) + Nanoseconds(time.tv_nsec);
    }
  }
  return total;
}

void Pool::stop() {
  parking_.shutdown();
  for (Worker& worker : workers_) {
    if (worker.thread.joinable()) worker.thread.join();
  }
}

void Pool::report(Result& result) const {
  double attempts = 0;
  double steals = 0;
  for (const Worker& worker : workers_) {
    attempts += static_cast<double>(worker.steal_attempts);
    steals += static_cast<double>(worker.steals);
  }
  if (attempts > 0) result.counters["steal_success"] = steals / attempts;
  result.counters["wakeups_per_item"] =
      static_cast<double>(parking_.wakeups()) / static_cast<double>(result.items);
}

void Pool::work(int index) {
  pin_thread(index);
  Parking::Worker self(parking_);
  do {
    while (void* job = find_job(index, self)) {
      self.found_work();
      if (queues_.of(index).share()) parking_.notify();
      runner_.run(job, index);
    }
  } while (self.park([&] { return !queues_.empty(); }));
}

void* Pool::find_job(int index, Parking::Worker& self) {
  if (void* job = pop(index)) return job;
  if (!self.try_spin()) return nullptr;
  for (int round = 0; round < kSearchRounds; ++round) {
    if (void* job = steal(index)) return job;
    for (int i = 0; i < kPausesPerRound; ++i) spin_hint();
    if (void* job = pop(index)) return job;
  }
  return nullptr;
}

void* Pool::pop(int index) {
  if (void* job = queues_.of(index).pop()) return job;
  return queues_.overflow().pop().value_or(nullptr);
}

void* Pool::steal(int index) {
  Worker& worker = workers_[static_cast<std::size_t>(index)];
  for (int offset = 1; offset < queues_.size(); ++offset) {
    ++worker.steal_attempts;
    if (void* job = queues_.of(index + offset).steal(queues_.of(index))) {
      ++worker.steals;
      return job;
    }
  }
  return nullptr;
}

}  // namespace weft::bench
