// A thread pool over any design, whose idle workers sleep through weft::Parking.

#ifndef WEFT_BENCH_QUEUES_POOL_H_
#define WEFT_BENCH_QUEUES_POOL_H_

#include <cstdint>
#include <thread>
#include <vector>

#include "weft/bench/queues/design.h"
#include "weft/bench/queues/measures.h"
#include "weft/bench/queues/rig.h"
#include "weft/sched/parking.h"

namespace weft::bench {

class Pool {
 public:
  // Says what a job is.
  class Runner {
   public:
    virtual void run(void* job, int worker) = 0;

   protected:
    ~Runner() = default;
  };

  Pool(const Design& design, int workers, Runner& runner);
  ~Pool() { stop(); }

  // From outside the pool.
  void submit(void* job);
  // From a job that `worker` is running.
  void spawn(void* job, int worker);

  // The CPU time that the workers have used so far.
  Nanoseconds cpu_time();

  // Ends the workers once they have run out of jobs.
  void stop();

  // After stop(): sets the counters steal_success and wakeups_per_item.
  void report(Result& result) const;

 private:
  struct alignas(128) Worker {
    std::uint64_t steal_attempts = 0;
    std::uint64_t steals = 0;
    std::thread thread;
  };

  void work(int index);
  void* find_job(int index, Parking::Worker& self);
  void* pop(int index);
  void* steal(int index);

  Runner& runner_;
  QueueSet queues_;
  Parking parking_;
  std::vector<Worker> workers_;
};

}  // namespace weft::bench

#endif  // WEFT_BENCH_QUEUES_POOL_H_
