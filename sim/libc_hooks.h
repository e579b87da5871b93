// What a simulation needs of the C library. A program that links the simulator has these in place
// of the library's own, to which they pass on every call from a thread that simulates nothing.
//
//   clock_gettime                           gives virtual time, and so do std::chrono's clocks
//   nanosleep and its kin                   take virtual time, or fail the run
//   pthread_create, abort, __assert_fail    fail the run
//   locks, one-time guards, pthread_self    show where a goroutine relies on keeping its thread

#ifndef WEFT_SIM_LIBC_HOOKS_H_
#define WEFT_SIM_LIBC_HOOKS_H_

#include <cstdint>

namespace weft::internal::simulation {

// Sanitizers call some of the hooks from inside their own runtimes. So the common ones touch only
// this data, and are compiled without instrumentation.
class LibcView {
 public:
  // Null ends it. For the calling thread.
  static void install(LibcView* installed);

  // What binds a goroutine to its thread.
  struct Ties {
    int locks = 0;  // Of the C library's, those of one-time initialisers too.
    int pins = 0;
  };

  // These return only if no goroutine is running, or the last if the mutex is none's.
  virtual void on_thread_start() = 0;
  virtual void on_failed_assert(const char* condition, const char* file, unsigned line) = 0;
  virtual void on_abort() = 0;
  virtual void on_busy_mutex() = 0;

  // Returns whether `span` nanoseconds have passed.
  virtual bool on_sleep(std::int64_t span) = 0;

  std::int64_t nanoseconds = 0;      // Of steady_clock.
  Ties ties;                         // Of the running goroutine.
  bool asked_for_thread_id = false;  // With no pin, since somebody cleared this.

 protected:
  ~LibcView() = default;
};

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_LIBC_HOOKS_H_
