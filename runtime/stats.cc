#include "weft/runtime/stats.h"

#include <algorithm>
#include <numeric>
#include <stdexcept>

namespace weft {

std::uint64_t DelayHistogram::count() const { return std::reduce(counts.begin(), counts.end()); }

std::chrono::microseconds DelayHistogram::quantile(double fraction) const {
  if (!(fraction >= 0 && fraction <= 1)) {
    throw std::invalid_argument("weft: DelayHistogram::quantile needs a fraction from 0 to 1");
  }
  const double rank = std::max(fraction * static_cast<double>(count()), 1.0);
  std::uint64_t reached = 0;
  for (std::size_t bucket = 0; bucket < kBuckets; ++bucket) {
    reached += counts[bucket];
    if (static_cast<double>(reached) >= rank) return limit(bucket);
  }
  return {};
}

}  // namespace weft
