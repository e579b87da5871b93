#include <cstdint>

#include "weft/base/waiter.h"
#include "weft/sched/lease.h"
#include "weft/verification/model.h"

namespace weft::internal {
namespace {

constexpr model::Bounds kWithMembarrier = {.preemptions = 3, .executions = 8'000};
constexpr model::Bounds kWithFences = {.preemptions = 3, .executions = 8'000, .membarrier = false};

struct TenantAndInspector {
  static constexpr int kThreads = 2;
  Lease lease;
  Shared<int> guarded = 0;
  int visits = 0;

  void visit() {
    const int before = guarded.get();
    model::step();
    guarded.set(before + 1);
    ++visits;
  }

  void thread(int index) {
    for (int round = 0; round < 2; ++round) {
      if (index == 0) {
        lease.leave();
        lease.enter();
        visit();
      } else {
        if (lease.try_seize()) visit();
        lease.restore();
      }
    }
  }
  void check() const { WEFT_MODEL_ASSERT(guarded.get() == visits); }
};
WEFT_MODEL_TEST(Lease, ExcludesAndLosesNoWakeUp, TenantAndInspector, kWithMembarrier);
WEFT_MODEL_TEST(Lease, ExcludesWithoutMembarrier, TenantAndInspector, kWithFences);

// A goroutine parks, is woken on another thread, and then waits on that thread, which leaves the
// lease with the stack in use. The steps are those of Carrier and of GoroutinePool::trim().
struct TrimAndWake final : Resumable {
  static constexpr int kThreads = 3;
  enum class State : std::uint8_t { kRunning, kWaiting, kRunnable, kWaitingOnThread };
  Lease lease;
  Waiter waiter;
  Atomic<State> state = State::kRunning;
  Shared<int> deep_frames = 0;  // The part of the stack that a trim discards.
  int resumes = 0;

  void call_deeply() {
    deep_frames.set(1);
    model::step();
    WEFT_MODEL_ASSERT(deep_frames.get() == 1);
  }

  void park() {
    call_deeply();
    state.store(State::kWaiting, relaxed);
    lease.leave();
    if (!waiter.commit_suspension(*this, /*has_timer=*/false)) resume();
  }

  void resume() override {
    ++resumes;
    state.store(State::kRunnable, relaxed);
    lease.enter();
    call_deeply();
    state.store(State::kWaitingOnThread, relaxed);
    lease.leave();
    call_deeply();
  }

  void trim() {
    if (state.load(relaxed) != State::kWaiting) return;
    lease.request();
    heavy_fence();
    if (lease.granted() && state.load(relaxed) == State::kWaiting) deep_frames.set(0);
    lease.restore();
  }

  void thread(int index) {
    if (index == 0) park();
    if (index == 1) waiter.wake();
    if (index == 2) trim();
  }
  void check() const { WEFT_MODEL_ASSERT(resumes == 1); }
};
WEFT_MODEL_TEST(Lease, TrimThatRacesAWakeDiscardsNoLiveFrame, TrimAndWake, kWithMembarrier);
WEFT_MODEL_TEST(Lease, TrimIsSafeWithoutMembarrier, TrimAndWake, kWithFences);

}  // namespace
}  // namespace weft::internal
