// tools/check_metrics has promtool read the output too.

#include "weft/runtime/prometheus.h"

#include <gtest/gtest.h>

#include <stdexcept>
#include <string>

namespace weft {
namespace {

bool has_line(const std::string& text, const std::string& line) {
  return text.find("\n" + line + "\n") != std::string::npos;
}

TEST(Prometheus, TheHistogramIsCumulativeAndInSeconds) {
  Stats stats;
  stats.spawns = 7;
  stats.processors.resize(2);
  stats.processors[1].runs = 5;
  stats.delays.counts[0] = 1;
  stats.delays.counts[24] = 2;
  stats.delays.counts[25] = 4;
  stats.delays.total = std::chrono::microseconds(123'000'045);
  const std::string text = to_prometheus(stats);
  for (const char* line : {
           "# TYPE weft_spawns_total counter\nweft_spawns_total 7",
           "# TYPE weft_processors gauge\nweft_processors 2",
           R"(weft_processor_runs_total{processor="1"} 5)",
           R"(weft_scheduling_delay_seconds_bucket{le="0.000001"} 1)",
           R"(weft_scheduling_delay_seconds_bucket{le="16.777216"} 3)",
           R"(weft_scheduling_delay_seconds_bucket{le="+Inf"} 7)",
           "weft_scheduling_delay_seconds_sum 123.000045\nweft_scheduling_delay_seconds_count 7",
       }) {
    EXPECT_TRUE(has_line(text, line)) << line << " is not in:\n" << text;
  }
}

TEST(Prometheus, ALabelsValueStaysTextAndABadNameIsRefused) {
  const std::string text = to_prometheus({}, {{"app", "caf\xc3\xa9 \"\\} 1\nup \xff"}, {"b", ""}});
  EXPECT_TRUE(
      has_line(text, "weft_threads{app=\"caf\xc3\xa9 \\\"\\\\} 1\\nup \xef\xbf\xbd\",b=\"\"} 0"))
      << text;
  for (const char* name : {"", "1st", "a-b", "a\nb", "__name__", "le", "processor"}) {
    EXPECT_THROW(to_prometheus({}, {{name, "x"}}), std::invalid_argument) << name;
  }
}

}  // namespace
}  // namespace weft
