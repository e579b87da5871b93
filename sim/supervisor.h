// Takes a simulation's thread back from a goroutine that would never give it up: one that overflows
// its stack, calls std::terminate, or blocks or loops with no weft call.
//
// For the last, a thread watches the steps, and sends a signal to one that takes too long. The
// handler switches away from the goroutine for good, so any lock that it has stays taken. Inside
// the allocator the handler therefore waits for the next signal. So it does in a library of the
// system's, or under a std::mutex, unless the thread stays asleep there, or two seconds of signals
// have found it nowhere else.

#ifndef WEFT_SIM_SUPERVISOR_H_
#define WEFT_SIM_SUPERVISOR_H_

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <cstdint>
#include <memory>
#include <thread>

#include "weft/base/atomic.h"
#include "weft/base/event.h"
#include "weft/base/os/signals.h"
#include "weft/sim/call_sites.h"

namespace weft::internal::simulation {

// For the thread that makes it. Only that thread calls it.
class Supervisor {
 public:
  // With `spares_debugger`, a step may take any time while the process is traced.
  Supervisor(std::chrono::milliseconds patience, bool spares_debugger);
  ~Supervisor();
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;

  // Around each step, on the goroutine's own stack, since a switch cannot be cut off. The second
  // may be repeated.
  void begin_watch() { set_ticks(ticks_.load(relaxed) | 1U); }
  void end_watch() { set_ticks((ticks_.load(relaxed) + 1) & ~std::uint64_t{1}); }

  // For the last words of a crash.
  void note_run(std::uint32_t number) { run_ = number; }

  // After a step that ended in a signal handler.
  void recover();

 private:
  class TerminateHandler {
   public:
    TerminateHandler();
    ~TerminateHandler();
  };

  void set_ticks(std::uint64_t ticks) {
    // Unmodelled: no model has signals. It keeps a switch's end before the watch.
    std::atomic_signal_fence(std::memory_order_seq_cst);
    ticks_.store(ticks, relaxed);
    // Unmodelled: no model has signals. It keeps a switch's start after the watch.
    std::atomic_signal_fence(std::memory_order_seq_cst);
  }

  static bool on_fault(const siginfo_t& info);
  static bool on_alarm(const siginfo_t& info);
  void watch();
  void cut_off_step(std::uint64_t step);
  bool is_asleep() const;

  const std::chrono::milliseconds patience_;
  const bool spares_debugger_;
  const pthread_t supervised_ = pthread_self();
  const int supervised_id_;
  const sigset_t mask_before_;
  std::uint32_t run_ = 1;

  const std::unique_ptr<SignalStack::Memory> signal_memory_;
  const SignalStack signal_stack_;
  const SignalHandler fault_handler_;
  const SignalHandler alarm_handler_;
  const TerminateHandler terminate_handler_;

  Atomic<std::uint64_t> ticks_ = 0;    // Odd during a step.
  Atomic<std::uint64_t> overdue_ = 0;  // The value at which they have stood for too long.
  Atomic<bool> blocked_ = false;       // Whether the thread then slept.
  Atomic<Interrupted> spared_ = Interrupted::kLibrary;  // This and worse are not cut off.
  Atomic<bool> is_looking_ = false;  // While the handler finds out where the goroutine is.
  internal::Event done_;
  std::thread watchdog_;
};

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_SUPERVISOR_H_
