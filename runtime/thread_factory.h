// Creates and joins a runtime's Ms, on a thread of its own.
//
// Sysmon cannot do this. Creating a thread takes malloc's and the loader's locks, a suspended
// thread may hold either, and sysmon is what gets that thread running again.

#ifndef WEFT_RUNTIME_THREAD_FACTORY_H_
#define WEFT_RUNTIME_THREAD_FACTORY_H_

#include <pthread.h>

#include <deque>
#include <memory>
#include <optional>
#include <thread>
#include <vector>

#include "weft/base/atomic.h"
#include "weft/base/intrusive_list.h"
#include "weft/base/lock.h"
#include "weft/runtime/carrier.h"
#include "weft/runtime/signals.h"

namespace weft::internal {

class ThreadFactory {
 public:
  explicit ThreadFactory(Core& core) : core_(core) {}

  // Starts an M for each P, and then keeps spares ready. Throws std::system_error.
  void start();

  // Makes no more threads. It must come before the scheduler shuts down: an M then leaves with
  // its P, and its berth can serve no other thread.
  void stop();

  // After the scheduler has shut down, and after a failed start() too: joins every M.
  void join();

 private:
  // It outlives its thread, and serves the next: queues and sysmon may still point to the Carrier.
  struct Berth : ListNode<Berth> {
    explicit Berth(ThreadFactory& factory) : carrier(factory.core_), factory(factory) {}

    Carrier carrier;
    ThreadFactory& factory;
    Processor* first = nullptr;
    std::optional<pthread_t> thread;
    std::unique_ptr<SignalStack::Memory> signal_stack;
  };

  static void* run_berth(void* erased);

  void run();
  void start_thread(Processor* first);
  bool join_ended();
  bool add_spares();

  Core& core_;
  std::thread thread_;
  Atomic<bool> stopping_ = false;

  // The factory's thread's, and before and after its life the runtime's owner's.
  std::deque<Berth> berths_;
  std::vector<Berth*> vacant_;
  std::vector<Berth*> departing_;  // Ended as Ms, and perhaps still in thread-local destructors.
  int alive_ = 0;
  bool warned_ = false;

  Lock ended_lock_;
  IntrusiveList<Berth> ended_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_THREAD_FACTORY_H_
