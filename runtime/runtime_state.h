// What a weft::Runtime is made of, and the order in which its parts start and stop. No part knows
// of this class: each is handed the few others that it uses.

#ifndef WEFT_RUNTIME_RUNTIME_STATE_H_
#define WEFT_RUNTIME_RUNTIME_STATE_H_

#include <memory>
#include <optional>
#include <thread>

#include "weft/base/os/signals.h"
#include "weft/runtime/debug/dump_signal.h"
#include "weft/runtime/debug/runtime_list.h"
#include "weft/runtime/debug/schedtrace.h"
#include "weft/runtime/debug/trace.h"
#include "weft/runtime/goroutine/goroutine_pool.h"
#include "weft/runtime/options.h"
#include "weft/runtime/threads/janitor.h"
#include "weft/runtime/threads/thread_factory.h"
#include "weft/sched/scheduler.h"
#include "weft/sysmon/sysmon.h"

namespace weft::internal {

class RuntimeState {
 public:
  // `options` are resolved.
  explicit RuntimeState(const Options& options);
  ~RuntimeState() { stop_threads(); }  // After Scheduler::drain().

  Scheduler& scheduler() { return scheduler_; }
  GoroutinePool& pool() { return pool_; }

 private:
  void stop_threads();

  Scheduler scheduler_;
  GoroutinePool pool_;

  std::unique_ptr<DumpOnSigquit> dump_on_sigquit_;
  ListedRuntime listed_{pool_};
  std::unique_ptr<BackgroundThread> schedtrace_ = start_schedtrace(scheduler_, listed_.number());
  std::unique_ptr<Trace> trace_ = Trace::from_environment(scheduler_, listed_.number());

  SignalHandler fault_handler_;
  SignalHandler preempt_handler_;
  ThreadFactory factory_;
  Sysmon sysmon_{scheduler_};
  std::thread sysmon_thread_;
  std::optional<Janitor> janitor_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_RUNTIME_STATE_H_
