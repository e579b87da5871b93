// A runtime's counters. They are read without stopping it, so they need not agree exactly.

#ifndef WEFT_RUNTIME_STATS_H_
#define WEFT_RUNTIME_STATS_H_

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "weft/base/config.h"

namespace weft {

// How long goroutines waited between becoming runnable and running. While they do so more often
// than every 40 microseconds, as few as one in 127 is timed, and counts for the others.
struct DelayHistogram {
  static constexpr std::size_t kBuckets = 26;

  // A bucket holds the delays that are below its limit, and not below that of the one before: 1, 2,
  // 4 microseconds and so on. The last, whose limit is 34 s, also holds the longer ones.
  static constexpr std::chrono::microseconds limit(std::size_t bucket) {
    return std::chrono::microseconds(std::int64_t{1} << bucket);
  }

  std::uint64_t count() const;

  // The limit of the bucket in which `fraction` of the delays is reached, or zero if there are
  // none. Throws std::invalid_argument unless `fraction` is from 0 to 1.
  std::chrono::microseconds quantile(double fraction) const;

  std::array<std::uint64_t, kBuckets> counts{};
  std::chrono::microseconds total{};
};

struct ProcessorStats {
  std::uint64_t runs = 0;         // Goroutines started or resumed.
  std::uint64_t spawns = 0;       // Goroutines created.
  std::uint64_t steals = 0;       // Searches that took work from another P.
  std::uint64_t handoffs = 0;     // Times the P left a blocked thread.
  std::uint64_t preemptions = 0;  // Time slices ended or interrupted, by consent or by force.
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

  // Since the runtime began.
  std::uint64_t loans = 0;  // The preemptions in which a goroutine only lent its P to quick work.
  DelayHistogram delays{};
};

}  // namespace weft

#endif  // WEFT_RUNTIME_STATS_H_
