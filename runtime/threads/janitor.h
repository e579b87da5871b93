// The chores that may be slow or take any lock, and so cannot be sysmon's: giving memory back, and
// looking for a deadlock. They run on a thread of their own.

#ifndef WEFT_RUNTIME_THREADS_JANITOR_H_
#define WEFT_RUNTIME_THREADS_JANITOR_H_

#include <cstdint>

#include "weft/base/clock.h"
#include "weft/runtime/goroutine/goroutine_pool.h"
#include "weft/runtime/threads/background_thread.h"

namespace weft::internal {

class Janitor {
 public:
  // Calls `check_for_deadlock`, unless that is null, now and then while every P is idle. Throws
  // std::system_error.
  Janitor(GoroutinePool& pool, void (*check_for_deadlock)());

 private:
  TimePoint do_due_chores();
  TimePoint next_sweep() const;
  void sweep();

  GoroutinePool& pool_;
  Scheduler& scheduler_ = pool_.scheduler();
  void (*const check_for_deadlock_)();
  TimePoint sweep_at_ = next_sweep();
  TimePoint check_at_;
  std::uint64_t runs_at_last_sweep_ = 0;
  int sweeps_left_ = 0;
  BackgroundThread thread_{"weft-janitor", [this] { return do_due_chores(); }};
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_THREADS_JANITOR_H_
