#include "weft/runtime/thread_factory.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <exception>
#include <mutex>

#include "weft/base/clock.h"
#include "weft/base/idle_census.h"
#include "weft/runtime/core.h"

namespace weft::internal {
namespace {

constexpr Duration kRetryAfterFailure = std::chrono::milliseconds(100);

}  // namespace

void ThreadFactory::start() {
  for (Processor& processor : core_.scheduler().processors()) start_thread(&processor);
  thread_ = std::thread([this] { run(); });
}

void ThreadFactory::stop() {
  stopping_.store(true, relaxed);
  core_.scheduler().thread_demand().post();
  if (thread_.joinable()) thread_.join();
}

void ThreadFactory::join() {
  for (Berth& berth : berths_) {
    if (berth.thread.joinable()) berth.thread.join();
  }
}

void ThreadFactory::run() {
  pthread_setname_np(pthread_self(), "weft-factory");
  while (!stopping_.load(relaxed)) {
    join_ended();
    const TimePoint retry = add_spares() ? kNever : deadline_after(kRetryAfterFailure);
    const IdleScope idle;
    core_.scheduler().thread_demand().wait_until(retry);
  }
}

void ThreadFactory::start_thread(Processor* first) {
  if (vacant_.empty()) vacant_.push_back(&berths_.emplace_back(core_));
  Berth& berth = *vacant_.back();
  berth.thread = std::thread([this, &berth, first] {
    pthread_setname_np(pthread_self(), "weft");
    berth.carrier.run_thread(first);
    {
      const std::lock_guard guard(ended_lock_);
      ended_.push_back(berth);
    }
    core_.scheduler().thread_demand().post();
  });
  vacant_.pop_back();
  ++alive_;
}

void ThreadFactory::join_ended() {
  while (true) {
    std::unique_lock guard(ended_lock_);
    Berth* berth = ended_.pop_front();
    guard.unlock();
    if (berth == nullptr) return;
    berth->thread.join();
    vacant_.push_back(berth);
    --alive_;
  }
}

// Returns false if the system refused a thread.
bool ThreadFactory::add_spares() {
  const Scheduler& scheduler = core_.scheduler();
  const Roster& roster = core_.scheduler().roster();
  const int at_work = std::max(roster.threads() - roster.spares(), scheduler.procs());
  if (alive_ - at_work >= Scheduler::kSparesKept) return true;

  // Once threads have started to block, several Ps may need one within the same look.
  const int burst = at_work > scheduler.procs() ? std::min(scheduler.procs(), 4) : 0;
  const int goal = std::min(at_work + Scheduler::kSparesKept + burst, scheduler.max_threads());
  try {
    while (alive_ < goal) start_thread(nullptr);
  } catch (const std::exception& error) {
    if (!std::exchange(warned_, true)) {
      warn("warning: cannot create a thread beyond the first ", alive_, " (", error.what(),
           "); other goroutines will wait for those that block or loop");
    }
    return false;
  }
  return true;
}

}  // namespace weft::internal
