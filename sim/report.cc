#include "weft/sim/report.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <span>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "weft/sim/call_sites.h"

namespace weft::internal::simulation {
namespace {

constexpr std::size_t kLongestName = 60;
constexpr std::size_t kMostHoldersListed = 8;

// How many lines are shown at each end: of one goroutine's events in a row, and of them all.
constexpr std::size_t kShownOfATurn = 8;
constexpr std::size_t kShownOfARun = 100;

std::string name_of(const Record& record, GoroutineId goroutine) {
  if (goroutine == kNobody) return "network";
  const std::string& name = record.identity(goroutine).name;
  if (name.empty()) return absl::StrCat("goroutine ", goroutine);
  return absl::StrCat("goroutine ", goroutine, " \"",
                      absl::Utf8SafeCEscape(name.substr(0, kLongestName)), "\"");
}

std::string at(const Calls& calls) {
  const CallSite site = users_call_site(calls);
  return site.text.empty() ? "" : (site.has_line ? " at " : " in ") + site.text;
}

class SurvivorList {
 public:
  explicit SurvivorList(const Record& record) : record_(record) {}

  std::string describe(const Survivor& survivor) {
    std::string text = "\n  " + introduce(record_, survivor.goroutine);
    if (survivor.waits_on == nullptr) return text + " can run" + at(survivor.calls);
    absl::StrAppend(&text, " waits on ", survivor.waits_on, number_of(survivor.object),
                    at(survivor.calls));
    const std::size_t listed = std::min(survivor.holders.size(), kMostHoldersListed);
    for (const Holder& holder : std::span(survivor.holders).last(listed)) {
      absl::StrAppend(&text, "\n    held by ", name_of(record_, holder.goroutine));
      if (const std::string site = at(holder.since); !site.empty())
        text += ", which took it" + site;
    }
    if (survivor.task != kNobody) text += "\n    whose task is " + name_of(record_, survivor.task);
    return text;
  }

 private:
  std::string number_of(const void* object) {
    if (object == nullptr) return "";
    return absl::StrCat(" #", numbers_.try_emplace(object, numbers_.size() + 1).first->second);
  }

  const Record& record_;
  std::map<const void*, std::size_t> numbers_;
};

// An event, or a gap that stands for some.
struct Line {
  const Event* event = nullptr;
  std::size_t events = 1;
};

void cut_middle(std::vector<Line>& lines, std::size_t first, std::size_t kept_at_each_end) {
  if (lines.size() - first <= 2 * kept_at_each_end + 1) return;
  const auto gap = lines.begin() + static_cast<std::ptrdiff_t>(first + kept_at_each_end);
  const auto end = lines.end() - static_cast<std::ptrdiff_t>(kept_at_each_end);
  gap->event = nullptr;
  for (auto line = gap + 1; line != end; ++line) gap->events += line->events;
  lines.erase(gap + 1, end);
}

std::vector<Line> choose_lines(const EventLog& log) {
  const std::vector<Event>& events = log.events();
  std::vector<Line> lines;
  std::size_t turn = 0;
  for (std::size_t i = 0; i < events.size(); ++i) {
    if (i != 0 && events[i].goroutine != events[i - 1].goroutine) {
      cut_middle(lines, turn, kShownOfATurn);
      turn = lines.size();
    }
    if (i == EventLog::kKeptAtEachEnd && log.omitted() != 0)
      lines.push_back({nullptr, log.omitted()});
    lines.push_back({&events[i]});
  }
  cut_middle(lines, turn, kShownOfATurn);
  cut_middle(lines, 0, kShownOfARun);
  return lines;
}

using Row = std::array<std::string, 4>;

std::string tabulate(const std::vector<Row>& rows) {
  constexpr std::size_t kWidestColumn = 32;
  std::array<std::size_t, 4> widths{};
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      if (row[i].size() <= kWidestColumn) widths[i] = std::max(widths[i], row[i].size());
    }
  }
  std::string text;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      text.append("  ").append(row[i]).append(widths[i] - std::min(widths[i], row[i].size()), ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1).append("\n");
  }
  return text;
}

}  // namespace

std::string introduce(const Record& record, GoroutineId goroutine) {
  return absl::StrCat(name_of(record, goroutine), " (started at ",
                      to_string(record.identity(goroutine).origin), ")");
}

std::string describe(Duration time) {
  return time == Duration::zero() ? "0s" : absl::FormatDuration(absl::FromChrono(time));
}

std::string describe_failure(const Record& record) {
  if (!record.failure) return "";
  const Failure& failure = *record.failure;
  std::string text = failure.text;
  if (const std::string site = at(failure.calls); !site.empty()) text += "\n " + site;
  SurvivorList list(record);
  for (const Survivor& survivor : failure.survivors) text += list.describe(survivor);
  if (failure.other_survivors != 0)
    absl::StrAppend(&text, "\n  and ", failure.other_survivors, " more");
  return text;
}

std::string describe_steps(const Record& record) {
  std::vector<Row> rows;
  bool lacks_lines = false;
  for (const auto& [event, events] : choose_lines(record.log)) {
    if (event == nullptr) {
      rows.push_back({"", "...", absl::StrCat(events, " more")});
      continue;
    }
    const CallSite site = users_call_site(event->calls);
    lacks_lines |= !site.text.empty() && !site.has_line;
    Row& row =
        rows.emplace_back(Row{describe(event->time - kStartTime), name_of(record, event->goroutine),
                              absl::StrCat(event->what, event->detail), site.text});
    if (event->started != kNobody) {
      row[2] += name_of(record, event->started);
      row[3] = to_string(record.identity(event->started).origin);
    }
  }
  return tabulate(rows) +
         (lacks_lines ? "  For source lines, compile with -g1, and have addr2line on PATH.\n" : "");
}

}  // namespace weft::internal::simulation
