#include "weft/runtime/schedtrace.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "weft/runtime/core.h"

namespace weft::internal {

using std::chrono::milliseconds;

std::unique_ptr<SchedTrace> SchedTrace::from_environment(Core& core, int runtime_number) {
  const char* text = std::getenv("WEFT_SCHEDTRACE");  // NOLINT(concurrency-mt-unsafe)
  if (text == nullptr || *text == '\0') return nullptr;
  int interval = 0;
  if (!absl::SimpleAtoi(text, &interval) || interval < 1) {
    throw std::invalid_argument(
        absl::StrCat("weft: WEFT_SCHEDTRACE is \"", text,
                     "\", but must be a whole number of milliseconds, from 1 to 2147483647"));
  }
  return std::make_unique<SchedTrace>(core, runtime_number, milliseconds(interval));
}

SchedTrace::SchedTrace(Core& core, int runtime_number, Duration interval)
    : core_(core),
      runtime_number_(runtime_number),
      thread_("weft-schedtrace", bell_, [this, interval] {
        print();
        return deadline_after(interval);
      }) {}

void SchedTrace::print() const {
  Scheduler& scheduler = core_.scheduler();
  const Stats stats = core_.stats();
  std::string line =
      absl::StrCat("weft: sched ", std::chrono::floor<milliseconds>(now() - start_).count(), "ms:");
  const auto add = [&](const char* name, auto value) {
    absl::StrAppend(&line, " ", name, "=", value);
  };
  add("runtime", runtime_number_);
  add("procs", scheduler.procs());
  add("idle", scheduler.parking().idle());
  add("spinning", scheduler.parking().spinning());
  add("threads", stats.threads);
  add("spare", scheduler.roster().spares());
  add("goroutines", stats.goroutines);
  add("steals", stats.steals);
  add("handoffs", stats.handoffs);
  add("preemptions", stats.preemptions);
  add("global", stats.global_queue);
  const char* separator = " local=[";
  for (const ProcessorStats& processor : stats.processors) {
    absl::StrAppend(&line, std::exchange(separator, " "), processor.queue);
  }
  line += "]\n";
  std::fputs(line.c_str(), stderr);  // Not warn(), which would cut the line for many Ps.
}

}  // namespace weft::internal
