#include <array>
#include <cstdint>
#include <span>

#include "weft/base/biased_lock.h"
#include "weft/verification/model.h"

namespace weft::internal {
namespace {

constexpr model::Bounds kWithMembarrier = {.preemptions = 3, .executions = 50'000};
constexpr model::Bounds kWithFences = {.preemptions = 3, .executions = 50'000, .membarrier = false};

struct Guarded {
  BiasedLock biased_lock;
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

struct OwnerAndRevoker : Guarded {
  static constexpr int kThreads = 2;

  void thread(int index) {
    for (int round = 0; round < 2; ++round) {
      if (index == 0) {
        biased_lock.leave();
        biased_lock.enter();
        visit();
      } else {
        if (biased_lock.try_revoke()) visit();
        biased_lock.restore();
      }
    }
  }
};
WEFT_MODEL_TEST(BiasedLock, ExcludesAndLosesNoWakeUp, OwnerAndRevoker, kWithMembarrier);
WEFT_MODEL_TEST(BiasedLock, ExcludesWithoutMembarrier, OwnerAndRevoker, kWithFences);

// The revoker picks the first and the last of three, whose owner goes in and out of each.
struct Batch {
  static constexpr int kThreads = 2;
  struct Item : Guarded {
    int calls = 0;
  };
  std::array<Item, 3> items;

  void revoke() {
    const auto choose = [this](const Item& item) { return &item != &items[1]; };
    const auto visit = [](Item& item, bool held) {
      WEFT_MODEL_ASSERT(++item.calls == 1);
      if (held) item.visit();
    };
    const auto restored = [](Item& item) { WEFT_MODEL_ASSERT(++item.calls == 2); };
    WEFT_MODEL_ASSERT(BiasedLock::revoke_each(std::span<Item>(items), choose, visit, restored));
  }

  void thread(int index) {
    if (index == 1) return revoke();
    for (Item& item : items) item.biased_lock.leave();
    for (Item& item : items) {
      item.biased_lock.enter();
      item.visit();
    }
  }
  void check() const {
    for (const Item& item : items) item.check();
    WEFT_MODEL_ASSERT(items[0].calls == 2 && items[1].calls == 0 && items[2].calls == 2);
  }
};
WEFT_MODEL_TEST(BiasedLock, OneFenceServesABatchAndEachIsRestored, Batch);

}  // namespace
}  // namespace weft::internal
