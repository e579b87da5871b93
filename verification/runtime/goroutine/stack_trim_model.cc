#include <cstdint>
#include <span>

#include "weft/base/biased_lock.h"
#include "weft/base/waiter.h"
#include "weft/runtime/goroutine/stack_trim.h"
#include "weft/verification/model.h"

namespace weft::internal {
namespace {

constexpr model::Bounds kWithMembarrier = {.preemptions = 3, .executions = 50'000};
constexpr model::Bounds kWithFences = {.preemptions = 3, .executions = 50'000, .membarrier = false};

// A goroutine parks, is woken on another thread, and then waits on that thread, which leaves the
// lock with the stack in use. It has no stack to switch, but takes GoroutineMachine's steps around
// a switch.
struct TrimAndWake final : Resumable {
  static constexpr int kThreads = 3;
  enum class State : std::uint8_t { kRunning, kWaiting, kRunnable, kWaitingOnThread };
  BiasedLock biased_lock;
  Waiter waiter;
  Atomic<State> current = State::kRunning;
  Atomic<std::uint8_t> idle_sweeps = 0;
  Shared<int> deep_frames = 0;  // The part of the stack that a trim discards.
  int resumes = 0;

  State state() const { return current.load(relaxed); }

  void call_deeply() {
    deep_frames.set(1);
    model::step();
    WEFT_MODEL_ASSERT(deep_frames.get() == 1);
  }

  void stop(State waiting) {
    current.store(waiting, relaxed);
    idle_sweeps.store(0, relaxed);
    biased_lock.leave();
  }

  void park() {
    call_deeply();
    stop(State::kWaiting);
    if (!waiter.commit_suspension(*this, /*has_timer=*/false)) resume();
  }

  void resume() override {
    ++resumes;
    current.store(State::kRunnable, relaxed);
    biased_lock.enter();
    call_deeply();
    stop(State::kWaitingOnThread);
    call_deeply();
  }

  // The first sweep only notes that it is parked.
  void trim() {
    for (int sweep = 0; sweep < 2; ++sweep) {
      sweep_stacks(std::span(this, 1), [](TrimAndWake& parked) {
        parked.deep_frames.set(0);
        return false;
      });
    }
  }

  void thread(int index) {
    if (index == 0) park();
    if (index == 1) waiter.wake();
    if (index == 2) trim();
  }
  void check() const { WEFT_MODEL_ASSERT(resumes == 1); }
};
WEFT_MODEL_TEST(StackTrim, TrimThatRacesAWakeDiscardsNoLiveFrame, TrimAndWake, kWithMembarrier);
WEFT_MODEL_TEST(StackTrim, TrimIsSafeWithoutMembarrier, TrimAndWake, kWithFences);

}  // namespace
}  // namespace weft::internal
