#include "weft/runtime/debug/schedtrace.h"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>
#include <string>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"

namespace weft::internal {
namespace {

using std::chrono::milliseconds;

void print_line(Scheduler& scheduler, int runtime_number, Duration age) {
  std::string line =
      absl::StrCat("weft: sched ", std::chrono::floor<milliseconds>(age).count(), "ms:");
  const auto add = [&](const char* name, auto value) {
    absl::StrAppend(&line, " ", name, "=", value);
  };
  add("runtime", runtime_number);
  add("procs", scheduler.procs());
  add("idle", scheduler.parking().idle());
  add("spinning", scheduler.parking().spinning());
  add("threads", scheduler.threads());
  add("spare", scheduler.ownership().spares());
  add("goroutines", scheduler.live_tasks());
  add("steals", scheduler.total(&Processor::steals));
  add("handoffs", scheduler.total(&Processor::handoffs));
  add("preemptions", scheduler.total(&Processor::preemptions));
  add("global", scheduler.queued_globally());
  const char* separator = " local=[";
  for (const Processor& processor : scheduler.processors()) {
    absl::StrAppend(&line, std::exchange(separator, " "), processor.queued());
  }
  line += "]\n";
  std::fputs(line.c_str(), stderr);  // Not warn(), which would cut the line for many Ps.
}

}  // namespace

std::unique_ptr<BackgroundThread> start_schedtrace(Scheduler& scheduler, int runtime_number) {
  const char* text = std::getenv("WEFT_SCHEDTRACE");  // NOLINT(concurrency-mt-unsafe)
  if (text == nullptr || *text == '\0') return nullptr;
  int interval = 0;
  if (!absl::SimpleAtoi(text, &interval) || interval < 1) {
    throw std::invalid_argument(
        absl::StrCat("weft: WEFT_SCHEDTRACE is \"", text,
                     "\", but must be a whole number of milliseconds, from 1 to 2147483647"));
  }
  return std::make_unique<BackgroundThread>("weft-schedtrace", [=, &scheduler, start = now()] {
    print_line(scheduler, runtime_number, now() - start);
    return deadline_after(milliseconds(interval));
  });
}

}  // namespace weft::internal
