// Small programs in which one goroutine is easily kept waiting. Each makes its own runtime, and
// none has a twin. ../workloads/harness.h has the arguments.

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <mutex>
#include <thread>

#include "weft/bench/workloads/harness.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""us;

// The time of 100 round trips on one P, beside a goroutine that locks its own Mutex for ever.
Result own_mutex(Scale /*scale*/) {
  std::atomic<bool> stop = false;
  const auto play = [&] {
    go([&] {
      for (Mutex mutex; !stop;) const std::lock_guard guard(mutex);
    });
    yield();
    const Chan<int> there;
    const Chan<int> back;
    go([there, back] {
      while (const auto ball = there.recv()) back.send(*ball);
    });
    const Stopwatch watch;
    int trips = 0;
    for (int trip = 0; trip < 100; ++trip) {
      there.send(1);
      trips += back.recv().value_or(0);
    }
    const Result result{watch.ms(), trips};
    there.close();
    stop = true;
    return result;
  };
  return run(play, {.procs = 1});
}

// The time until a waiting goroutine has a plain thread's message, with 500 jobs of 15 ms queued.
Result outside_send(Scale /*scale*/) {
  std::atomic<bool> stop = false;
  const Chan<Stopwatch> sent(1);
  const Chan<double> delay(1);
  Runtime runtime({.procs = 2});
  runtime.go([&] { delay.send(sent.recv().value_or(Stopwatch()).ms()); });
  for (int job = 0; job < 500; ++job) {
    runtime.go([&] {
      for (int step = 0; step < 150 && !stop; ++step) work(100);
    });
  }
  std::this_thread::sleep_for(50ms);
  sent.send({});
  const double ms = delay.recv().value_or(-1);
  stop = true;
  return {ms, 1};
}

// The worst delay of a 1 ms sleeper, while 1,000 goroutines enter a long blocking call together.
Result blocking_burst(Scale scale) {
  const std::int64_t calls = scale.of(1000);
  std::atomic<std::int64_t> entered = 0;
  const auto sleep_through = [&] {
    for (std::int64_t call = 0; call < calls; ++call) {
      go([&] {
        blocking([&] {
          ++entered;
          std::this_thread::sleep_for(500ms);
        });
      });
    }
    double worst = 0;
    while (entered < calls) {
      const Stopwatch watch;
      sleep_for(1ms);
      worst = std::max(worst, watch.ms() - 1);
    }
    return Result{worst, entered};
  };
  return run(sleep_through, {.procs = 2});
}

// On one P, 50 goroutines sleep 0.1 ms and work 0.2 ms for ever. Another works 0.2 ms and yields,
// 50 times. The figure is its time over what it would take with one turn in 51.
Result flood(Scale scale) {
  constexpr int kSleepers = 50;
  const std::int64_t turns = scale.of(50);
  std::atomic<bool> stop = false;
  const auto take_turns = [&] {
    const Stopwatch alone;
    for (std::int64_t turn = 0; turn < turns; ++turn) work(200);
    const double fair_ms = alone.ms() * (kSleepers + 1);
    for (int sleeper = 0; sleeper < kSleepers; ++sleeper) {
      go([&] {
        for (; !stop; work(200)) sleep_for(100us);
      });
    }
    const Stopwatch watch;
    for (std::int64_t turn = 0; turn < turns; ++turn) {
      work(200);
      yield();
    }
    stop = true;
    return Result{watch.ms() / fair_ms, turns};
  };
  return run(take_turns, {.procs = 1});
}

constexpr std::array<Workload, 4> kInputs = {{
    {"own_mutex", "ms", own_mutex},
    {"outside_send", "ms", outside_send},
    {"blocking_burst", "ms", blocking_burst},
    {"flood", "ratio", flood},
}};

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  return weft::bench::run_command_line({argv, static_cast<std::size_t>(argc)}, weft::bench::kInputs,
                                       weft::bench::launch_directly);
}
