// A deterministic simulator for whole programs: one goroutine at a time, in virtual time, on a
// network in memory. docs/simulation.md is the manual.
//
//   const weft::sim::Result result = weft::sim::explore([] { ...ordinary weft code... });
//   if (!result.passed()) std::cerr << result;
//
// Link it only into tests: it stands between the program and a few calls of the C library.

#ifndef WEFT_SIM_SIM_H_
#define WEFT_SIM_SIM_H_

#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <iosfwd>
#include <source_location>
#include <string>
#include <string_view>
#include <utility>

#include "absl/functional/function_ref.h"
#include "weft/weft.h"  // IWYU pragma: export

namespace weft::sim {

// Each `double` is a probability, from 0 to 1.
struct NetworkOptions {
  bool split_streams = true;  // A read may give any part of what has arrived.
  Duration delay = {};        // The most for which anything is on its way. Up to an hour.

  double short_writes = 0;         // For each write: it takes only a part.
  double resets = 0;               // For each write: its connection is reset.
  double refusals = 0;             // For each dial: it is refused though somebody listens.
  double lost_datagrams = 0;       // For each datagram.
  double reordered_datagrams = 0;  // For each datagram: it is held up, and later ones pass it.

  // For each dial, write or datagram between two hosts: they are cut off from each other, for up to
  // `longest_partition`, which may be an hour.
  double partitions = 0;
  Duration longest_partition = std::chrono::seconds(10);
};

struct Options {
  int runs = 1000;
  std::uint64_t seed = 1;

  // A run that takes more steps fails. A step is a goroutine's turn, from one weft call to its
  // next.
  int max_steps = 2'000'000;

  // So does one in which a step takes this long by the real clock.
  std::chrono::milliseconds patience{5000};

  NetworkOptions network = {};
};

struct Result {
  bool passed() const { return failure.empty(); }

  std::string failure;  // The cause; for a deadlock or a leak, who waits on what.
  std::string trace;    // The steps that led there.
  std::string replay;   // For replay(), or the environment variable WEFT_SIM_REPLAY.
  int runs = 0;         // Up to the first that failed.
};

// All of it, for a person to read.
std::ostream& operator<<(std::ostream& out, const Result& result);

}  // namespace weft::sim

namespace weft::internal::simulation {

struct Program {
  absl::FunctionRef<void()> main;
  std::source_location origin;
};

// One type for explore() and replay(), so that both run the same code and report the same lines.
template <typename F>
auto caller_of(F& main) {
  return [&main] { static_cast<void>(std::invoke(main)); };
}

sim::Result explore_program(const Program& program, const sim::Options& options);
sim::Result replay_program(const Program& program, std::string_view text);

// While it lives, the calling goroutine is on `host`.
class OnHost {
 public:
  explicit OnHost(std::string_view host);
  ~OnHost();
  OnHost(const OnHost&) = delete;
  OnHost& operator=(const OnHost&) = delete;

 private:
  int before_;
};

// Fails the caller's run at the end of this step.
void fail_after_step(const std::string& cause);

}  // namespace weft::internal::simulation

namespace weft::sim {

// Runs `main` as weft::run would, on the calling thread, under many schedules. At the first that
// fails it runs it some more, to shrink that schedule. So `main` must make its own state each time.
//
// The goroutines of a failed run never go on, and nothing of theirs is destroyed or freed.
//
// Throws std::invalid_argument for an option that is out of range, and std::logic_error if the
// caller is a goroutine.
template <std::invocable F>
Result explore(F main, Options options = {},
               std::source_location origin = std::source_location::current()) {
  const auto call = internal::simulation::caller_of(main);
  return internal::simulation::explore_program({call, origin}, options);
}

// Runs `main` once, as in the run that gave `replay`, whatever its Options were. It fails too if
// the text is no replay, or if the program now takes another path.
template <std::invocable F>
Result replay(F main, std::string_view replay,
              std::source_location origin = std::source_location::current()) {
  const auto call = internal::simulation::caller_of(main);
  return internal::simulation::replay_program({call, origin}, replay);
}

// The rest throw std::logic_error outside a simulation.

// As weft::go, on the host of that name, which it makes if there is none. A goroutine is on the
// host of its starter, and the first is on "main". Others reach a host by its name, as in
// "db:5432".
template <typename F>
void go_on(std::string_view host, F&& function,
           std::source_location origin = std::source_location::current()) {
  const internal::simulation::OnHost there(host);
  go({.name = host}, std::forward<F>(function), origin);
}

// Between the two calls, datagrams between two hosts are lost, and dials and streams are held up.
// An unknown host throws std::invalid_argument.
void partition(std::string_view host, std::string_view other);
void heal(std::string_view host, std::string_view other);

}  // namespace weft::sim

// Does nothing. A breakpoint on it stops a debugger at a run's failure, in the goroutine that
// failed.
extern "C" void weft_sim_failed();

#endif  // WEFT_SIM_SIM_H_
