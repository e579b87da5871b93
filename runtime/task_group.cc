#include "weft/runtime/task_group.h"

#include <mutex>
#include <stdexcept>

#include "weft/base/simulator.h"
#include "weft/base/wait_queue.h"
#include "weft/runtime/goroutine/locals.h"
#include "weft/runtime/stop_cascade.h"

namespace weft {

void TaskGroup::PassStopOn::operator()() const { internal::pass_stop_on(group->stop_); }

TaskGroup::TaskGroup(const TaskGroupOptions& options)
    : TaskGroup(internal::current_pool("weft::TaskGroup()"), options) {}

TaskGroup::TaskGroup(Runtime& runtime, const TaskGroupOptions& options)
    : TaskGroup(internal::pool_of(runtime), options) {}

TaskGroup::TaskGroup(internal::GoroutinePool& pool, const TaskGroupOptions& options)
    : pool_(pool), limit_(options.limit), on_error_(options.on_error) {
  if (limit_ < 0) throw std::invalid_argument("weft: TaskGroupOptions::limit is negative");
  if (!options.parent.stop_possible()) return;
  token();
  parent_.emplace(options.parent, PassStopOn{this});
}

TaskGroup::~TaskGroup() {
  request_stop();
  join();
  if (parent_) internal::end_stop_callback(parent_);
  const std::exception_ptr error = take_error();
  if (!error || std::uncaught_exceptions() != 0) return;
  if (!timed_out_.load(relaxed)) internal::terminate_with("TaskGroup", error);
  print_exception(error);
}

const std::stop_token& TaskGroup::token() const {
  // Acquire, with the release below. Unmodelled: the models have no std::stop_source.
  if (has_stop_.load(acquire)) return token_;
  std::stop_source made;
  const std::lock_guard guard(lock_);
  if (!has_stop_.load(relaxed)) {
    if (stop_requested_.get()) made.request_stop();  // It has no callbacks yet.
    stop_.swap(made);
    token_ = stop_.get_token();
    // Release, with the acquire above: publishes both.
    // Unmodelled: the models have no std::stop_source.
    has_stop_.store(true, release);
  }
  return token_;
}

// Opaque because the standard library's stop state compares thread ids, and a compiler may reuse
// one that it read before a wait.
WEFT_OPAQUE void TaskGroup::request_stop() {
  internal::simulation_point("TaskGroup::request_stop");
  internal::LockHold guard(lock_);
  stop_requested_.set(true);
  std::stop_source stop = stop_;  // The request may end the last task, and so the group's life.
  guard.unlock();
  const internal::SimulatedPin pin;
  stop.request_stop();
}

void TaskGroup::wait() {
  join();
  rethrow_if(true);
}

void TaskGroup::join() {
  while (internal::call_fork({"task group", &scope_})) {
  }
  unfinished_.wait();
}

bool TaskGroup::rethrow_if(bool finished) {
  timed_out_.store(!finished, relaxed);
  if (!finished) return false;
  if (const std::exception_ptr error = take_error()) std::rethrow_exception(error);
  return true;
}

void TaskGroup::submit(std::unique_ptr<Job> job, GoOptions options, std::source_location origin) {
  if (options.stack_limit != 0) {
    internal::check_stack_limit("GoOptions::stack_limit", options.stack_limit);
  }
  job->name = options.name;
  job->stack_limit = options.stack_limit;
  job->origin = origin;

  unfinished_.add(1);
  {
    const std::lock_guard guard(lock_);
    if (slots_taken_.get() == limit_) {
      queued_.push_back(*job.release());
      return;
    }
    ++slots_taken_.mut();
  }
  try {
    start(std::move(job));
  } catch (...) {
    finish_task();
    throw;
  }
}

void TaskGroup::start(std::unique_ptr<Job> job) {
  const GoOptions options{.name = job->name, .stack_limit = job->stack_limit};
  const std::source_location origin = job->origin;
  auto body = [this, job = std::move(job)]() mutable { run(std::move(job)); };
  internal::launch(&pool_, &options, std::move(body), origin);
}

void TaskGroup::run(std::unique_ptr<Job> job) {
  job->run(*this);
  job.reset();
  internal::erase_locals(internal::own_locals());
  finish_task();
}

void TaskGroup::finish_task() {
  while (std::unique_ptr<Job> next = pass_slot_on()) {
    try {
      start(std::move(next));
      break;
    } catch (...) {  // Its go() has long returned, so the group must report this.
      fail(std::current_exception());
    }
    unfinished_.done();
  }
  unfinished_.done();
}

// Returns the queued task that inherits the caller's slot, or frees the slot.
std::unique_ptr<TaskGroup::Job> TaskGroup::pass_slot_on() {
  const std::lock_guard guard(lock_);
  if (queued_.empty()) --slots_taken_.mut();
  return std::unique_ptr<Job>(queued_.pop_front());
}

void TaskGroup::fail(std::exception_ptr error) {
  if (on_error_) {
    try {
      return on_error_(error);
    } catch (...) {
      error = std::current_exception();
    }
  }
  {
    const std::lock_guard guard(lock_);
    if (!error_.get()) error_.set(std::move(error));
    failed_.store(true, relaxed);
  }
  request_stop();
}

// After a wait, which has seen all that the tasks did.
std::exception_ptr TaskGroup::take_error() {
  if (!failed_.load(relaxed)) return nullptr;
  const std::lock_guard guard(lock_);
  failed_.store(false, relaxed);
  return std::exchange(error_.mut(), nullptr);
}

}  // namespace weft
