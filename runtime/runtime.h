// Goroutines, and the runtime that runs them.
//
// A call that could wait may return on another thread. Without a PinThread, hold no thread-owned
// lock across one, and do not use errno or a thread_local on both sides of it. go() never changes
// threads. docs/cpp-in-goroutines.md has the details.
//
// Never pass the trailing `origin` arguments: they tell reports where a goroutine was started.

#ifndef WEFT_RUNTIME_RUNTIME_H_
#define WEFT_RUNTIME_RUNTIME_H_

#include <exception>
#include <functional>
#include <iosfwd>
#include <memory>
#include <optional>
#include <source_location>
#include <type_traits>
#include <utility>

#include "weft/runtime/goroutine/blocking_scope.h"
#include "weft/runtime/launch.h"
#include "weft/runtime/options.h"  // IWYU pragma: export
#include "weft/runtime/stats.h"    // IWYU pragma: export

namespace weft {

class Runtime;

namespace internal {

class RuntimeState;

GoroutinePool& pool_of(Runtime& runtime);

// That of the caller's runtime. A plain thread gets that of the *helper runtime*, which has one P,
// starts on first use and lasts as long as the process. It keeps such threads' timers, and watches
// the sockets in their selects.
GoroutinePool& own_or_helper_pool();

// Runs `body(argument)` as a goroutine with a large stack, waits for it, and rethrows.
void run_and_wait(GoroutinePool& pool, Body body, void* argument, std::source_location origin);

// In a handler: prints the exception if other goroutines live, which may never end.
void report_if_others_live();

}  // namespace internal

// A set of Ps, threads and goroutines. Runtimes may follow each other or run side by side.
class Runtime {
 public:
  // Throws std::invalid_argument, naming the field or the environment variable that is wrong, or
  // std::system_error if it gets no threads.
  explicit Runtime(Options options = {});

  // Waits for every goroutine, so none of them may call it.
  ~Runtime();

  Runtime(const Runtime&) = delete;
  Runtime& operator=(const Runtime&) = delete;

  // As weft::go, from any thread.
  template <typename F>
  void go(F&& function, std::source_location origin = std::source_location::current()) {
    internal::launch(&internal::pool_of(*this), nullptr, std::forward<F>(function), origin);
  }
  template <typename F>
  void go(GoOptions options, F&& function,
          std::source_location origin = std::source_location::current()) {
    internal::launch(&internal::pool_of(*this), &options, std::forward<F>(function), origin);
  }

  // Runs `function` as a goroutine with at least 8 MiB of stack, and waits for it alone. Returns
  // its result or rethrows its exception. Any thread may call it, and so may a goroutine.
  template <typename F>
  auto run(F&& function, std::source_location origin = std::source_location::current()) {
    using Result = std::decay_t<std::invoke_result_t<F>>;
    if constexpr (std::is_void_v<Result>) {
      auto call = [&] { std::invoke(std::forward<F>(function)); };
      const internal::Body body = [](void* erased) { (*static_cast<decltype(call)*>(erased))(); };
      internal::run_and_wait(internal::pool_of(*this), body, &call, origin);
    } else {
      std::optional<Result> result;
      run([&] { result.emplace(std::invoke(std::forward<F>(function))); }, origin);
      return Result(std::move(*result));  // NOLINT(bugprone-unchecked-optional-access)
    }
  }

  // Any thread.
  int procs() const;
  Stats stats() const;

 private:
  friend internal::GoroutinePool& internal::pool_of(Runtime& runtime);
  std::unique_ptr<internal::RuntimeState> state_;
};

// Makes a Runtime, runs `main` in it, and waits for every goroutine. Returns or rethrows as
// Runtime::run does. If `main` throws while others live, the exception is printed before the wait.
template <typename F>
auto run(F&& main, Options options = {},
         std::source_location origin = std::source_location::current()) {
  const auto reporting_main = [&]() -> decltype(auto) {
    try {
      return std::invoke(std::forward<F>(main));
    } catch (...) {
      internal::report_if_others_live();
      throw;
    }
  };
  return Runtime(options).run(reporting_main, origin);
}

// Starts `function` as a goroutine of the caller's runtime; outside a goroutine it throws
// std::logic_error. `function` may be move-only and must return void. An exception that leaves it
// is printed, and terminates the process.
template <typename F>
void go(F&& function, std::source_location origin = std::source_location::current()) {
  internal::launch(nullptr, nullptr, std::forward<F>(function), origin);
}
template <typename F>
void go(GoOptions options, F&& function,
        std::source_location origin = std::source_location::current()) {
  internal::launch(nullptr, &options, std::forward<F>(function), origin);
}

// Lets the goroutines that are queued on this P run first. On a plain thread it yields the CPU.
void yield();

// Runs `function`, which may block its thread, and returns its result on this same thread with
// errno as it left it. If the call is slow, the P goes to another thread meanwhile, and at once if
// the last calls of this `function` type were. A weft wait inside it blocks the thread.
// On a plain thread it is just a call.
template <typename F>
decltype(auto) blocking(F&& function) {
  static constinit internal::CallSite site;  // One for each type, and so for each lambda.
  const internal::BlockingScope scope(site);
  return std::invoke(std::forward<F>(function));
}

// While one lives, its goroutine stays on this thread and no other runs there. Each wait then
// costs a hand-off between threads. They nest, and on a plain thread they do nothing.
class PinThread {
 public:
  PinThread();
  ~PinThread();
  PinThread(const PinThread&) = delete;
  PinThread& operator=(const PinThread&) = delete;
};

// The Ps of the caller's runtime; outside a goroutine, those that a default Runtime would have.
int procs();

// The counters of the caller's runtime; outside a goroutine it throws std::logic_error.
Stats stats();

// Prints the calling goroutine, and the exception's type and what(), on standard error. It suits
// TaskGroupOptions::on_error.
void print_exception(const std::exception_ptr& error);

// Describes the goroutines of every runtime in the process, with their backtraces, and like ones
// grouped. Any thread, but no signal handler: for that there is Options::dump_on_sigquit.
void dump_goroutines(std::ostream& out);

}  // namespace weft

#endif  // WEFT_RUNTIME_RUNTIME_H_
