// The indices start two short of wrapping, so these models cross the wrap.

#include <cstddef>

#include "weft/queues/chase_lev_deque.h"
#include "weft/verification/model.h"
#include "weft/verification/queues/ledger.h"

namespace weft::model {
namespace {

template <std::size_t Capacity>
struct Deque {
  void push(int count = 1) {
    for (int i = 0; i < count; ++i) deque.push(ledger.issue());
  }
  bool pop() { return ledger.redeem(deque.pop()); }
  bool steal() { return ledger.redeem(deque.steal()); }
  void check() { ledger.settle(deque); }

  Ledger ledger;
  ChaseLevDeque<int> deque{Capacity};
};

struct LastItem : Deque<2> {
  static constexpr int kThreads = 2;
  void thread(int index) {
    if (index == 1) {
      steal();
      return;
    }
    WEFT_MODEL_ASSERT(!pop());
    push();
    pop();
    push();
    pop();
  }
};
WEFT_MODEL_TEST(ChaseLevDeque, ThiefAndOwnerNeverShareTheLastItem, LastItem);

// As many takers as items, so each must get one.
template <int Thieves>
struct Meeting : Deque<4> {
  static constexpr int kThreads = 1 + Thieves;
  Meeting() { push(3); }
  void thread(int index) {
    if (index == 0) {
      WEFT_MODEL_ASSERT(pop());
    } else {
      for (int i = 0; i < 2 / Thieves; ++i) WEFT_MODEL_ASSERT(steal());
    }
  }
};
WEFT_MODEL_TEST(ChaseLevDeque, OwnerAndThiefEachGetAnItemWhileThereAreEnough, Meeting<1>);
WEFT_MODEL_TEST(ChaseLevDeque, AThiefThatLosesARaceTriesAgain, Meeting<2>);

template <int Thieves>
struct Shortage : Deque<2> {
  static constexpr int kThreads = 1 + Thieves;
  Shortage() { push(2); }
  void thread(int index) {
    if (index == 0) {
      pop();
    } else {
      for (int i = 0; i < 2 / Thieves; ++i) steal();
    }
  }
};
WEFT_MODEL_TEST(ChaseLevDeque, AThiefNeverOvertakesAPopInProgress, Shortage<1>);
WEFT_MODEL_TEST(ChaseLevDeque, TwoThievesNeverOvertakeAPopInProgress, Shortage<2>,
                {.preemptions = 3});

struct Growth : Deque<1> {
  static constexpr int kThreads = 2;
  void thread(int index) {
    if (index == 0) {
      push(4);
      pop();
    } else {
      steal();
      steal();
    }
  }
};
WEFT_MODEL_TEST(ChaseLevDeque, GrowingDuringAStealLosesNothingAndFreesNothing, Growth);

struct NeverEmpty : Deque<4> {
  static constexpr int kThreads = 3;
  NeverEmpty() { push(); }
  void thread(int index) {
    if (index == 0) push();
    if (index == 1 && deque.size() == 2) steal();
    if (index == 2) WEFT_MODEL_ASSERT(!deque.empty());
  }
};
WEFT_MODEL_TEST(ChaseLevDeque, NeverLooksEmptyWhileItHasAnItem, NeverEmpty);

struct SlotReuse : Deque<2> {
  static constexpr int kThreads = 2;
  SlotReuse() { push(2); }
  void thread(int index) {
    if (index == 1) {
      witness.sign();
      steal();
      return;
    }
    push();
    if (deque.capacity() == 2) witness.confirm();
  }
  Witness witness;
};
WEFT_MODEL_TEST(ChaseLevDeque, AStealHappensBeforeAPushReusesItsSlot, SlotReuse);

struct Work : Deque<1> {
  void submit() { push(); }
  bool visible() const { return !deque.empty(); }
};
WEFT_MODEL_TEST(ChaseLevDeque, ALastLookMissesNoPush, LastLook<Work>);

}  // namespace
}  // namespace weft::model
