// A runtime's counters. They are read without stopping it, so they need not agree exactly.

#ifndef WEFT_RUNTIME_STATS_H_
#define WEFT_RUNTIME_STATS_H_

#include <cstddef>
#include <cstdint>
#include <vector>

#include "weft/base/config.h"

namespace weft {

struct ProcessorStats {
  std::uint64_t runs = 0;         // Goroutines started or resumed.
  std::uint64_t spawns = 0;       // Goroutines created.
  std::uint64_t steals = 0;       // Searches that took work from another P.
  std::uint64_t handoffs = 0;     // Times the P was taken from a blocked thread.
  std::uint64_t preemptions = 0;  // Time slices cut short, by consent or by force.
  std::size_t queue = 0;          // Runnable now.
};

struct Stats {
  // Totals since the runtime began. `spawns` includes those made without a P.
  std::uint64_t spawns = 0;
  std::uint64_t steals = 0;
  std::uint64_t handoffs = 0;
  std::uint64_t preemptions = 0;
  std::uint64_t wakeups = 0;  // Sleeping threads woken to look for work.

  // Now.
  std::size_t goroutines = 0;
  std::size_t global_queue = 0;
  int threads = 0;  // Those that Options::max_threads counts.

  std::vector<ProcessorStats> processors;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_STATS_H_
