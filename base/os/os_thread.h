// What sysmon can learn of another thread from the kernel, and the signal that suspends it.
//
// The signal comes from a timer on the thread's own CPU clock, not from tgkill. Such a timer runs
// down only while the thread computes, so it cannot interrupt a system call that is waiting.
//
// No call allocates, takes a lock or changes errno.

#ifndef WEFT_BASE_OS_OS_THREAD_H_
#define WEFT_BASE_OS_OS_THREAD_H_

#include <csignal>
#include <cstdint>

#include "weft/base/atomic.h"

namespace weft::internal {

enum class ThreadState : std::uint8_t {
  kAsleep,    // In the kernel, waiting for something other than a CPU.
  kRunnable,  // Running, waiting for a CPU, throttled, or stopped by a debugger.
  kUnknown,   // /proc is not mounted, or no descriptor is free.
};

// Asks the kernel for slices of this length for the calling thread, or with zero for its usual
// ones. A thread that wakes takes a busy CPU from one whose slices are longer, and gets no larger
// share of it. Before Linux 6.12, and under any policy but the default, this does nothing.
void set_kernel_slice(Duration slice);

class OsThread {
 public:
  // By the thread itself. With a `signal` of 0, or if the kernel has no timer to give, the
  // thread is never signalled.
  void attach(int signal);
  void detach();

  // By the thread itself: whether a process that it started has yet to be reaped.
  bool has_children() const;

  // Any thread. Once the thread has ended, these return nonsense, harmlessly.
  Duration cpu_time() const;
  ThreadState state() const;

  // Starts and stops a signal that repeats while the thread computes. Not after detach().
  void start_signals() const;
  void stop_signals() const;

  // Whether a signal came from the timer of some OsThread.
  static bool sent(const siginfo_t& info);

 private:
  static constexpr int kNoTimer = -1;

  Atomic<int> id_ = 0;
  Atomic<int> cpu_clock_ = 0;
  Atomic<int> timer_ = kNoTimer;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_OS_OS_THREAD_H_
