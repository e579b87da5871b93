// Tasks with results.
//
//   weft::Future<int> left = weft::async([&] { return count(tree.left); });
//   return count(tree.right) + left.get();
//
// A task is a goroutine in every way: it has a stack of its own, may wait, block or loop, and runs
// whether or not anybody joins it. Its function and captures are gone before it counts as ready.
//
// A Future may be used from any goroutine or thread, and may outlive its runtime. Its const calls
// may run side by side. A task must not wait for itself. Only the waits, get(), assignment and the
// destructor may change threads.

#ifndef WEFT_RUNTIME_FUTURE_H_
#define WEFT_RUNTIME_FUTURE_H_

#include <chrono>
#include <concepts>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <source_location>
#include <stdexcept>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/simulator.h"
#include "weft/base/wait_queue.h"
#include "weft/base/waiter.h"
#include "weft/channel/select_cases.h"
#include "weft/runtime/completion.h"
#include "weft/runtime/fork.h"
#include "weft/runtime/runtime.h"

namespace weft {

template <typename T>
class Future;

namespace internal {

// What a function returns, but a value in place of an rvalue reference.
template <typename F, typename Returned = std::invoke_result_t<std::decay_t<F>>>
using AsyncResult = std::conditional_t<std::is_lvalue_reference_v<Returned>, Returned,
                                       std::remove_cvref_t<Returned>>;

template <typename T>
class FutureState;

struct DropShare {
  template <typename State>
  void operator()(State* state) const {
    if (state->completion().drop_share()) delete state;
  }
};

template <typename T>
using FutureShare = std::unique_ptr<FutureState<T>, DropShare>;

// Where a task leaves its result: the scope of one fork.
template <typename T>
class FutureState {
 public:
  using Share = FutureShare<T>;

  static Share make() { return Share(new FutureState); }

  Share share() {
    completion_.add_share();
    return Share(this);
  }

  void begin_task() {}

  template <typename F>
  void run_task(F&& function) {
    try {
      if constexpr (std::is_void_v<T>) {
        std::invoke(std::forward<F>(function));
      } else {
        value_.emplace(std::invoke(std::forward<F>(function)));
      }
    } catch (...) {
      error_ = std::current_exception();
    }
  }

  void end_task() { completion_.complete(); }

  Completion& completion() { return completion_; }

  void join() {
    if (completion_.done()) return preemption_point("Future::wait");
    call_fork(reason());
    if (!completion_.done()) completion_.wait({}, reason());
  }

  // It never runs the task itself, which might outlast the limit.
  bool wait_within(WaitLimit limit) {
    preemption_point("Future::wait");
    return completion_.done() || completion_.wait(limit, reason());
  }

  // One of these two, once it is done.

  T take() {
    if (error_) [[unlikely]] {
      std::rethrow_exception(std::exchange(error_, nullptr));
    }
    // NOLINTNEXTLINE(bugprone-unchecked-optional-access): there is an error or a value.
    if constexpr (!std::is_void_v<T>) return std::move(*value_);
  }

  void discard() {
    if (error_ && std::uncaught_exceptions() == 0) terminate_with("Future", error_);
    value_.reset();
  }

 private:
  struct Nothing {};
  using Stored =
      std::conditional_t<std::is_reference_v<T>, std::reference_wrapper<std::remove_reference_t<T>>,
                         std::conditional_t<std::is_void_v<T>, Nothing, T>>;

  WaitReason reason() const { return {"future", this}; }

  Completion completion_;
  std::exception_ptr error_;
  std::optional<Stored> value_;
};

// It shares the state, so a SelectList may keep it after its Future has gone.
template <typename T>
class ReadyCase : public CompletionCase {
 public:
  explicit ReadyCase(FutureState<T>* state)
      : CompletionCase(state != nullptr ? &state->completion() : nullptr),
        share_(state != nullptr ? state->share() : nullptr) {}

  static constexpr bool kFiresOnce = true;

 protected:
  template <typename Handler>
  static decltype(auto) deliver(Handler& handler, Transfer /*transfer*/) {
    return std::invoke(handler);
  }

 private:
  FutureShare<T> share_;
};

struct FutureAccess {
  template <typename F>
  static Future<AsyncResult<F>> start(GoroutinePool& pool, const GoOptions* options, F&& function,
                                      std::source_location origin) {
    auto state = FutureState<AsyncResult<F>>::make();
    internal::fork(pool, options, *state, std::forward<F>(function), origin);
    return Future<AsyncResult<F>>(std::move(state));
  }

  template <typename T>
  static FutureState<T>* state_of(const Future<T>& future) {
    return future.state_.get();
  }
};

template <typename F>
concept AsyncFunction = std::invocable<std::decay_t<F>>;

}  // namespace internal

template <typename T>
class Future {
 public:
  // One with no task, as after a move or get(). Its get() and waits throw std::logic_error.
  Future() = default;

  Future(Future&&) noexcept = default;

  // These two wait for the task that it had. An exception that no get() has collected terminates
  // the process, unless another is already unwinding the stack.
  Future& operator=(Future&& other) noexcept {
    Future ending(std::move(other));
    state_.swap(ending.state_);
    return *this;
  }
  ~Future() {
    if (valid()) abandon();
  }

  bool valid() const { return state_ != nullptr; }

  // Whether get() would return without waiting.
  bool ready() const {
    internal::simulation_point("Future::ready");
    return valid() && state_->completion().done();
  }

  // Waits, and returns the task's result or rethrows its exception. Once.
  T get() {
    wait();
    return Share(std::move(state_))->take();
  }

  void wait() const { state().join(); }

  // These return whether it is ready. If not, the task goes on.

  template <typename Rep, typename Period>
  [[nodiscard]] bool wait_for(std::chrono::duration<Rep, Period> timeout) const {
    return state().wait_within({internal::deadline_after(timeout)});
  }
  template <typename Clock, typename ClockDuration>
  [[nodiscard]] bool wait_until(std::chrono::time_point<Clock, ClockDuration> deadline) const {
    return state().wait_within(internal::WaitLimit::until(deadline));
  }
  [[nodiscard]] bool wait(const std::stop_token& stop) const {
    return state().wait_within({kNever, &stop});
  }

 private:
  friend internal::FutureAccess;
  using State = internal::FutureState<T>;
  using Share = internal::FutureShare<T>;

  explicit Future(Share state) : state_(std::move(state)) {}

  State& state() const {
    if (!valid()) [[unlikely]] {
      throw std::logic_error("weft::Future has no task: it is new, moved from, or past its get()");
    }
    return *state_;
  }

  [[gnu::noinline]] void abandon() {
    state_->join();
    state_->discard();
  }

  Share state_;
};

// Starts `function` as a goroutine of the caller's runtime; outside a goroutine it throws
// std::logic_error. Like go(), it never changes threads.
template <internal::AsyncFunction F>
auto async(F&& function, std::source_location origin = std::source_location::current()) {
  return internal::FutureAccess::start(internal::current_pool("weft::async"), nullptr,
                                       std::forward<F>(function), origin);
}
template <internal::AsyncFunction F>
auto async(GoOptions options, F&& function,
           std::source_location origin = std::source_location::current()) {
  return internal::FutureAccess::start(internal::current_pool("weft::async"), &options,
                                       std::forward<F>(function), origin);
}

// The same in `runtime`, from any thread.
template <internal::AsyncFunction F>
auto async(Runtime& runtime, F&& function,
           std::source_location origin = std::source_location::current()) {
  return internal::FutureAccess::start(internal::pool_of(runtime), nullptr,
                                       std::forward<F>(function), origin);
}

// A case of a select, ready when `future` is. One with no task never is, like a nil channel, so a
// loop can select over several until it has collected them all. It leaves a SelectList as it fires.
template <typename T, std::invocable Handler>
[[nodiscard]] auto on_ready(const Future<T>& future, Handler handler) {
  return internal::HandledCase<internal::ReadyCase<T>, Handler>(
      std::move(handler), internal::FutureAccess::state_of(future));
}

}  // namespace weft

#endif  // WEFT_RUNTIME_FUTURE_H_
