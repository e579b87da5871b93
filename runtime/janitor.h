// The chores that may be slow or take any lock, and so cannot be sysmon's: giving memory back, and
// looking for a deadlock. They run on a thread of their own.

#ifndef WEFT_RUNTIME_JANITOR_H_
#define WEFT_RUNTIME_JANITOR_H_

#include <cstdint>
#include <thread>

#include "weft/base/atomic.h"
#include "weft/base/event.h"

namespace weft::internal {

class Core;

class Janitor {
 public:
  explicit Janitor(Core& core) : core_(core) {}

  void start();
  void stop();

 private:
  void run();
  void sweep();

  Core& core_;
  std::thread thread_;
  Event bell_;
  Atomic<bool> stopping_ = false;
  std::uint64_t runs_at_last_sweep_ = 0;
  int sweeps_left_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_JANITOR_H_
