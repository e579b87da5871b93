// A thread for one chore, which may be slow, allocate and take any lock. The chore wakes no
// goroutine, so the deadlock detector counts the thread as idle between runs.

#ifndef WEFT_RUNTIME_CHORE_THREAD_H_
#define WEFT_RUNTIME_CHORE_THREAD_H_

#include <pthread.h>

#include <functional>
#include <thread>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/event.h"
#include "weft/base/idle_census.h"

namespace weft::internal {

class ChoreThread {
 public:
  // Runs `chore` at once, then whenever `bell` rings or the time that it returned has come.
  // Throws std::system_error.
  ChoreThread(const char* name, Event& bell, std::function<TimePoint()> chore)
      : bell_(bell), thread_([this, name, chore = std::move(chore)] {
          pthread_setname_np(pthread_self(), name);
          do {
            const TimePoint again = chore();
            const IdleScope idle;
            bell_.wait_until(again);
          } while (!stopping_.load(relaxed));
        }) {}

  ~ChoreThread() {
    stopping_.store(true, relaxed);
    bell_.post();
    thread_.join();
  }

  ChoreThread(const ChoreThread&) = delete;
  ChoreThread& operator=(const ChoreThread&) = delete;

 private:
  Event& bell_;
  Atomic<bool> stopping_ = false;
  std::thread thread_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_CHORE_THREAD_H_
