#include "weft/runtime/prometheus.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "weft/runtime/debug/utf8.h"

namespace weft {
namespace {

void check_label_name(const std::string& name) {
  const auto allowed = [](unsigned char c) { return absl::ascii_isalnum(c) || c == '_'; };
  if (name.empty() || !std::ranges::all_of(name, allowed) || absl::ascii_isdigit(name.front()) ||
      name.starts_with("__") || name == "le" || name == "processor") {
    throw std::invalid_argument(
        absl::StrCat("weft::to_prometheus: \"", absl::CEscape(name), "\" cannot name a label"));
  }
}

std::string label(const std::string& name, std::string_view value) {
  const std::string text = internal::to_utf8(value);
  return absl::StrCat(name, "=\"",
                      absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}, {"\n", "\\n"}}),
                      "\"");
}

std::string in_seconds(std::chrono::microseconds time) {
  constexpr std::int64_t kMillion = 1'000'000;
  return absl::StrCat(time.count() / kMillion, ".",
                      absl::Dec(time.count() % kMillion, absl::kZeroPad6));
}

class Exposition {
 public:
  explicit Exposition(const std::map<std::string, std::string>& labels) {
    for (const auto& [name, value] : labels) {
      check_label_name(name);
      labels_.push_back(label(name, value));
    }
  }

  void add(const std::string& name, const char* help, std::uint64_t value) {
    begin(name, help);
    add_sample(name, value);
  }

  template <typename Field>
  void add_each(const std::string& name, const char* help,
                const std::vector<ProcessorStats>& processors, Field ProcessorStats::* field) {
    begin(name, help);
    for (std::size_t i = 0; i < processors.size(); ++i) {
      add_sample(name, processors[i].*field, label("processor", std::to_string(i)));
    }
  }

  void add_histogram(const std::string& name, const char* help, const DelayHistogram& delays) {
    begin(name, help, "histogram");
    std::uint64_t count = 0;
    for (std::size_t bucket = 0; bucket < DelayHistogram::kBuckets; ++bucket) {
      count += delays.counts[bucket];
      const bool is_last = bucket + 1 == DelayHistogram::kBuckets;
      add_sample(name + "_bucket", count,
                 label("le", is_last ? "+Inf" : in_seconds(DelayHistogram::limit(bucket))));
    }
    add_sample(name + "_sum", in_seconds(delays.total));
    add_sample(name + "_count", count);
  }

  std::string finish() { return std::move(text_); }

 private:
  void begin(const std::string& name, const char* help) {
    begin(name, help, name.ends_with("_total") ? "counter" : "gauge");
  }

  void begin(const std::string& name, const char* help, const char* type) {
    absl::StrAppend(&text_, "# HELP ", name, " ", help, "\n# TYPE ", name, " ", type, "\n");
  }

  void add_sample(const std::string& name, const absl::AlphaNum& value, std::string own = "") {
    std::vector<std::string> labels = labels_;
    if (!own.empty()) labels.push_back(std::move(own));
    text_ += name;
    if (!labels.empty()) absl::StrAppend(&text_, "{", absl::StrJoin(labels, ","), "}");
    absl::StrAppend(&text_, " ", value, "\n");
  }

  std::vector<std::string> labels_;
  std::string text_;
};

}  // namespace

std::string to_prometheus(const Stats& stats, const std::map<std::string, std::string>& labels) {
  Exposition out(labels);
  out.add("weft_goroutines", "Goroutines that have not ended.", stats.goroutines);
  out.add("weft_threads", "Threads that run goroutines, or wait to.",
          static_cast<std::uint64_t>(stats.threads));
  out.add("weft_processors", "Goroutines that can run at once.", stats.processors.size());
  out.add("weft_global_queue_length", "Runnable goroutines in the shared queues.",
          stats.global_queue);
  out.add("weft_spawns_total", "Goroutines created.", stats.spawns);
  out.add("weft_steals_total", "Searches that took work from another processor.", stats.steals);
  out.add("weft_handoffs_total", "Times a processor left a blocked thread.", stats.handoffs);
  out.add("weft_preemptions_total", "Time slices ended or interrupted.", stats.preemptions);
  out.add("weft_loans_total", "Preemptions that only lent a processor to quick work.", stats.loans);
  out.add("weft_wakeups_total", "Sleeping threads woken to look for work.", stats.wakeups);
  out.add_each("weft_processor_runs_total", "Goroutines started or resumed.", stats.processors,
               &ProcessorStats::runs);
  out.add_each("weft_processor_queue_length", "Runnable goroutines in a processor's own queues.",
               stats.processors, &ProcessorStats::queue);
  out.add_histogram("weft_scheduling_delay_seconds", "Time from runnable to running.",
                    stats.delays);
  return out.finish();
}

}  // namespace weft
