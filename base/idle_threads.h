// Counts the process's threads that only another thread can give something to do.
//
// The deadlock detector compares this count with the number of threads that the kernel reports.
// It is the one piece of state that all runtimes share, because a deadlock is a process's fate.

#ifndef WEFT_BASE_IDLE_THREADS_H_
#define WEFT_BASE_IDLE_THREADS_H_

#include <cstdint>

#include "weft/base/seam.h"
#include "weft/base/tsan_view.h"

namespace weft::internal {

// Two readings are equal only if no thread entered or left a scope between them.
class IdleThreads {
 public:
  static IdleThreads read() { return IdleThreads(seam::read_idle_threads()); }

  // Keeps the count below the number of threads until the matching let_go(), for a wait that
  // something outside the process can end. Any thread that is not idle may call either.
  static void hold() {
    const TsanHidden hidden;  // The one shared word would order all the waits in the process.
    seam::leave_idle();
  }
  static void let_go() {
    const TsanHidden hidden;
    seam::enter_idle();
  }

  int count() const { return static_cast<int>(word_); }
  bool operator==(const IdleThreads&) const = default;

 private:
  explicit IdleThreads(std::uint64_t word) : word_(word) {}

  std::uint64_t word_;
};

// Counts the calling thread as idle while it lives, if `idle` is true. Scopes do not nest.
class IdleScope {
 public:
  explicit IdleScope(bool idle = true) : idle_(idle) {
    if (idle_) IdleThreads::let_go();
  }
  ~IdleScope() {
    if (idle_) IdleThreads::hold();
  }
  IdleScope(const IdleScope&) = delete;
  IdleScope& operator=(const IdleScope&) = delete;

 private:
  bool idle_;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_IDLE_THREADS_H_
