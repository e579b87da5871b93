// To see a failure, change an order in pipe.h to weft::relaxed and run
//
//   ./run test //examples/model_check:pipe_model

#include <optional>

#include "pipe.h"
#include "weft/verification/model.h"

namespace example {
namespace {

// One item more than fits, so that a slot is reused.
template <int Capacity>
struct Stream {
  static constexpr int kThreads = 2;
  Pipe<int, Capacity> pipe;

  void thread(int index) {
    for (int item = 0; item <= Capacity; ++item) index == 0 ? produce(item) : consume(item);
  }

  void produce(int item) {
    while (!pipe.try_push(item)) weft::spin_hint();
  }

  void consume(int expected) {
    std::optional<int> item;
    while (!(item = pipe.try_pop())) weft::spin_hint();
    WEFT_MODEL_ASSERT(*item == expected);
  }

  void check() { WEFT_MODEL_ASSERT(!pipe.try_pop()); }
};

WEFT_MODEL_TEST(Pipe, OneSlotPassesEachItemOnce, Stream<1>);
WEFT_MODEL_TEST(Pipe, KeepsOrderAcrossTheWrap, Stream<2>, {.random_executions = 10'000});

}  // namespace
}  // namespace example
