// Prints the table of docs/simulation.md: how many runs each bug takes to show, in the simulator
// and in a stress loop, and how many runs a second each of the two makes. It takes about a minute.

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <new>
#include <string>
#include <vector>

#include "weft/examples/simulation/bugs.h"
#include "weft/sim/sim.h"

namespace bugs_example {
namespace {

using Clock = std::chrono::steady_clock;

constexpr int kSeeds = 25;
constexpr int kStressLoops = 3;
constexpr std::chrono::seconds kStressTime(2);
constexpr int kTimedRounds = 5;

template <typename T>
T median(std::vector<T> values) {
  std::sort(values.begin(), values.end());
  return values.at(values.size() / 2);
}

// The median and the most, over the seeds.
std::string runs_in_simulator(const Bug& bug) {
  std::vector<int> counts;
  for (std::uint64_t seed = 1; seed <= kSeeds; ++seed) {
    const auto result =
        weft::sim::explore([&] { bug.run(false); }, {.runs = 100'000, .seed = seed});
    if (result.passed()) return "missed";
    counts.push_back(result.runs);
  }
  return std::to_string(median(counts)) + " | " + std::to_string(std::ranges::max(counts));
}

struct Stress {
  bool operator<(const Stress& other) const {
    return std::pair(!shown, runs) < std::pair(!other.shown, other.runs);
  }

  bool shown;
  long runs;
};

// One runtime runs it again and again, which is a loop at its fastest. That is in a child process,
// since a failure may abort. A goroutine that is left behind counts as one.
Stress stress(const Bug& bug) {
  void* const shared = mmap(nullptr, sizeof(std::atomic<long>), PROT_READ | PROT_WRITE,
                            MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  require(shared != MAP_FAILED, "cannot map a counter");
  auto& runs = *new (shared) std::atomic<long>(0);
  std::cout.flush();
  const pid_t child = fork();
  require(child >= 0, "cannot fork");
  if (child == 0) {
    close(STDERR_FILENO);
    alarm(kStressTime.count() + 2);
    weft::run([&] {
      for (const auto end = Clock::now() + kStressTime; Clock::now() < end;) {
        ++runs;
        bug.run(false);
        while (weft::stats().goroutines > 1) weft::yield();
      }
    });
    _exit(0);
  }
  int status = 0;
  waitpid(child, &status, 0);
  return {status != 0, runs};
}

std::string runs_under_stress(const Bug& bug) {
  std::vector<Stress> loops;
  for (int i = 0; i < kStressLoops; ++i) loops.push_back(stress(bug));
  const Stress middle = median(loops);
  return (middle.shown ? "" : "not in ") + std::to_string(middle.runs);
}

// Of the repaired program: in the simulator, over those with a weft::run for each.
long speed_up(const Bug& bug) {
  const auto main = [&] { bug.run(true); };
  const auto time_each = [](int count, auto perform) {
    const auto start = Clock::now();
    perform(count);
    return std::chrono::duration<double>(Clock::now() - start) / count;
  };
  std::vector<double> ratios;
  for (int round = 0; round < kTimedRounds; ++round) {
    const auto simulated = time_each(1000, [&](int runs) {
      require(weft::sim::explore(main, {.runs = runs}).passed(), "the repair failed");
    });
    const auto real = time_each(100, [&](int runs) {
      while (runs-- > 0) weft::run(main);
    });
    ratios.push_back(real / simulated);
  }
  return static_cast<long>(median(ratios));
}

}  // namespace
}  // namespace bugs_example

int main() {
  using namespace bugs_example;
  std::cout
      << "| bug | simulator, median | at most | stress loop | times as fast as `weft::run` |\n"
      << "| --- | --- | --- | --- | --- |" << std::endl;
  for (const Bug& bug : kBugs) {
    std::cout << "| " << bug.name << " | " << runs_in_simulator(bug) << " | "
              << runs_under_stress(bug) << " | " << speed_up(bug) << " |" << std::endl;
  }
}
