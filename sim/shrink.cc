#include "weft/sim/shrink.h"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"

namespace weft::internal::simulation {
namespace {

// Each run that fails keeps its stacks for good.
constexpr std::int64_t kMostStacks = 4000;
constexpr std::int64_t kMostSteps = 3'000'000;
constexpr std::int64_t kMostRuns = 3000;

// Those with no digit, since counts and addresses differ from run to run.
std::vector<std::string> plain_words(const std::string& text) {
  return absl::StrSplit(text, absl::ByAnyChar(" \n"), [](absl::string_view word) {
    return std::ranges::none_of(word, absl::ascii_isdigit);
  });
}

// Each edit takes the range [begin, end) of something.

Plan without_choices(Plan plan, std::size_t begin, std::size_t end) {
  plan.choices.erase(plan.choices.begin() + begin, plan.choices.begin() + end);
  return plan;
}

// Their steps go to their goroutines' next slices, so that later ones end where they did.
Plan with_slices_put_off(Plan plan, std::size_t begin, std::size_t end) {
  std::map<GoroutineId, std::uint32_t> owed;
  for (std::size_t i = begin; i < end; ++i) owed[plan.slices[i].goroutine] += plan.slices[i].steps;
  for (std::size_t i = end; i < plan.slices.size(); ++i) {
    plan.slices[i].steps += std::exchange(owed[plan.slices[i].goroutine], 0);
  }
  plan.slices.erase(plan.slices.begin() + begin, plan.slices.begin() + end);
  return plan;
}

// The other way: to their last.
Plan with_slices_brought_forward(Plan plan, std::size_t begin, std::size_t end) {
  std::ranges::reverse(plan.slices);
  const std::size_t size = plan.slices.size();
  plan = with_slices_put_off(std::move(plan), size - end, size - begin);
  std::ranges::reverse(plan.slices);
  return plan;
}

std::vector<GoroutineId> goroutines_in(const Plan& plan) {
  std::set<GoroutineId> found;
  for (const Plan::Slice& slice : plan.slices) found.insert(slice.goroutine);
  return {found.begin(), found.end()};
}

Plan without_goroutines(Plan plan, std::size_t begin, std::size_t end) {
  const std::vector<GoroutineId> all = goroutines_in(plan);
  std::erase_if(plan.slices, [&](const Plan::Slice& slice) {
    return slice.goroutine >= all[begin] && slice.goroutine <= all[end - 1];
  });
  return plan;
}

void join_neighbours(std::vector<Plan::Slice>& slices) {
  std::vector<Plan::Slice> joined;
  for (const Plan::Slice& slice : slices) {
    if (joined.empty() || joined.back().goroutine != slice.goroutine) {
      joined.push_back(slice);
    } else {
      joined.back().steps += slice.steps;
    }
  }
  slices = std::move(joined);
}

class Shrinker {
 public:
  Shrinker(const Record& failed, absl::FunctionRef<Record(Strategy&)> perform)
      : failed_(failed), perform_(perform), fewest_steps_(failed.path.steps) {
    for (const Identity& each : failed.goroutines) parents_.push_back(each.parent);
  }

  std::optional<Shrunk> run() {
    if (!adopt_if_failing(failed_.plan) || best_.path != failed_.path) return std::nullopt;
    const auto choices = [](const Plan& plan) { return plan.choices.size(); };
    const auto slices = [](const Plan& plan) { return plan.slices.size(); };
    const auto goroutines = [](const Plan& plan) { return goroutines_in(plan).size(); };
    for (bool smaller = true; smaller;) {
      smaller = reduce(goroutines, without_goroutines);
      smaller |= reduce(choices, without_choices);
      smaller |= reduce(slices, with_slices_put_off);
      smaller |= reduce(slices, with_slices_brought_forward);
    }
    return best_;
  }

 private:
  using Edit = Plan (*)(Plan, std::size_t begin, std::size_t end);

  // From the back, since an edit moves what follows it.
  bool reduce(std::size_t (*count)(const Plan&), Edit edit) {
    bool smaller = false;
    for (std::size_t chunk = count(plan_); chunk != 0; chunk /= 2) {
      for (std::size_t end = count(plan_); end != 0 && has_budget();) {
        const std::size_t begin = end - std::min(chunk, end);
        smaller |= adopt_if_failing(edit(plan_, begin, end));
        end = std::min(begin, count(plan_));
      }
    }
    return smaller;
  }

  bool has_budget() const { return stacks_left_ > 0 && steps_left_ > 0 && runs_left_ > 0; }

  bool adopt_if_failing(Plan plan) {
    join_neighbours(plan.slices);
    PlanStrategy strategy(plan, parents_);
    const Record record = perform_(strategy);
    stacks_left_ -= static_cast<std::int64_t>(record.abandoned_stacks);
    // However long a run is, a few may follow it.
    steps_left_ -= std::min<std::int64_t>(record.path.steps, kMostSteps / 3);
    --runs_left_;
    if (record.failure && record.failure->cause == Cause::kUncontrolled) runs_left_ = 0;

    // A longer run is one in which bystanders have come in before the failure.
    const std::uint32_t most_steps = fewest_steps_ + fewest_steps_ / 8 + 8;
    if (!fail_alike(record, failed_) || record.path.steps > most_steps) return false;
    fewest_steps_ = std::min(fewest_steps_, record.path.steps);
    best_ = {strategy.renumber(plan), record.path};
    plan_ = std::move(plan);
    return true;
  }

  const Record& failed_;
  const absl::FunctionRef<Record(Strategy&)> perform_;
  std::vector<GoroutineId> parents_;
  Plan plan_;  // In the numbers of the first run.
  Shrunk best_;
  std::uint32_t fewest_steps_;
  std::int64_t stacks_left_ = kMostStacks;
  std::int64_t steps_left_ = kMostSteps;
  std::int64_t runs_left_ = kMostRuns;
};

}  // namespace

bool fail_alike(const Record& one, const Record& other) {
  if (!one.failure || !other.failure || one.failure->cause != other.failure->cause) return false;
  return one.failure->cause != Cause::kFatal ||
         plain_words(one.failure->text) == plain_words(other.failure->text);
}

std::optional<Shrunk> shrink(const Record& failed, absl::FunctionRef<Record(Strategy&)> perform) {
  return Shrinker(failed, perform).run();
}

}  // namespace weft::internal::simulation
