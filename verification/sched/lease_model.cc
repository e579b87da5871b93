#include <array>
#include <cstdint>
#include <span>

#include "weft/base/waiter.h"
#include "weft/sched/lease.h"
#include "weft/sched/stack_trim.h"
#include "weft/verification/model.h"

namespace weft::internal {
namespace {

constexpr model::Bounds kWithMembarrier = {.preemptions = 3, .executions = 50'000};
constexpr model::Bounds kWithFences = {.preemptions = 3, .executions = 50'000, .membarrier = false};

struct Guarded {
  Lease lease;
  Shared<int> guarded = 0;
  int visits = 0;

  void visit() {
    const int before = guarded.get();
    model::step();
    guarded.set(before + 1);
    ++visits;
  }
  void check() const { WEFT_MODEL_ASSERT(guarded.get() == visits); }
};

struct TenantAndInspector : Guarded {
  static constexpr int kThreads = 2;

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
};
WEFT_MODEL_TEST(Lease, ExcludesAndLosesNoWakeUp, TenantAndInspector, kWithMembarrier);
WEFT_MODEL_TEST(Lease, ExcludesWithoutMembarrier, TenantAndInspector, kWithFences);

// The inspector picks the first and the last of three, whose tenant goes in and out of each.
struct Batch {
  static constexpr int kThreads = 2;
  struct Item : Guarded {
    int calls = 0;
  };
  std::array<Item, 3> items;

  void inspect() {
    const auto choose = [this](const Item& item) { return &item != &items[1]; };
    const auto visit = [](Item& item, bool held) {
      WEFT_MODEL_ASSERT(++item.calls == 1);
      if (held) item.visit();
    };
    const auto restored = [](Item& item) { WEFT_MODEL_ASSERT(++item.calls == 2); };
    WEFT_MODEL_ASSERT(Lease::inspect(std::span<Item>(items), choose, visit, restored));
  }

  void thread(int index) {
    if (index == 1) return inspect();
    for (Item& item : items) item.lease.leave();
    for (Item& item : items) {
      item.lease.enter();
      item.visit();
    }
  }
  void check() const {
    for (const Item& item : items) item.check();
    WEFT_MODEL_ASSERT(items[0].calls == 2 && items[1].calls == 0 && items[2].calls == 2);
  }
};
WEFT_MODEL_TEST(Lease, OneFenceServesABatchAndEachIsRestored, Batch);

// A goroutine parks, is woken on another thread, and then waits on that thread, which leaves the
// lease with the stack in use. It has no stack to switch, but takes Carrier's steps around a
// switch.
struct TrimAndWake final : Resumable {
  static constexpr int kThreads = 3;
  enum class State : std::uint8_t { kRunning, kWaiting, kRunnable, kWaitingOnThread };
  Lease lease;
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
    lease.leave();
  }

  void park() {
    call_deeply();
    stop(State::kWaiting);
    if (!waiter.commit_suspension(*this, /*has_timer=*/false)) resume();
  }

  void resume() override {
    ++resumes;
    current.store(State::kRunnable, relaxed);
    lease.enter();
    call_deeply();
    stop(State::kWaitingOnThread);
    call_deeply();
  }

  // The first sweep only notes that it is parked.
  void trim() {
    for (int sweep = 0; sweep < 2; ++sweep) {
      sweep_stacks(std::span(this, 1), [](TrimAndWake& parked) { parked.deep_frames.set(0); });
    }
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
