// A block's serial number wraps at its first grant, so these models cross the wrap.

#include <cstddef>

#include "weft/queues/block_queue.h"
#include "weft/verification/model.h"
#include "weft/verification/queues/ledger.h"

namespace weft::model {
namespace {

template <std::size_t Blocks, std::size_t BlockSize>
struct Queue {
  void push(int count = 1) {
    for (int i = 0; i < count; ++i) queue.push(ledger.issue(), ledger);
  }
  bool pop() { return ledger.redeem(queue.pop()); }
  bool steal() { return ledger.redeem(queue.steal()); }
  void check() { ledger.settle(queue); }

  Ledger ledger;
  BlockQueue<int, Blocks, BlockSize> queue;
};

struct Takeover : Queue<2, 2> {
  static constexpr int kThreads = 3;
  void thread(int index) {
    if (index != 0) {
      steal();
      return;
    }
    push(3);
    pop();
    pop();
    push(2);
  }
};
WEFT_MODEL_TEST(BlockQueue, ATakeoverAndTwoThievesNeverShareAnItem, Takeover);

struct Laps : Queue<2, 1> {
  static constexpr int kThreads = 2;
  void thread(int index) {
    if (index == 0) {
      push(6);
    } else {
      steal();
      steal();
    }
  }
};
WEFT_MODEL_TEST(BlockQueue, AThiefPausedWhileItsBlockIsSpilledAndReusedTakesNothingTwice, Laps);

struct Sharing : Queue<4, 2> {
  static constexpr int kThreads = 2;
  void thread(int index) {
    if (index == 1) {
      steal();
      steal();
      return;
    }
    for (int i = 0; i < 3; ++i) {
      push();
      queue.share();
    }
    while (pop()) {
    }
    WEFT_MODEL_ASSERT(!queue.can_steal());
  }
};
WEFT_MODEL_TEST(BlockQueue, PartBlocksAreSharedAndTakenBackWithoutLoss, Sharing);

struct Enough : Queue<4, 2> {
  static constexpr int kThreads = 4;
  Enough() { push(5); }
  void thread(int index) { WEFT_MODEL_ASSERT(index == 0 ? pop() : steal()); }
};
WEFT_MODEL_TEST(BlockQueue, EveryTakerGetsAnItemWhileThereAreEnough, Enough);

// The owner goes back to the granted block, whether the thief has left one item there or none.
struct SlotReuse : Queue<2, 2> {
  static constexpr int kThreads = 2;
  SlotReuse() {
    push(granted);
    queue.share();
  }
  void thread(int index) {
    if (index == 1) {
      witness.sign();
      steal();
      return;
    }
    int popped = 0;
    while (pop()) ++popped;
    if (popped < granted) witness.confirm();
  }
  int granted = 1 + choose(2);
  Witness witness;
};
WEFT_MODEL_TEST(BlockQueue, AStealHappensBeforeItsBlockIsReused, SlotReuse);

struct Work : Queue<2, 2> {
  void submit() {
    push();
    queue.share();
  }
  bool visible() const { return queue.can_steal(); }
};
WEFT_MODEL_TEST(BlockQueue, ALastLookMissesNoGrant, LastLook<Work>);

}  // namespace
}  // namespace weft::model
