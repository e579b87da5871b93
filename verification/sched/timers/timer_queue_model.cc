#include <array>
#include <chrono>
#include <memory>

#include "weft/base/event.h"
#include "weft/base/waiter.h"
#include "weft/sched/timers/timer_queue.h"
#include "weft/verification/model.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;

// A timed wait as GoroutineMachine makes it. The timer and the waiter are destroyed as early as
// they may be.
struct ExpiryWakeAndCancel final : Resumable {
  static constexpr int kThreads = 3;
  const TimePoint deadline = model::now() + 1ms;
  TimerQueue timers;
  std::unique_ptr<Waiter> owned = std::make_unique<Waiter>();
  Waiter* waiter = owned.get();
  Event resumed;
  int resumes = 0;
  bool expiring = false;

  void resume() override {
    ++resumes;
    resumed.post();
  }

  void wait() {
    auto timer = std::make_unique<WaitTimer>(deadline, *waiter);
    timers.add(*timer);
    if (!waiter->commit_suspension(*this, /*has_timer=*/true)) resume();
    resumed.wait();
    timers.cancel(*timer);
    timer.reset();
    if (!waiter->finish_wait()) {
      WEFT_MODEL_ASSERT(expiring);
      WEFT_MODEL_ASSERT(waiter->block_thread(kNever));
    }
    owned.reset();
  }

  void expire() {
    std::array<Resumable*, 1> due{};
    WEFT_MODEL_ASSERT(timers.expire(deadline - Duration(1), due) == 0);
    expiring = true;
    if (timers.expire(deadline, due) != 0) due[0]->resume();
  }

  void thread(int index) {
    if (index == 0) wait();
    if (index == 1) waiter->wake();
    if (index == 2) expire();
  }
  void check() const { WEFT_MODEL_ASSERT(resumes == 1 && timers.earliest() == kNever); }
};
WEFT_MODEL_TEST(TimerQueue, ExpiryThatRacesWakeAndCancelResumesOnce, ExpiryWakeAndCancel);

// A P and a thief expire the same two timers, each with room for one task.
struct TwoExpirers {
  static constexpr int kThreads = 2;
  struct Sleeper final : Resumable {
    Waiter waiter;
    WaitTimer timer{model::now(), waiter};
    Shared<int> resumes = 0;

    void resume() override { ++resumes.mut(); }
  };
  TimerQueue timers;
  std::array<Sleeper, 2> sleepers;

  TwoExpirers() {
    for (Sleeper& sleeper : sleepers) {
      timers.add(sleeper.timer);
      sleeper.waiter.commit_suspension(sleeper, /*has_timer=*/true);
    }
  }

  void thread(int /*index*/) {
    std::array<Resumable*, 1> due{};
    while (timers.earliest() <= model::now() && timers.expire(model::now(), due) != 0) {
      due[0]->resume();
    }
  }
  void check() const {
    for (const Sleeper& sleeper : sleepers) WEFT_MODEL_ASSERT(sleeper.resumes.get() == 1);
  }
};
WEFT_MODEL_TEST(TimerQueue, OwnerAndThiefExpireEachTimerOnce, TwoExpirers);

// Deadlines that come in falling order go to the heap. Any one of them is cancelled while the
// others expire in small batches.
struct CancelFromTheHeap {
  static constexpr int kThreads = 2;
  static constexpr int kTimers = 4;
  struct Sleeper final : Resumable {
    Waiter waiter;
    std::unique_ptr<WaitTimer> timer;

    void resume() override {}
  };
  TimerQueue timers;
  std::array<Sleeper, kTimers> sleepers;
  const int cancelled = model::choose(kTimers);

  CancelFromTheHeap() {
    TimePoint deadline = model::now();
    for (Sleeper& sleeper : sleepers) {
      sleeper.timer = std::make_unique<WaitTimer>(deadline -= Duration(1), sleeper.waiter);
      timers.add(*sleeper.timer);
      sleeper.waiter.commit_suspension(sleeper, /*has_timer=*/true);
    }
  }

  void thread(int index) {
    if (index == 0) {
      timers.cancel(*sleepers[cancelled].timer);
      return sleepers[cancelled].timer.reset();
    }
    std::array<Resumable*, 1> due{};
    for (int next = kTimers - 1; timers.expire(model::now(), due) != 0; --next) {
      if (next == cancelled && due[0] != &sleepers[next]) --next;
      WEFT_MODEL_ASSERT(next >= 0 && due[0] == &sleepers[next]);
    }
  }
  void check() const { WEFT_MODEL_ASSERT(timers.earliest() == kNever); }
};
WEFT_MODEL_TEST(TimerQueue, CancelKeepsTheOthersInOrderAndFreesItsTimer, CancelFromTheHeap);

}  // namespace
}  // namespace weft::internal
