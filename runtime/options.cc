#include "weft/runtime/options.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <stdexcept>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "weft/base/os/cpu_limit.h"
#include "weft/base/tsan_view.h"
#include "weft/runtime/goroutine/stack.h"

namespace weft::internal {
namespace {

template <typename Value, typename... Rule>
[[noreturn]] void refuse(const char* name, const Value& value, const Rule&... rule) {
  throw std::invalid_argument(
      absl::StrCat("weft: ", name, " is ", value, ", but must be ", rule...));
}

// 0 if the variable is unset or empty.
int procs_from_environment() {
  const char* text = std::getenv("WEFT_MAXPROCS");  // NOLINT(concurrency-mt-unsafe)
  if (text == nullptr || *text == '\0') return 0;
  int procs = 0;
  if (!absl::SimpleAtoi(text, &procs) || procs < 1 || procs > kMostProcs) {
    refuse("WEFT_MAXPROCS", absl::StrCat("\"", text, "\""), "a whole number from 1 to ",
           kMostProcs);
  }
  return procs;
}

bool can_preempt_with(int signal) {
  constexpr std::array kTaken = {SIGKILL, SIGSTOP, SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
  struct sigaction current{};
  // sigaction() refuses a number that is no signal, or one that the C library keeps for itself.
  return std::ranges::count(kTaken, signal) == 0 && sigaction(signal, nullptr, &current) == 0;
}

}  // namespace

void check_stack_limit(const char* field, std::size_t limit) {
  if (limit < kSmallestStack || limit > kLargestStack) {
    refuse(field, limit, "from ", kSmallestStack, " (16 KiB) to ", kLargestStack, " (1 GiB)");
  }
}

Options resolve(Options options) {
  if (options.procs < 0 || options.procs > kMostProcs) {
    refuse("Options::procs", options.procs, "from 1 to ", kMostProcs, ", or 0 for the default");
  }
  if (options.procs == 0) options.procs = procs_from_environment();
  if (options.max_threads < std::max(options.procs, 1)) {
    refuse("Options::max_threads", options.max_threads, "at least ", std::max(options.procs, 1),
           ", as each of the procs needs a thread");
  }
  if (options.procs == 0)
    options.procs = std::min({usable_cpus(), kMostProcs, options.max_threads});

  check_stack_limit("Options::stack_limit", options.stack_limit);
  if (options.idle_release.count() < 0) {
    refuse("Options::idle_release", absl::StrCat(options.idle_release.count(), " ms"), "0 or more");
  }
  options.idle_release =
      std::min<std::chrono::milliseconds>(options.idle_release, std::chrono::years(10));
  if (options.preempt_signal != 0 && !can_preempt_with(options.preempt_signal)) {
    refuse("Options::preempt_signal", options.preempt_signal,
           "0, or a signal that can be caught and does not report a crash");
  }
  if (options.dump_on_sigquit && options.preempt_signal == SIGQUIT) {
    refuse("Options::preempt_signal", "SIGQUIT", "another, since dump_on_sigquit is set");
  }
  if (kTsan && tsan_view() == TsanView::kUnknown) {
    refuse(kTsanViewVariable, "not known", "\"goroutines\" or \"threads\"");
  }
  return options;
}

}  // namespace weft::internal
