// A WorkStealer with threads of its own.

#ifndef WEFT_EXAMPLES_THREAD_POOL_THREAD_POOL_H_
#define WEFT_EXAMPLES_THREAD_POOL_THREAD_POOL_H_

#include <stop_token>
#include <thread>
#include <utility>
#include <vector>

#include "weft/examples/thread_pool/work_stealer.h"

namespace example {

// Its destructor waits for every job, and for the jobs that those submit. Idle workers end as it
// begins, so from then on no job may wait for another.
class ThreadPool {
 public:
  ThreadPool(int workers, weft::Duration patience, WorkStealer::OnStuck on_stuck)
      : stealer_(workers, patience, std::move(on_stuck)) {
    watchdog_ = std::jthread([this](const std::stop_token& stop) {
      const std::stop_callback on_stop(stop, [this] { stealer_.stop_watchdog(); });
      stealer_.run_watchdog();
    });
    while (std::ssize(workers_) < workers) {
      workers_.emplace_back([this, index = workers_.size()](const std::stop_token& stop) {
        const std::stop_callback on_stop(stop, [this] { stealer_.stop_workers(); });
        stealer_.run_worker(index);
      });
    }
  }

  void submit(WorkStealer::Job job) { stealer_.submit(std::move(job)); }

 private:
  WorkStealer stealer_;
  std::jthread watchdog_;  // Outlasts the workers.
  std::vector<std::jthread> workers_;
};

}  // namespace example

#endif  // WEFT_EXAMPLES_THREAD_POOL_THREAD_POOL_H_
