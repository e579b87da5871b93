#include "weft/runtime/thread_factory.h"

#include <pthread.h>

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <exception>
#include <mutex>
#include <system_error>

#include "weft/base/clock.h"
#include "weft/base/idle_census.h"
#include "weft/base/tsan_view.h"
#include "weft/runtime/core.h"

namespace weft::internal {
namespace {

constexpr Duration kRetry = std::chrono::milliseconds(100);

// An M's stack holds its thread-locals, and their destructors run there. The process's default may
// be too small.
constexpr std::size_t kLeastThreadStack = std::size_t{2} << 20;

pthread_t create_thread(void* (*run)(void*), void* argument) {
  pthread_attr_t attributes;
  pthread_t thread{};
  int error = pthread_getattr_default_np(&attributes);
  if (error == 0) {
    std::size_t size = 0;
    pthread_attr_getstacksize(&attributes, &size);
    pthread_attr_setstacksize(&attributes, std::max(size, kLeastThreadStack));
    error = pthread_create(&thread, &attributes, run, argument);
    pthread_attr_destroy(&attributes);
  }
  if (error != 0) throw std::system_error(error, std::generic_category());
  return thread;
}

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
    if (berth.thread) pthread_join(*berth.thread, nullptr);
  }
}

void ThreadFactory::run() {
  pthread_setname_np(pthread_self(), "weft-factory");
  while (!stopping_.load(relaxed)) {
    const bool all_joined = join_ended();
    const TimePoint retry = add_spares() && all_joined ? kNever : deadline_after(kRetry);
    const IdleScope idle;
    core_.scheduler().thread_demand().wait_until(retry);
  }
}

void ThreadFactory::start_thread(Processor* first) {
  if (vacant_.empty()) {
    const TsanHidden hidden;  // Goroutines read their Carrier.
    vacant_.push_back(&berths_.emplace_back(*this));
  }
  Berth& berth = *vacant_.back();
  berth.first = first;
  berth.signal_stack = std::make_unique_for_overwrite<SignalStack::Memory>();
  berth.thread = create_thread(run_berth, &berth);
  vacant_.pop_back();
  ++alive_;
}

void* ThreadFactory::run_berth(void* erased) {
  Berth& berth = *static_cast<Berth*>(erased);
  ThreadFactory& factory = berth.factory;
  pthread_setname_np(pthread_self(), "weft");
  const SignalStack signal_stack(*berth.signal_stack, factory.core_.options().preempt_signal);
  berth.carrier.run_thread(berth.first);
  {
    const std::lock_guard guard(factory.ended_lock_);
    factory.ended_.push_back(berth);
  }
  factory.core_.scheduler().thread_demand().post();
  return nullptr;
}

// Returns false if one has yet to go. It does not wait: the users' thread-local destructors run on
// that thread, and they may be waiting for a goroutine that needs a new one.
bool ThreadFactory::join_ended() {
  {
    const std::lock_guard guard(ended_lock_);
    for (; !ended_.empty(); --alive_) departing_.push_back(ended_.pop_front());
  }
  std::erase_if(departing_, [this](Berth* berth) {
    if (!berth->thread || pthread_tryjoin_np(*berth->thread, nullptr) != 0) return false;
    berth->thread.reset();
    berth->signal_stack.reset();
    vacant_.push_back(berth);
    return true;
  });
  return departing_.empty();
}

// Returns false if the system refused a thread.
bool ThreadFactory::add_spares() {
  Scheduler& scheduler = core_.scheduler();
  const Roster& roster = scheduler.roster();
  const int at_work = std::max(roster.threads() - roster.spares(), scheduler.procs());
  if (alive_ - at_work >= Scheduler::kSparesKept) return true;

  // Once threads have started to block, several Ps may need one within the same look.
  const int burst = at_work > scheduler.procs() ? std::min(scheduler.procs(), 4) : 0;
  const int goal = std::min(at_work + Scheduler::kSparesKept + burst, scheduler.max_threads());
  try {
    while (alive_ < goal) start_thread(nullptr);
    scheduler.clear_refusal();
  } catch (const std::exception& error) {
    scheduler.note_refusal(alive_);
    if (!std::exchange(warned_, true)) {
      warn("warning: cannot create a thread beyond the first ", alive_, " (", error.what(),
           "); other goroutines will wait for those that block or loop");
    }
    return false;
  }
  return true;
}

}  // namespace weft::internal
