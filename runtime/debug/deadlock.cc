#include "weft/runtime/debug/deadlock.h"

#include <iostream>

#include "weft/base/fatal.h"
#include "weft/base/idle_threads.h"
#include "weft/base/os/proc_fs.h"
#include "weft/runtime/debug/dump.h"
#include "weft/runtime/debug/runtime_list.h"

namespace weft::internal {
namespace {

bool any_timer_pending() {
  bool pending = false;
  ListedRuntime::for_each(
      [&](GoroutinePool& pool, int) { pending |= pool.scheduler().has_timers(); });
  return pending;
}

// The count alone is not enough: a thread that has been woken counts as idle until it runs. But the
// kernel shows it as runnable from the moment of the wake, and once it runs the count changes.
bool deadlocked() {
  const IdleThreads idle = IdleThreads::read();
  return count_threads() == idle.count() + 1 && !any_timer_pending() && all_other_threads_sleep() &&
         IdleThreads::read() == idle;
}

}  // namespace

void abort_if_deadlocked() {
  if (!deadlocked()) return;
  warn("fatal: deadlock: every thread waits in weft, with no deadline, socket or signal to end it");
  std::cerr << describe_goroutines() << std::flush;
  die();
}

}  // namespace weft::internal
