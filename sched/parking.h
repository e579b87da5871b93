// Puts a pool's workers to sleep and wakes them, so that no work is left while all of them sleep
// and a busy pool makes no system calls. It is Go's spinning-M protocol, and knows no queue.
//
//   submitter:  queue.push(job);  parking.notify();
//
//   worker:     weft::Parking::Worker self(parking);
//               do {
//                 while (auto job = pop_own_or_global() or (self.try_spin() and steal())) {
//                   self.found_work();
//                   run(job);
//                 }
//               } while (self.park([&] { return any_queue_holds_work(); }));
//
// Any thread may call notify() and shutdown(). A Worker belongs to one thread at a time, and must
// end before the Parking does. notify() is wait-free unless it has a worker to wake; that and the
// other calls hold a lock briefly. Parking orders no memory for you: the queues publish the work.
//
// The promise: after notify(), a worker will look at the queues and see that work, provided that
// the predicate covers every queue and a spinner searches every queue. See parking_lot.h for why.

#ifndef WEFT_SCHED_PARKING_H_
#define WEFT_SCHED_PARKING_H_

#include <cstdint>
#include <utility>

#include "weft/base/event.h"
#include "weft/base/fatal.h"
#include "weft/base/idle_threads.h"
#include "weft/sched/parking_lot.h"

namespace weft {

class Parking {
  struct Sleep : internal::Event {
    bool wait_until(TimePoint deadline) {
      const internal::IdleScope idle(deadline == kNever);
      return Event::wait_until(deadline);
    }
  };
  using Lot = internal::ParkingLot<Sleep>;

 public:
  class Worker {
   public:
    explicit Worker(Parking& parking) : lot_(parking.lot_) {}
    ~Worker() { found_work(); }  // A spinner that leaves passes its duty on.
    Worker(const Worker&) = delete;
    Worker& operator=(const Worker&) = delete;

    // Says whether this worker may search the others' queues now. After true, it must call
    // found_work() or park() before it does anything that takes long.
    bool try_spin() { return lot_.try_spin(state_); }

    // Call it before running any job. It costs one branch unless this worker was spinning.
    void found_work() { lot_.found_work(state_); }

    // Sleeps until there may be work or `deadline` passes. `has_work()` is the last look, and says
    // whether any queue holds something. Returns false, without looking, after shutdown().
    template <typename HasWork>
    bool park(HasWork has_work, TimePoint deadline = kNever) {
      return lot_.park(state_, std::move(has_work), deadline) != internal::Unparked::kShutdown;
    }

   private:
    Lot& lot_;
    Lot::Worker state_;
  };

  explicit Parking(int workers) : lot_(workers) {
    internal::check(workers > 0, "weft::Parking needs at least one worker");
  }

  // Call it after publishing work.
  void notify() { lot_.notify(); }

  // Wakes every worker, and makes every later park() return false.
  void shutdown() { lot_.shutdown(); }

  // Snapshots, for any thread.
  int sleeping() const { return lot_.idle(); }
  int spinning() const { return lot_.spinning(); }
  std::uint64_t wakeups() const { return lot_.wakeups(); }

 private:
  Lot lot_;
};

}  // namespace weft

#endif  // WEFT_SCHED_PARKING_H_
