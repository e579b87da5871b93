#include "weft/base/lock.h"
#include "weft/verification/model.h"

namespace weft::internal {
namespace {

template <int Threads, int Rounds>
struct Counting {
  static constexpr int kThreads = Threads;
  Atomic<int> sleepers;
  LockWord lock;
  Shared<int> count;

  void thread(int /*index*/) {
    for (int round = 0; round < Rounds; ++round) {
      lock.lock(sleepers);
      ++count.mut();
      lock.unlock(sleepers);
    }
  }
  void check() const {
    WEFT_MODEL_ASSERT(count.get() == Threads * Rounds);
    WEFT_MODEL_ASSERT(sleepers.load(relaxed) == 0);
  }
};
using TwoThreadsTwice = Counting<2, 2>;
using ThreeThreads = Counting<3, 1>;
WEFT_MODEL_TEST(LockWord, ExcludesAndLosesNoWakeUp, TwoThreadsTwice);
WEFT_MODEL_TEST(LockWord, WakesEachOfTwoSleepers, ThreeThreads);
WEFT_MODEL_TEST(LockWord, WorksWithoutMembarrier, ThreeThreads, {.membarrier = false});

struct LastHolderDestroys {
  static constexpr int kThreads = 2;
  struct Counted {
    LockWord lock;
    Shared<int> holders = kThreads;
  };
  Atomic<int> sleepers;
  Counted* counted = new Counted;

  void thread(int /*index*/) {
    counted->lock.lock(sleepers);
    const bool last = --counted->holders.mut() == 0;
    counted->lock.unlock(sleepers);
    if (last) delete counted;
  }
};
WEFT_MODEL_TEST(LockWord, MayBeDestroyedByTheNextHolder, LastHolderDestroys, {.preemptions = 3});

}  // namespace
}  // namespace weft::internal
