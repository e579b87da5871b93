#include "weft/sim/strategy.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace weft::internal::simulation {
namespace {

// First priorities lie below this, and uniform steps about this far apart.
constexpr std::uint32_t kSpread = 1 << 24;
constexpr Rank kDemotionGap = 1 << 8;

constexpr std::uint32_t kFirstSlice = 1024;
constexpr std::uint32_t kShortestSlice = 8;
constexpr std::uint32_t kUnplannedTurn = 100;

// A bug may need each of its goroutines stopped once, or one stopped and all others left alone.
constexpr std::array kChangeShares = {0.2, 0.6, 0.95};

}  // namespace

RandomStrategy::RandomStrategy(std::uint64_t seed, std::uint32_t max_steps)
    : dice_(seed), most_steps_by_priority_(max_steps / 10) {}

void RandomStrategy::begin_run() {
  for (const Contender& each : contenders_) {
    each.site->lengths[each.ordinal] = each.steps;
    each.site->started = 0;
  }
  contenders_.clear();
  const std::size_t kind = runs_++ % (1 + kChangeShares.size());
  steps_by_priority_left_ = kind == 0 ? 0 : most_steps_by_priority_;
  change_share_ = kind == 0 ? 0 : kChangeShares.at(kind - 1);
  lowest_priority_ = kSpread;
}

void RandomStrategy::add(GoroutineId /*parent*/, std::source_location origin) {
  Site& site = sites_[{origin.line(), origin.column()}];
  const std::size_t ordinal = site.started++;
  if (ordinal == site.lengths.size())
    site.lengths.push_back(ordinal != 0 ? site.lengths.back() : 1);
  Contender& added = contenders_.emplace_back(
      Contender{&site, ordinal, dice_.below(kSpread), kFirstSlice, kFirstSlice});
  // A point at the first step would be only another first priority.
  const std::uint32_t later_steps = std::max(site.lengths[ordinal], 2U) - 1;
  for (bool more = dice_.chance(change_share_); more; more = dice_.chance(0.25)) {
    added.change_points.push_back(1 + dice_.below(later_steps));
  }
}

Rank RandomStrategy::rank(GoroutineId goroutine, Rank present) {
  Contender& contender = contenders_[goroutine - kMain];
  const std::uint32_t step = contender.steps++;
  if (steps_by_priority_left_ == 0) {
    // An exponential wait has no memory, so each that waits is as likely as any to be next.
    return present + static_cast<Rank>(-std::log(1 - dice_.fraction()) * kSpread);
  }
  --steps_by_priority_left_;
  if (step == contender.slice_end) {
    contender.slice = std::max(contender.slice / 2, kShortestSlice);
    contender.slice_end += contender.slice;
    contender.priority = lowest_priority_ += kDemotionGap;
  } else if (std::ranges::count(contender.change_points, step) != 0) {
    demote(contender);
  }
  return contender.priority;
}

// Mostly below all others, and sometimes anywhere among those that have dropped.
void RandomStrategy::demote(Contender& contender) {
  lowest_priority_ += kDemotionGap;
  const auto depth = static_cast<double>(lowest_priority_ - kSpread);
  contender.priority =
      lowest_priority_ - (dice_.chance(0.25) ? static_cast<Rank>(dice_.fraction() * depth) : 0);
}

std::uint32_t RandomStrategy::choose(GoroutineId /*goroutine*/, std::uint32_t /*index*/,
                                     Draw draw) {
  return draw(dice_);
}

PlanStrategy::PlanStrategy(const Plan& plan, std::span<const GoroutineId> parents)
    : by_descent_(!parents.empty()), last_turn_(plan.slices.size()) {
  for (std::size_t i = plan.slices.size(); i-- > 0;) {
    scripts_[plan.slices[i].goroutine].slices.emplace_back(i, plan.slices[i].steps);
  }
  for (const auto& [goroutine, index, value] : plan.choices)
    scripts_[goroutine].choices[index] = value;
  for (auto child = static_cast<GoroutineId>(parents.size()); child > kMain; --child) {
    scripts_[parents[child - kMain]].children.push_back(child);
  }
}

Plan PlanStrategy::renumber(Plan plan) const {
  const auto renumber_all = [this](auto& entries) {
    for (auto& entry : entries) entry.goroutine = scripts_.at(entry.goroutine).player;
    std::erase_if(entries, [](const auto& entry) { return entry.goroutine == kNobody; });
  };
  renumber_all(plan.slices);
  renumber_all(plan.choices);
  return plan;
}

void PlanStrategy::add(GoroutineId parent, std::source_location /*origin*/) {
  const auto own = static_cast<GoroutineId>(players_.size() + kMain);
  GoroutineId planned = own;
  if (by_descent_ && parent != kNobody) {
    std::vector<GoroutineId>& children = players_[parent - kMain].script->children;
    planned = children.empty() ? kNobody : children.back();
    if (!children.empty()) children.pop_back();
  }
  const auto found = planned != kNobody ? scripts_.find(planned) : scripts_.end();
  Script& script = found != scripts_.end() ? found->second : no_script_;
  script.player = own;
  players_.push_back({&script});
}

Rank PlanStrategy::rank(GoroutineId goroutine, Rank /*present*/) {
  Player& player = players_[goroutine - kMain];
  if (auto& slices = player.script->slices; !slices.empty()) {
    const Rank planned = slices.back().first;
    if (--slices.back().second == 0) slices.pop_back();
    return planned;
  }
  if (player.turn_left == 0) player = {player.script, ++last_turn_, kUnplannedTurn};
  --player.turn_left;
  return player.turn;
}

std::uint32_t PlanStrategy::choose(GoroutineId goroutine, std::uint32_t index, Draw /*draw*/) {
  const auto& choices = players_[goroutine - kMain].script->choices;
  const auto found = choices.find(index);
  return found != choices.end() ? found->second : 0;
}

}  // namespace weft::internal::simulation
