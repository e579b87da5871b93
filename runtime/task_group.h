// Goroutines that end together: the first exception stops the rest, and no task outlives the group.
//
// Any thread, goroutine or member may call anything, except that a member must not wait for its own
// group. Only the waits and the destructor may change threads. A task and its captures are gone
// before a wait returns. Stopping is cooperative: a task sees it through its std::stop_token.
//
// Without a limit the tasks are forks, as async() makes them, so a recursion runs depth-first.

#ifndef WEFT_RUNTIME_TASK_GROUP_H_
#define WEFT_RUNTIME_TASK_GROUP_H_

#include <chrono>
#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <stop_token>
#include <string>
#include <type_traits>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/lock.h"
#include "weft/runtime/fork.h"
#include "weft/runtime/runtime.h"
#include "weft/sync/wait_group.h"

namespace weft {

struct TaskGroupOptions {
  int limit = 0;                // The most tasks that run at once. 0: no limit.
  std::stop_token parent = {};  // Its stop request is passed on to the group.

  // If set, it gets each exception that leaves a task, and the group goes on. It runs in that
  // task's goroutine, so several calls may run at once. What it throws counts as the task's
  // exception.
  std::function<void(std::exception_ptr)> on_error = {};
};

class TaskGroup {
 public:
  // A group in the calling goroutine's runtime; outside a goroutine it throws std::logic_error.
  // A negative limit throws std::invalid_argument.
  TaskGroup() : TaskGroup(TaskGroupOptions{}) {}
  explicit TaskGroup(const TaskGroupOptions& options);
  explicit TaskGroup(Runtime& runtime, const TaskGroupOptions& options = {});

  // Requests a stop and waits. An exception that no wait has collected terminates the process,
  // unless another is already unwinding the stack. If the last wait timed out, it is only printed.
  ~TaskGroup();

  TaskGroup(const TaskGroup&) = delete;
  TaskGroup& operator=(const TaskGroup&) = delete;

  // Starts `function`, which takes a std::stop_token or nothing, and returns void. It never waits:
  // over the limit, tasks queue in order. After a stop they still run, with a stopped token.
  template <typename F>
  void go(F&& function, std::source_location origin = std::source_location::current()) {
    add(nullptr, std::forward<F>(function), origin);
  }
  template <typename F>
  void go(GoOptions options, F&& function,
          std::source_location origin = std::source_location::current()) {
    add(&options, std::forward<F>(function), origin);
  }

  // A stop is for good.
  void request_stop();
  std::stop_token stop_token() const { return token(); }

  // Waits for every task, then rethrows the first exception since the last wait that did.
  void wait();

  // As wait(), but false if tasks are left when the time is up. They go on running.
  template <typename Rep, typename Period>
  [[nodiscard]] bool wait_for(std::chrono::duration<Rep, Period> timeout) {
    return rethrow_if(unfinished_.wait_for(timeout));
  }
  template <typename Clock, typename ClockDuration>
  [[nodiscard]] bool wait_until(std::chrono::time_point<Clock, ClockDuration> deadline) {
    return rethrow_if(unfinished_.wait_until(deadline));
  }

 private:
  // The group as the scope of its forks.
  struct Scope {
    void begin_task() const { group.unfinished_.add(1); }
    template <typename F>
    void run_task(F&& function) const {
      group.run_task(std::forward<F>(function));
    }
    void end_task() const { group.unfinished_.done(); }

    TaskGroup& group;
  };

  // A task under a limit, which may have to queue.
  struct Job : internal::ListNode<Job> {
    virtual ~Job() = default;
    virtual void run(TaskGroup& group) = 0;

    std::string name;
    std::size_t stack_limit = 0;
    std::source_location origin;
  };

  template <typename F>
  struct JobOf final : Job {
    explicit JobOf(F callable) : function(std::move(callable)) {}
    void run(TaskGroup& group) override { group.run_task(std::move(function)); }

    F function;
  };

  struct PassStopOn {
    void operator()() const;
    TaskGroup* group;
  };

  TaskGroup(internal::GoroutinePool& pool, const TaskGroupOptions& options);

  template <typename F>
  static constexpr bool kTakesToken = std::invocable<F, std::stop_token>;

  // A copy of the token writes a line that all tasks share. A generic lambda gets one all the same,
  // since to ask what else it takes may be a compile error.
  template <typename F>
  static constexpr bool kBorrowsToken = requires {
    &F::operator();
    requires std::invocable<F, const std::stop_token&>;
  };

  template <typename F>
  void add(const GoOptions* options, F&& function, std::source_location origin) {
    using Closure = std::decay_t<F>;
    static_assert(kTakesToken<Closure> || std::invocable<Closure>,
                  "TaskGroup::go needs a callable that takes a std::stop_token or nothing");
    using Result =
        std::conditional_t<kTakesToken<Closure>, std::invoke_result<Closure, std::stop_token>,
                           std::invoke_result<Closure>>;
    static_assert(std::is_void_v<typename Result::type>,
                  "TaskGroup::go needs a callable that returns void: nobody would see its result");

    if constexpr (kTakesToken<Closure>) token();  // Here, where a failure can be thrown.
    if (limit_ == 0) {
      internal::fork(pool_, options, scope_, std::forward<F>(function), origin);
    } else {
      submit(std::make_unique<JobOf<Closure>>(std::forward<F>(function)),
             options != nullptr ? *options : GoOptions{}, origin);
    }
  }

  template <typename F>
  void run_task(F&& function) {
    std::exception_ptr error;
    try {
      if constexpr (kBorrowsToken<F>) {
        std::invoke(std::forward<F>(function), token());
      } else if constexpr (kTakesToken<F>) {
        std::invoke(std::forward<F>(function), stop_token());
      } else {
        std::invoke(std::forward<F>(function));
      }
    } catch (...) {
      error = std::current_exception();
    }
    if (error) fail(std::move(error));
  }

  const std::stop_token& token() const;
  void join();
  void submit(std::unique_ptr<Job> job, GoOptions options, std::source_location origin);
  void start(std::unique_ptr<Job> job);
  void run(std::unique_ptr<Job> job);
  void finish_task();
  std::unique_ptr<Job> pass_slot_on();
  void fail(std::exception_ptr error);
  std::exception_ptr take_error();
  bool rethrow_if(bool finished);

  internal::GoroutinePool& pool_;
  const int limit_;
  const std::function<void(std::exception_ptr)> on_error_;
  Scope scope_{*this};
  WaitGroup unfinished_;  // Queued and running. A task's done() is its last touch of the group.

  // Most groups in a recursion are never asked for a token, so these are made on demand, and
  // written once, under the lock.
  mutable std::stop_source stop_{std::nostopstate};
  mutable std::stop_token token_;
  mutable Atomic<bool> has_stop_ = false;

  mutable internal::Lock lock_;
  Shared<bool> stop_requested_ = false;
  Atomic<bool> failed_ = false;     // Whether `error_` holds one. Written under the lock.
  Atomic<bool> timed_out_ = false;  // Whether the last wait did.
  Shared<int> slots_taken_ = 0;     // Counted only under a limit.
  internal::IntrusiveList<Job> queued_;
  Shared<std::exception_ptr> error_;

  std::optional<std::stop_callback<PassStopOn>> parent_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_TASK_GROUP_H_
