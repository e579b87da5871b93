// Makes a model thread wait as a goroutine does, through commit_suspension() and expire().

#ifndef WEFT_VERIFICATION_BASE_STAND_IN_GOROUTINE_H_
#define WEFT_VERIFICATION_BASE_STAND_IN_GOROUTINE_H_

#include "weft/base/event.h"
#include "weft/base/waiter.h"
#include "weft/verification/model.h"

namespace weft::internal {

// The calling thread is a goroutine while this lives. It is its own timer.
class StandInGoroutine final : WaitHook, Resumable {
 public:
  StandInGoroutine() { Slot::set(this); }
  ~StandInGoroutine() { Slot::set(nullptr); }
  StandInGoroutine(const StandInGoroutine&) = delete;
  StandInGoroutine& operator=(const StandInGoroutine&) = delete;

 private:
  bool park(Waiter& waiter, WaitReason /*reason*/, TimePoint deadline) override {
    off_its_stack_.set(true);
    if (waiter.commit_suspension(*this, deadline != kNever) && !resumed_.wait_until(deadline) &&
        waiter.expire() == nullptr) {
      resumed_.wait();  // A wake beat the timer.
    }
    off_its_stack_.set(false);
    return waiter.finish_wait();
  }

  void give_way() override { spin_hint(); }
  void yield_if_cheap() override { spin_hint(); }

  void resume() override {
    WEFT_MODEL_ASSERT(off_its_stack_.get());
    resumed_.post();
  }

  Shared<bool> off_its_stack_ = false;
  Event resumed_;
};

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_BASE_STAND_IN_GOROUTINE_H_
