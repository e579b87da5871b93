// What every workload program shares: its command line, its clock and its one line of output.
//
//   PROGRAM NAME [DIVISOR]      runs workload NAME, on 1/DIVISOR of its full size
//   NAME FIGURE UNIT checksum=N is what it prints; a lower figure is better

#ifndef WEFT_BENCH_WORKLOADS_HARNESS_H_
#define WEFT_BENCH_WORKLOADS_HARNESS_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <span>
#include <string_view>

namespace weft::bench {

struct Scale {
  std::int64_t divisor = 1;

  std::int64_t of(std::int64_t full) const { return std::max<std::int64_t>(full / divisor, 1); }
};

struct Result {
  double figure;
  std::int64_t checksum;  // Depends on the work done, and never on the order it was done in.
};

struct Workload {
  std::string_view name;
  std::string_view unit;
  Result (*body)(Scale);
};

class Stopwatch {
 public:
  double ms() const { return ns_each(1'000'000); }

  double ns_each(std::int64_t count) const {
    const std::chrono::duration<double, std::nano> elapsed = Clock::now() - start_;
    return elapsed.count() / static_cast<double>(count);
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// A chain of dependent integer steps, which takes about this long at 2 GHz and calls nothing.
void work(std::int64_t microseconds);

// Resident memory and page tables of this process. Throws if /proc does not tell.
std::int64_t memory_in_use();

// For schedulers other than weft: WEFT_MAXPROCS, or else the number of CPUs. Throws if it is bad.
int procs_from_environment();

// Starts a scheduler, runs the workload as its first task, and stops it.
using Launcher = Result (*)(const Workload&, Scale);

// For a workload that makes its own runtime.
inline Result launch_directly(const Workload& workload, Scale scale) {
  return workload.body(scale);
}

// The whole of main(). Returns 2 for a bad command line, and 1 if the workload throws.
int run_command_line(std::span<char* const> arguments, std::span<const Workload> workloads,
                     Launcher launch);

}  // namespace weft::bench

#endif  // WEFT_BENCH_WORKLOADS_HARNESS_H_
