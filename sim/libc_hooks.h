// What a simulation needs of the C library. A program that links the simulator has these in place
// of the library's own, to which they pass on every call from a thread that simulates nothing.
//
//   clock_gettime                   gives virtual time, and so do std::chrono's clocks
//   pthread_create, __assert_fail   fail the run
//   pthread_mutex_*, pthread_self   show where a goroutine relies on keeping its thread

#ifndef WEFT_SIM_LIBC_HOOKS_H_
#define WEFT_SIM_LIBC_HOOKS_H_

#include <cstdint>

namespace weft::internal::simulation {

// Sanitizers call some of the hooks from inside their own runtimes. So the common ones touch only
// this data, and are compiled without instrumentation.
class LibcView {
 public:
  // Null ends it. For the calling thread.
  static void install(LibcView* view);

  // These return only if no goroutine is running, or the last if the mutex is none's.
  virtual void on_thread_start() = 0;
  virtual void on_failed_assert(const char* condition, const char* file, unsigned line) = 0;
  virtual void on_busy_mutex() = 0;

  std::int64_t nanoseconds = 0;      // Of steady_clock.
  int mutexes_held = 0;              // By the running goroutine.
  bool asked_for_thread_id = false;  // Since somebody cleared this.

 protected:
  ~LibcView() = default;
};

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_LIBC_HOOKS_H_
