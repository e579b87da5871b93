#include "weft/runtime/diagnostics.h"

#include "weft/runtime/core.h"
#include "weft/runtime/schedtrace.h"
#include "weft/runtime/trace.h"

namespace weft::internal {
namespace {

constinit Atomic<int> runtimes_made = 0;

}  // namespace

Diagnostics::Diagnostics(Core& core)
    : runtime_number_(runtimes_made.fetch_add(1, relaxed) + 1),
      debugger_entry_(core.pool(), runtime_number_),
      sched_trace_(SchedTrace::from_environment(core, runtime_number_)),
      trace_(Trace::from_environment(core.scheduler(), runtime_number_)) {
  if (core.options().dump_on_sigquit) dump_on_sigquit_.emplace();
}

Diagnostics::~Diagnostics() = default;

}  // namespace weft::internal
