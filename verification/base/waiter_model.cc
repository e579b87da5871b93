#include <chrono>
#include <memory>
#include <optional>

#include "weft/base/event.h"
#include "weft/base/waiter.h"
#include "weft/verification/base/stand_in_goroutine.h"
#include "weft/verification/model.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;

enum class Owner : bool { kThread, kGoroutine };

// The wake lands before, during or after the park, and the owner destroys the waiter at once.
template <Owner Who, bool Timed>
struct ParkAndWake {
  static constexpr int kThreads = 2;
  std::unique_ptr<Waiter> owned = std::make_unique<Waiter>();
  Waiter* waiter = owned.get();
  Shared<int> data;

  void thread(int index) {
    if (index == 0) {
      data.set(1);
      waiter->wake();
      return;
    }
    std::optional<StandInGoroutine> goroutine;
    if (Who == Owner::kGoroutine) goroutine.emplace();
    const TimePoint deadline = Timed ? model::now() + 1ms : kNever;
    if (!waiter->park_until(deadline, {})) {
      WEFT_MODEL_ASSERT(model::now() >= deadline);
      WEFT_MODEL_ASSERT(waiter->park_until(kNever, {}));
    }
    WEFT_MODEL_ASSERT(data.get() == 1);
    owned.reset();
  }
};
using ThreadParks = ParkAndWake<Owner::kThread, false>;
using ThreadTimesOut = ParkAndWake<Owner::kThread, true>;
using GoroutineParks = ParkAndWake<Owner::kGoroutine, false>;
using GoroutineTimesOut = ParkAndWake<Owner::kGoroutine, true>;
constexpr model::Bounds kDeep = {.preemptions = 4};
WEFT_MODEL_TEST(Waiter, ThreadSeesTheWakeAndMayDestroyIt, ThreadParks, kDeep);
WEFT_MODEL_TEST(Waiter, ThreadThatTimesOutParksAgainForTheWake, ThreadTimesOut, kDeep);
WEFT_MODEL_TEST(Waiter, GoroutineSeesTheWakeAndMayDestroyIt, GoroutineParks, kDeep);
WEFT_MODEL_TEST(Waiter, GoroutineThatTimesOutParksAgainForTheWake, GoroutineTimesOut, kDeep);

// The timer is another thread's, so it may also fire before the commit.
struct CommitWakeAndTimerRace final : Resumable {
  static constexpr int kThreads = 3;
  Waiter waiter;
  Shared<int> data;
  Shared<bool> off_its_stack = false;
  Event resumed;
  Event timer_ended;
  int resumes = 0;

  void resume() override {
    WEFT_MODEL_ASSERT(off_its_stack.get());
    ++resumes;
    resumed.post();
  }

  void thread(int index) {
    if (index == 0) {
      off_its_stack.set(true);
      if (!waiter.commit_suspension(*this, true)) resume();
      resumed.wait();
      timer_ended.wait();
      if (!waiter.finish_wait()) WEFT_MODEL_ASSERT(waiter.block_thread(kNever));
      WEFT_MODEL_ASSERT(data.get() == 1);
    } else if (index == 1) {
      data.set(1);
      waiter.wake();
    } else {
      if (Resumable* task = waiter.expire()) task->resume();
      timer_ended.post();
    }
  }
  void check() const { WEFT_MODEL_ASSERT(resumes == 1); }
};
WEFT_MODEL_TEST(Waiter, ExactlyOneOfCommitWakeAndTimerResumes, CommitWakeAndTimerRace);

}  // namespace
}  // namespace weft::internal
