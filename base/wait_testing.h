// Helpers for the tests of things that wait.

#ifndef WEFT_BASE_WAIT_TESTING_H_
#define WEFT_BASE_WAIT_TESTING_H_

#include <functional>
#include <thread>
#include <utility>

#include "weft/base/event.h"
#include "weft/base/waiter.h"

namespace weft::internal {

// Stands in for a runtime on the calling thread, and always asks it to give way.
class FakeHook final : public WaitHook {
 public:
  explicit FakeHook(std::function<void()> on_park = [] {}) : on_park_(std::move(on_park)) {
    ask_to_give_way(true);
    Slot::set(this);
  }
  ~FakeHook() { Slot::set(nullptr); }

  int times_given_way() const { return times_given_way_; }

  bool park(Waiter& waiter, WaitReason /*why*/, TimePoint deadline) override {
    on_park_();
    return waiter.block_thread(deadline);
  }
  void give_way() override { ++times_given_way_; }

 private:
  std::function<void()> on_park_;
  int times_given_way_ = 0;
};

// Runs a function on a thread. The constructor returns once it has parked, and the destructor once
// it has ended.
class Parked {
 public:
  explicit Parked(std::function<void()> body)
      : thread_([this, body = std::move(body)] {
          FakeHook hook([this] { parked_.post(); });
          body();
        }) {
    parked_.wait();
  }

 private:
  Event parked_;
  std::jthread thread_;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_WAIT_TESTING_H_
