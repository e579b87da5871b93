// Starting a goroutine as a fork: a task that reports to a *scope*, which waits for it. The scopes
// are a Future's state and a TaskGroup. sched/fork_queue.h says when forks run.

#ifndef WEFT_RUNTIME_FORK_H_
#define WEFT_RUNTIME_FORK_H_

#include <exception>
#include <memory>
#include <new>
#include <source_location>
#include <type_traits>
#include <utility>

#include "weft/base/waiter.h"
#include "weft/runtime/goroutine/closure.h"
#include "weft/runtime/goroutine/locals.h"
#include "weft/runtime/launch.h"
#include "weft/runtime/options.h"

namespace weft::internal {

// As start_goroutine().
void start_fork(void* closure, void* scope, Body body, std::source_location origin) noexcept;

// If the newest fork on the caller's P is one of the scope `reason.object`, runs it, and returns
// true once it has ended. Either way it is a preemption point, and may return on another thread.
bool call_fork(WaitReason reason);

// For a scope that ends with `error` uncollected. `scope` is the name of its type.
[[noreturn]] void terminate_with(const char* scope, const std::exception_ptr& error);

// A Scope has begin_task(), run_task(closure) and end_task(), none of which throws. The closure and
// the goroutine's locals are gone before the last.
template <typename Scope, typename Closure>
void run_fork(void* storage) {
  Scope& scope = *static_cast<Scope*>(scope_of_fork(storage));
  Closure* const closure = std::launder(static_cast<Closure*>(storage));
  scope.run_task(std::move(*closure));
  std::destroy_at(closure);
  end_locals(storage);
  scope.end_task();
}

template <typename Scope, typename Closure>
void run_boxed_fork(void* storage) {
  Scope& scope = *static_cast<Scope*>(scope_of_fork(storage));
  Closure* const box = *std::launder(static_cast<Closure**>(storage));
  scope.run_task(std::move(*box));
  delete box;
  end_locals(storage);
  scope.end_task();
}

// If it throws, the scope has heard nothing. Null `options` are the defaults.
template <typename Scope, typename F>
void fork(GoroutinePool& pool, const GoOptions* options, Scope& scope, F&& function,
          std::source_location origin) {
  using Closure = std::decay_t<F>;
  if constexpr (kNeedsBox<Closure, kForkClosureSize>) {
    auto box = std::make_unique<Closure>(std::forward<F>(function));
    void* const storage = reserve_goroutine(&pool, options);
    store_box(storage, box.release());
    scope.begin_task();
    start_fork(storage, &scope, &run_boxed_fork<Scope, Closure>, origin);
  } else {
    void* const storage = reserve_with<Closure>(&pool, options, std::forward<F>(function));
    scope.begin_task();
    start_fork(storage, &scope, &run_fork<Scope, Closure>, origin);
  }
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_FORK_H_
