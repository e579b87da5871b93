#include <array>
#include <chrono>
#include <optional>

#include "weft/sched/idle_bell.h"
#include "weft/verification/model.h"
#include "weft/verification/sched/stand_in_source.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;

// The source is installed while one thread goes to sleep and another posts.
struct InstallSleepAndPost {
  static constexpr int kThreads = 3;
  PollSeat seat;
  IdleBell bell;
  Waiter reader;
  std::optional<StandInSource> source;
  Shared<int> data;

  InstallSleepAndPost() { bell.attach(seat); }

  void thread(int index) {
    if (index == 0) {
      seat.install(source.emplace(reader));
    } else if (index == 1) {
      WEFT_MODEL_ASSERT(bell.wait_until(kNever));
      WEFT_MODEL_ASSERT(data.get() == 1);
    } else {
      data.set(1);
      bell.post();
    }
  }
  void check() const { WEFT_MODEL_ASSERT(!seat.occupied()); }
};
WEFT_MODEL_TEST(IdleBell, PostReachesTheSleeperWhereverItSleeps, InstallSleepAndPost);

// Two threads vie for the seat while an event, their posts and perhaps a deadline arrive. An
// interrupt meant for one may reach the other.
template <bool Timed>
struct TwoSleepers {
  static constexpr int kThreads = 3;
  PollSeat seat;
  std::array<IdleBell, 2> bells;
  Waiter reader;
  StandInSource source{reader};

  TwoSleepers() {
    seat.install(source);
    for (IdleBell& bell : bells) bell.attach(seat);
  }

  void sleep(IdleBell& bell) {
    TimePoint deadline = Timed ? model::now() + 1ms : kNever;
    for (; !bell.wait_until(deadline); deadline = kNever) {
      WEFT_MODEL_ASSERT(bell.batch().size != 0 || model::now() >= deadline);
    }
    if (bell.take_left_seat()) source.deliver(bell.batch());
    WEFT_MODEL_ASSERT(bell.batch().size == 0);
    WEFT_MODEL_ASSERT(!bell.wait_until(model::now()));  // One post ends one wait.
    source.deliver(bell.batch());
  }

  void thread(int index) {
    if (index < 2) return sleep(bells.at(index));
    bells[0].post();
    source.make_ready();
    bells[1].post();
  }

  void check() {
    EventBatch left;
    source.collect(left, EventSource::kNow);
    source.deliver(left);
    WEFT_MODEL_ASSERT(reader.finish_wait() && !seat.occupied());
  }
};
constexpr model::Bounds kWide = {.executions = 4'000, .random_executions = 1'500};
WEFT_MODEL_TEST(IdleBell, OneSleepsInThePollerAndNoPostOrEventIsLost, TwoSleepers<false>, kWide);
WEFT_MODEL_TEST(IdleBell, DeadlineLosesNoPostOrEvent, TwoSleepers<true>, kWide);

}  // namespace
}  // namespace weft::internal
