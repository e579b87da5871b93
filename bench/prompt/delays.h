// Times a probe again and again, for as long as a window lasts.

#ifndef WEFT_BENCH_PROMPT_DELAYS_H_
#define WEFT_BENCH_PROMPT_DELAYS_H_

#include <algorithm>
#include <chrono>
#include <vector>

namespace weft::bench {

using Clock = std::chrono::steady_clock;

// The pause between two probes.
inline constexpr std::chrono::milliseconds kPause{1};

struct Window {
  Clock::time_point start;
  Clock::time_point end;
};

// The 95th percentile of `delays`, weighted by time: each counts for as long as its round took, so
// a stall of a second weighs as much as a thousand prompt probes. It is 0 if there are none.
inline Clock::duration p95_by_time(std::vector<Clock::duration> delays) {
  std::ranges::sort(delays);
  Clock::duration total{};
  for (const Clock::duration delay : delays) total += delay + kPause;
  Clock::duration reached{};
  for (const Clock::duration delay : delays) {
    reached += delay + kPause;
    if (reached * 100 >= total * 95) return delay;
  }
  return {};
}

// `round` pauses for kPause, probes, and returns its delay. Those that end before the window are
// warm-up. The result is in ms.
template <typename Round>
double time_rounds(Window window, Round round) {
  std::vector<Clock::duration> delays;
  for (Clock::time_point now; now < window.end;) {
    const Clock::duration delay = round();
    now = Clock::now();
    if (now >= window.start) delays.push_back(delay);
  }
  return std::chrono::duration<double, std::milli>(p95_by_time(std::move(delays))).count();
}

}  // namespace weft::bench

#endif  // WEFT_BENCH_PROMPT_DELAYS_H_
