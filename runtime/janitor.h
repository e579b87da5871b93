// The chores that may be slow or take any lock, and so cannot be sysmon's: giving memory back, and
// looking for a deadlock. They run on a thread of their own.

#ifndef WEFT_RUNTIME_JANITOR_H_
#define WEFT_RUNTIME_JANITOR_H_

#include <cstdint>
#include <optional>

#include "weft/base/clock.h"
#include "weft/base/event.h"
#include "weft/runtime/chore_thread.h"

namespace weft::internal {

class Core;

class Janitor {
 public:
  explicit Janitor(Core& core) : core_(core) {}

  void start();
  void stop() { thread_.reset(); }

 private:
  TimePoint do_due_chores();
  TimePoint next_sweep() const;
  void sweep();

  Core& core_;
  TimePoint sweep_at_ = kNever;
  TimePoint check_at_ = kNever;
  std::uint64_t runs_at_last_sweep_ = 0;
  int sweeps_left_ = 0;
  Event bell_;
  std::optional<ChoreThread> thread_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_JANITOR_H_
