// The ways to see inside one runtime: docs/debugging.md describes them.

#ifndef WEFT_RUNTIME_DIAGNOSTICS_H_
#define WEFT_RUNTIME_DIAGNOSTICS_H_

#include <memory>
#include <optional>

#include "weft/runtime/debugger_map.h"
#include "weft/runtime/dump_signal.h"

namespace weft::internal {

class Core;
class SchedTrace;
class Trace;

class Diagnostics {
 public:
  // It is made after the core's options, scheduler and pool and before its threads, and ends in
  // the opposite order. Throws std::invalid_argument, naming the variable, or std::system_error.
  explicit Diagnostics(Core& core);
  ~Diagnostics();

  // Runtimes are numbered from 1, in the order in which the process made them.
  int runtime_number() const { return runtime_number_; }

 private:
  const int runtime_number_;
  DebuggerEntry debugger_entry_;
  std::unique_ptr<SchedTrace> sched_trace_;
  std::unique_ptr<Trace> trace_;
  std::optional<DumpOnSigquit> dump_on_sigquit_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_DIAGNOSTICS_H_
