// A function that runs later, in a goroutine: Go's time.AfterFunc.
//
//   weft::Timer idle(30s, [&] { conn.close(); });
//   ...
//   idle.reset(30s);
//
// While it waits it has no goroutine and no thread, and once destroyed it leaves nothing behind.
// Any goroutine or thread may call cancel() and reset(), the function too, and none changes
// threads.
//
// It belongs to a runtime, which does not wait for it: once that has ended, it never fires. But
// a function that has begun is a goroutine like any other, so runs that always overlap keep the
// runtime from ending. One that a plain thread makes without naming a runtime belongs to the helper
// runtime (runtime.h).

#ifndef WEFT_RUNTIME_TIMER_H_
#define WEFT_RUNTIME_TIMER_H_

#include <concepts>
#include <functional>
#include <memory>
#include <source_location>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include "weft/base/simulator.h"
#include "weft/runtime/alarm.h"
#include "weft/runtime/runtime.h"

namespace weft {

class Timer {
 public:
  // One with no function, as after a move. Its reset() throws std::logic_error.
  Timer() = default;

  // `when` is a duration or a time_point. Another clock than steady_clock is read only here.
  // `function` may be move-only, and an exception that leaves it is treated as go() treats one.
  template <internal::DurationOrTimePoint When, typename F>
  Timer(When when, F&& function, std::source_location origin = std::source_location::current())
      : alarm_(make(internal::own_or_helper_pool(), std::forward<F>(function), origin)) {
    reset(when);
  }
  template <internal::DurationOrTimePoint When, typename F>
  Timer(Runtime& runtime, When when, F&& function,
        std::source_location origin = std::source_location::current())
      : alarm_(make(internal::pool_of(runtime), std::forward<F>(function), origin)) {
    reset(when);
  }

  Timer(Timer&&) noexcept = default;

  // These two cancel. They do not wait for a function that has begun, which keeps its captures.
  Timer& operator=(Timer&& other) noexcept {
    Timer ending(std::move(other));
    alarm_.swap(ending.alarm_);
    return *this;
  }
  ~Timer() {
    cancel();
    if (alarm_ != nullptr) alarm_->drop_payload();
  }

  // Returns true if the function will not run, and false if it has begun since the last reset().
  bool cancel() {
    if (alarm_ == nullptr) return true;
    internal::simulation_point("Timer::cancel");
    return alarm_->cancel();
  }

  // Cancels, with that result, and has the function run at `when`, even beside an earlier run.
  template <internal::DurationOrTimePoint When>
  bool reset(When when) {
    if (alarm_ == nullptr) throw std::logic_error("weft::Timer has no function to reset");
    internal::simulation_point("Timer::reset");
    return alarm_->set(internal::due_time(when));
  }

 private:
  template <typename Closure>
  class Call final : public internal::Alarm {
   public:
    Call(internal::GoroutinePool& pool, const std::shared_ptr<Closure>& function,
         std::source_location origin)
        : Alarm(pool, &visit_as<Call>, origin, function), function_(*function) {}

    void ring() { std::invoke(function_); }

   private:
    Closure& function_;
  };

  template <typename F>
  static std::shared_ptr<internal::Alarm> make(internal::GoroutinePool& pool, F&& function,
                                               std::source_location origin) {
    using Closure = std::decay_t<F>;
    static_assert(std::invocable<Closure&>, "weft::Timer needs a callable that takes no arguments");
    return std::make_shared<Call<Closure>>(
        pool, std::make_shared<Closure>(std::forward<F>(function)), origin);
  }

  std::shared_ptr<internal::Alarm> alarm_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_TIMER_H_
