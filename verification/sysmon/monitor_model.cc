#include "weft/sysmon/monitor.h"
#include "weft/verification/model.h"

namespace weft::internal {
namespace {

// Requests arrive while the monitor looks, naps, goes dormant or is dormant. They order nothing.
template <int Wakers, int Each>
struct Requests {
  static constexpr int kThreads = Wakers + 1;
  Monitor<> monitor;
  Atomic<int> requested = 0;
  int served = 0;

  Look look() {
    const int seen = requested.load(relaxed);
    return {std::exchange(served, seen) != seen ? Activity::kActed : Activity::kIdle};
  }

  void thread(int index) {
    if (index == Wakers) return monitor.run([this](Tick /*tick*/) { return look(); });
    for (int i = 0; i < Each; ++i) {
      requested.fetch_add(1, relaxed);
      monitor.wake();
    }
    if (index != 0) return;
    model::wait_until_quiet();
    WEFT_MODEL_ASSERT(served == Wakers * Each);
    monitor.stop();
  }
};
using OneWaker = Requests<1, 2>;
using TwoWakers = Requests<2, 1>;
WEFT_MODEL_TEST(Monitor, OwnSleepLosesNoWakeUp, OneWaker, {.preemptions = 3});
WEFT_MODEL_TEST(Monitor, WakersThatShareAnInterruptAreBothSeen, TwoWakers);

// No sleep times out, so only the stop can end one. Its interrupt may merge with a wake's.
struct StopAndWake {
  static constexpr int kThreads = 3;
  Monitor<> monitor;
  const Activity activity = model::choose(2) == 0 ? Activity::kIdle : Activity::kBusy;

  void thread(int index) {
    if (index == 0) monitor.run([this](Tick /*tick*/) { return Look{activity}; });
    if (index == 1) monitor.wake();
    if (index == 2) monitor.stop();
  }
};
WEFT_MODEL_TEST(Monitor, StopEndsAnySleep, StopAndWake, {.preemptions = 3, .timeouts = false});

}  // namespace
}  // namespace weft::internal
