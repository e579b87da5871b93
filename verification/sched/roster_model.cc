#include <algorithm>
#include <array>
#include <chrono>
#include <mutex>
#include <optional>
#include <vector>

#include "weft/base/event.h"
#include "weft/base/lock.h"
#include "weft/sched/roster.h"
#include "weft/verification/model.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;
using Cause = Roster::Cause;

// One P, two threads that may hold it, and a run queue that holds only turns.
class Stage {
 public:
  static constexpr int kThreads = 3;

  void check() const {
    int owners = 0;
    for (const std::optional<Holder>& holder : holders_) {
      if (holder->permit() == nullptr) continue;
      ++owners;
      WEFT_MODEL_ASSERT(permit_.holder() == &*holder);
    }
    WEFT_MODEL_ASSERT(owners == 1);
    WEFT_MODEL_ASSERT(roster_.threads() == 1 && roster_.spares() == 0);
    WEFT_MODEL_ASSERT(roster_.waiting() == 0 && roster_.preempted() == 0);
  }

 protected:
  Roster& roster() { return roster_; }

  // Thread 0 starts with the P.
  Holder& join(int index) {
    Holder& self = holders_.at(index).emplace();
    roster_.join(self, index == 0 ? &permit_ : nullptr);
    return self;
  }

  void use_processor() {
    WEFT_MODEL_ASSERT(++users_ == 1);
    ++processor_.mut();
    model::step();
    --users_;
  }

  void queue_turn(Holder& holder) {
    std::unique_lock guard(turns_lock_);
    WEFT_MODEL_ASSERT(std::ranges::count(turns_.get(), &holder) == 0);
    turns_.mut().push_back(&holder);
    guard.unlock();
    turns_changed_.post();
  }

  // Returns whether it has the P.
  bool regain(Holder& self, TimePoint deadline = kNever) {
    if (self.permit() != nullptr) return true;
    if (roster_.start_waiting(self)) queue_turn(self);
    return roster_.await(self, deadline) != nullptr;
  }

  void retake(Cause cause, bool waiter_first) {
    Holder* holder = permit_.holder();
    if (holder == nullptr) return;
    const auto on_retake = [&](bool /*to_spare*/) { use_processor(); };
    if (roster_.retake(permit_, *holder, cause, waiter_first, on_retake).queue_turn) {
      queue_turn(*holder);
    }
  }

  // The scheduling loop of a thread whose task has ended.
  void serve(Holder& self) {
    ++serving_;
    while (true) {
      roster_.vacate(self);
      if (roster_.await(self, kNever) == nullptr) {
        WEFT_MODEL_ASSERT(roster_.try_retire(self, /*keep=*/1));
        return;
      }
      use_processor();
      Holder* turn = await_turn();
      if (turn == nullptr) return;
      roster_.honour_turn(self, *turn);
    }
  }

  // Every task must get to its end with no more help from sysmon.
  void finish(int threads_left) {
    model::wait_until_quiet();
    WEFT_MODEL_ASSERT(serving_ == threads_left);
    closed_ = true;
    roster_.close();
    turns_changed_.post();
  }

  void await_both() const {
    while (roster_.threads() != 2) spin_hint();
  }

 private:
  Holder* await_turn() {
    for (; !closed_; turns_changed_.wait()) {
      const std::lock_guard guard(turns_lock_);
      if (turns_.get().empty()) continue;
      Holder* turn = turns_.get().front();
      turns_.mut().erase(turns_.get().begin());
      return turn;
    }
    return nullptr;
  }

  Roster roster_;
  Permit permit_;
  Shared<int> processor_ = 0;
  std::array<std::optional<Holder>, 2> holders_;
  Lock turns_lock_;
  Shared<std::vector<Holder*>> turns_;
  Event turns_changed_;
  int users_ = 0;
  int serving_ = 0;
  bool closed_ = false;
};

constexpr model::Bounds kWithMembarrier = {.executions = 6'000, .random_executions = 2'000};
constexpr model::Bounds kWithFences = {
    .executions = 6'000, .random_executions = 2'000, .membarrier = false};

// A call ends just as sysmon takes its P. The task goes on on the same thread.
template <Cause Why>
struct RetakeAndReturn : Stage {
  void thread(int index) {
    if (index == 2) {
      retake(Why, /*waiter_first=*/false);
      finish(2);
      return;
    }
    Holder& self = join(index);
    if (index == 0) {
      use_processor();
      self.lease().leave();
      self.lease().enter();
      WEFT_MODEL_ASSERT(regain(self));
      use_processor();
    }
    serve(self);
  }
};
using Blocked = RetakeAndReturn<Cause::kBlocked>;
using Computing = RetakeAndReturn<Cause::kComputing>;
WEFT_MODEL_TEST(Roster, RetakeThatRacesAReturnLeavesOneOwner, Blocked, kWithMembarrier);
WEFT_MODEL_TEST(Roster, RetakeLeavesOneOwnerWithoutMembarrier, Blocked, kWithFences);
WEFT_MODEL_TEST(Roster, PreemptedThreadGetsItsTurn, Computing, kWithMembarrier);

// Both threads run a task that computes, and sysmon strikes three times. A suspension may time
// out, a task may end without a P, and a waiter may be given the P before its turn is popped: each
// leaves a stale turn, which a later wait may reuse.
struct Suspensions : Stage {
  void thread(int index) {
    if (index == 2) {
      await_both();
      for (int round = 0; round < 3; ++round) {
        retake(round == 1 ? Cause::kBlocked : Cause::kComputing, /*waiter_first=*/true);
        spin_hint();
      }
      finish(2);
      return;
    }
    Holder& self = join(index);
    if (index == 0 || roster().await(self, model::now() + 1ms) != nullptr) {
      compute(self);
      if (regain(self, model::now() + 1ms)) use_processor();  // The signal's handler.
      compute(self);
      if (self.permit() != nullptr) use_processor();
    }
    serve(self);
  }

  static void compute(Holder& self) {
    self.lease().leave();
    spin_hint();
    self.lease().enter();
  }
};
WEFT_MODEL_TEST(Roster, SuspensionsAndStaleTurnsLeaveOneOwner, Suspensions,
                {.executions = 3'000, .random_executions = 4'000});

// A spare's time runs out as the P is offered to it, by sysmon or by a holder that steps down.
struct Retirement : Stage {
  bool retired = false;

  void thread(int index) {
    if (index == 2) {
      retake(Cause::kBlocked, /*waiter_first=*/false);
      model::wait_until_quiet();
      finish(retired ? 1 : 2);
      return;
    }
    Holder& self = join(index);
    if (index == 0) {
      if (roster().step_down(self, /*wait_for_turn=*/true).queue_turn) queue_turn(self);
      WEFT_MODEL_ASSERT(regain(self));
      self.lease().leave();
      self.lease().enter();
      WEFT_MODEL_ASSERT(regain(self));
      use_processor();
    } else if (roster().await(self, model::now() + 1ms) == nullptr) {
      retired = roster().try_retire(self, /*keep=*/0);
      if (retired) return;
    }
    serve(self);
  }
};
WEFT_MODEL_TEST(Roster, SpareNeverRetiresWithAPermit, Retirement, kWithMembarrier);

}  // namespace
}  // namespace weft::internal
