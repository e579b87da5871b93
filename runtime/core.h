// What a weft::Runtime is made of, and the order in which its parts start and stop.

#ifndef WEFT_RUNTIME_CORE_H_
#define WEFT_RUNTIME_CORE_H_

#include <memory>
#include <thread>

#include "absl/functional/function_ref.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/lock.h"
#include "weft/runtime/diagnostics.h"
#include "weft/runtime/goroutine_pool.h"
#include "weft/runtime/janitor.h"
#include "weft/runtime/options.h"
#include "weft/runtime/overseer.h"
#include "weft/runtime/scheduler.h"
#include "weft/runtime/signals.h"
#include "weft/runtime/stats.h"
#include "weft/runtime/thread_factory.h"
#include "weft/sched/event_source.h"

namespace weft::internal {

class Core : public ListNode<Core> {
 public:
  explicit Core(const Options& options);
  ~Core();  // After Scheduler::drain().
  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  // For reports that cover the process. No runtime ends meanwhile.
  static void for_each(absl::FunctionRef<void(Core&)> visit);

  const Options& options() const { return options_; }
  Scheduler& scheduler() { return scheduler_; }
  GoroutinePool& pool() { return pool_; }
  const Diagnostics& diagnostics() const { return diagnostics_; }
  Stats stats();

  // This runtime's network poller, which `make` creates on first use. Null if `make` gives null.
  // Any thread, outside its lease. The runtime keeps its share until its threads have ended.
  std::shared_ptr<EventSource> event_source(absl::FunctionRef<std::shared_ptr<EventSource>()> make);

 private:
  void stop_threads();

  const Options options_;
  Scheduler scheduler_;
  GoroutinePool pool_;
  Diagnostics diagnostics_{*this};
  Lock event_source_lock_;
  std::shared_ptr<EventSource> event_source_;
  SignalHandler fault_handler_;
  SignalHandler preempt_handler_;
  ThreadFactory factory_;
  Overseer overseer_;
  std::thread sysmon_;
  Janitor janitor_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CORE_H_
