#include "weft/verification/engine/explore.h"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <limits>

#include "weft/base/fatal.h"

namespace weft::internal {
namespace {

constexpr std::string_view kNotDeterministic =
    "the model is not deterministic: the same choices led to different steps (does it keep state "
    "in a static, or read a real clock?)";

int widen(int executions) {
  constexpr int kFactor = 20;
  return std::min(executions, std::numeric_limits<int>::max() / kFactor) * kFactor;
}

int narrow(int executions) { return executions > 0 ? executions / 10 + 1 : 0; }

// Returns whether every execution passed.
bool run(const Job& job, Search& search, model::Result& result) {
  result.failure = run_search(job, search);
  (search.is_random() ? result.random_executions : result.systematic_executions) +=
      search.executions();
  if (search.diverged()) {
    result.failure = kNotDeterministic;
  } else if (!result.passed()) {
    result.replay = search.name();
  }
  return result.passed();
}

}  // namespace

model::Bounds bounds_for_tier(model::Bounds bounds) {
  const char* setting = std::getenv("WEFT_MODEL_TIER");
  const std::string_view tier = setting == nullptr ? "" : setting;
  if (tier.empty() || tier == "quick") return bounds;
  if (tier == "glance") {  // The mutation run's first try.
    bounds.executions = narrow(bounds.executions);
    bounds.random_executions = narrow(bounds.random_executions);
    return bounds;
  }
  if (tier != "full") fatal("WEFT_MODEL_TIER is \"", tier, "\": it must be quick or full");
  bounds.preemptions += 1;
  bounds.executions = widen(bounds.executions);
  bounds.random_executions = widen(bounds.random_executions);
  return bounds;
}

model::Result find_failure(const Job& job) {
  const model::Bounds& bounds = job.bounds;
  model::Result result;
  if (bounds.preemptions < 0 || bounds.steps <= 0 ||
      (bounds.executions <= 0 && bounds.random_executions <= 0)) {
    result.failure = "the bounds allow no execution";
    return result;
  }
  for (int bound = 0; bound <= bounds.preemptions && !result.exhaustive; ++bound) {
    const std::int64_t left = bounds.executions - result.systematic_executions;
    if (left <= 0) break;
    Search search = Search::systematic(bound, left);
    if (!run(job, search, result)) return result;
    if (!search.finished()) break;
    result.complete_to = bound;
    result.exhaustive = !search.bound_was_reached();
  }
  if (bounds.random_executions > 0) {
    Search search = Search::random(bounds.random_executions);
    run(job, search, result);
  }
  return result;
}

model::Result replay(const Job& job, std::string_view name) {
  model::Result result;
  std::optional<Search> search = Search::replay(name);
  if (search) result.failure = run_search(job, *search, &result.trace);
  if (!search || search->diverged()) {
    result.failure = '"' + std::string(name) + "\" names no execution of this model";
    result.trace.clear();
  } else {
    result.replay = name;
  }
  return result;
}

model::Result explore(const Job& job) {
  model::Result result = find_failure(job);
  if (result.replay.empty()) return result;
  const model::Result again = replay(job, result.replay);
  result.trace = again.trace;
  if (again.failure != result.failure) result.failure.append("\n").append(kNotDeterministic);
  return result;
}

model::Result explore(const ModelType& type, const model::Bounds& bounds) {
  return explore(Job{type, bounds});
}

}  // namespace weft::internal
