#include "weft/bench/prompt/loads.h"

#include <array>
#include <chrono>
#include <thread>
#include <utility>

#include "weft/bench/workloads/harness.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

// Starts `count` goroutines that each take a step `times` times, or until the stop.
template <typename Step>
void repeat(LoadState& state, int count, std::int64_t times, Step step) {
  for (int i = 0; i < count; ++i) {
    go([&state, times, step] {
      for (std::int64_t done = 0; done < times && !state.stop; ++done) {
        step();
        ++state.steps;
      }
    });
  }
}

constexpr std::int64_t kForEver = INT64_MAX;

void sleep_thread() { std::this_thread::sleep_for(std::chrono::milliseconds(4)); }

void yielders(LoadState& state) {
  repeat(state, 300, kForEver, [] {
    work(100);
    yield();
  });
}

void jobs(LoadState& state) {
  repeat(state, 150, 300, [] { work(100); });
}

void tasks(LoadState& state) {
  repeat(state, 100'000, 1, [] { work(30); });
}

void loops(LoadState& state) {
  repeat(state, 30, kForEver, [] { work(100); });
}

void declared(LoadState& state) {
  repeat(state, 300, kForEver, [] { blocking(sleep_thread); });
}

void undeclared(LoadState& state) { repeat(state, 300, kForEver, sleep_thread); }

void pipeline(LoadState& state) {
  constexpr int kBuffer = 16;
  Chan<int> items(kBuffer);
  go([&state, out = items] {
    while (!state.stop) out.send(0);
    out.close();
  });
  for (int stage = 0; stage < 40; ++stage) {
    const Chan<int> out(kBuffer);
    go([&state, in = std::exchange(items, out), out] {
      while (in.recv()) {
        if (!state.stop) work(40);
        ++state.steps;
        out.send(0);
      }
      out.close();
    });
  }
  go([items] {
    while (items.recv()) {
    }
  });
}

constexpr std::array<Load, 7> kLoads = {{
    {"yielders", yielders},
    {"jobs", jobs},
    {"tasks", tasks},
    {"loops", loops},
    {"declared", declared},
    {"undeclared", undeclared},
    {"pipeline", pipeline},
}};

}  // namespace

std::span<const Load> loads() { return kLoads; }

}  // namespace weft::bench
