// How a runtime, and one goroutine, are set up.

#ifndef WEFT_RUNTIME_OPTIONS_H_
#define WEFT_RUNTIME_OPTIONS_H_

#include <chrono>
#include <csignal>
#include <cstddef>
#include <string_view>

#include "weft/base/config.h"

namespace weft {

struct Options {
  // How many goroutines run at once, from 1 to 1,024. With 0 it is WEFT_MAXPROCS if that is set,
  // and otherwise the CPUs that the affinity mask and the cgroup quota allow.
  int procs = 0;

  // The most threads that run goroutines, blocked and suspended ones included; at least `procs`.
  // At the limit weft warns once, and a blocked goroutine keeps its P.
  int max_threads = 10'000;

  // How far a goroutine's stack may grow, from 16 KiB to 1 GiB. Only touched pages cost memory.
  std::size_t stack_limit = 256 << 10;

  // Threads and memory that have gone unused for about this long return to the system.
  std::chrono::milliseconds idle_release{10'000};

  // The signal that suspends a thread which computes without a P. With 0 such threads run on, so
  // more than `procs` CPUs may be busy.
  int preempt_signal = SIGURG;

  // Whether to report, and abort, when no thread of the process can ever run again.
  bool detect_deadlock = true;

  // Whether SIGQUIT prints dump_goroutines() on standard error. The signal then does what it would
  // have done: it runs the earlier handler, is ignored, or by default ends the process.
  bool dump_on_sigquit = false;
};

struct GoOptions {
  // Shown in failure reports and dumps. It is copied.
  std::string_view name = {};  // NOLINT(readability-redundant-member-init): quiets -Wextra.

  // 0 for the runtime's; any other is rounded up to a power of two, from 16 KiB to 1 GiB.
  std::size_t stack_limit = 0;
};

namespace internal {

inline constexpr int kMostProcs = 1024;

// As a Linux program's main thread.
inline constexpr std::size_t kMainStack = std::size_t{8} << 20;

// These throw std::invalid_argument, naming the field or variable that is wrong.
Options resolve(Options options);  // Also fills in `procs`.
void check_stack_limit(const char* field, std::size_t limit);

}  // namespace internal
}  // namespace weft

#endif  // WEFT_RUNTIME_OPTIONS_H_
