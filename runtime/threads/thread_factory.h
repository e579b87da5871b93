// Creates and joins a runtime's Ms, on a thread of its own.
//
// Sysmon cannot do this. Creating a thread takes malloc's and the loader's locks, a suspended
// thread may hold either, and sysmon is what gets that thread running again.

#ifndef WEFT_RUNTIME_THREADS_THREAD_FACTORY_H_
#define WEFT_RUNTIME_THREADS_THREAD_FACTORY_H_

#include <pthread.h>

#include <deque>
#include <memory>
#include <optional>
#include <vector>

#include "weft/base/intrusive_list.h"
#include "weft/base/lock.h"
#include "weft/base/os/signals.h"
#include "weft/runtime/goroutine/goroutine_machine.h"
#include "weft/runtime/threads/background_thread.h"

namespace weft::internal {

class ThreadFactory {
 public:
  ThreadFactory(GoroutinePool& pool, int preempt_signal)
      : pool_(pool), preempt_signal_(preempt_signal) {}

  // Starts an M for each P, and then keeps spares ready. Throws std::system_error.
  void start();

  // Makes no more threads. It must come before the scheduler shuts down: an M then leaves with
  // its P, and its record can serve no other thread.
  void stop() { thread_.reset(); }

  // After the scheduler has shut down, and after a failed start() too: joins every M.
  void join();

 private:
  // It outlives its thread, and serves the next: queues and sysmon may still point to the
  // GoroutineMachine.
  struct ThreadRecord : ListNode<ThreadRecord> {
    explicit ThreadRecord(ThreadFactory& factory) : machine(factory.pool_), factory(factory) {}

    GoroutineMachine machine;
    ThreadFactory& factory;
    Processor* first = nullptr;
    std::optional<pthread_t> thread;
    std::unique_ptr<SignalStack::Memory> signal_stack;
  };

  static void* run_thread(void* erased);

  void start_thread(Processor* first);
  bool join_ended();
  bool add_spares();

  GoroutinePool& pool_;
  Scheduler& scheduler_ = pool_.scheduler();
  const int preempt_signal_;
  std::optional<BackgroundThread> thread_;

  // The factory's thread's, and before and after its life the runtime's owner's.
  std::deque<ThreadRecord> records_;
  std::vector<ThreadRecord*> vacant_;
  std::vector<ThreadRecord*>
      departing_;  // Ended as Ms, and perhaps still in thread-local destructors.
  int alive_ = 0;
  bool warned_ = false;

  Lock ended_lock_;
  IntrusiveList<ThreadRecord> ended_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_THREADS_THREAD_FACTORY_H_
