// What preemption costs work that never calls into weft.
//
// The same eight jobs run on one P twice: in one goroutine, where nothing waits and so nothing is
// preempted, and in eight, which take turns. The process is held to one CPU, so that sysmon and the
// hand-offs come out of the jobs' time. It prints the ratio of the two times.

#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <vector>

#include "weft/weft.h"

namespace {

constexpr int kJobs = 8;
constexpr int kPairs = 9;

void job() {
  std::uint64_t state = 1;
  for (int i = 0; i < 100'000'000; ++i) {
    state = state * 6364136223846793005 + 1;
    asm volatile("" : "+r"(state));
  }
}

struct Timing {
  double seconds;
  std::uint64_t preemptions;
};

Timing run_jobs_in(int goroutines) {
  const auto start = std::chrono::steady_clock::now();
  const auto main = [goroutines] {
    weft::WaitGroup group;
    group.add(goroutines);
    for (int i = 0; i < goroutines; ++i) {
      weft::go([&] {
        for (int done = 0; done < kJobs / goroutines; ++done) job();
        group.done();
      });
    }
    group.wait();
    return weft::stats().preemptions;
  };
  const std::uint64_t preemptions = weft::run(main, {.procs = 1});
  return {std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
          preemptions};
}

}  // namespace

int main() {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  sched_setaffinity(0, sizeof one, &one);

  std::vector<double> ratios;
  std::uint64_t preemptions = 0;
  for (int pair = 0; pair < kPairs; ++pair) {
    const Timing alone = run_jobs_in(1);
    const Timing in_turns = run_jobs_in(kJobs);
    ratios.push_back(in_turns.seconds / alone.seconds);
    preemptions += in_turns.preemptions;
  }
  std::ranges::sort(ratios);
  std::printf("time in turns / time alone: median %.3f (%.3f to %.3f), %lu preemptions a run\n",
              ratios[kPairs / 2], ratios.front(), ratios.back(), preemptions / kPairs);
}
