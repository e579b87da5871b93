// Who takes a run's next step, and how its draws fall.
//
// Each goroutine that can run has a rank for its next step, and the lowest goes. A strategy knows
// goroutines only by their numbers, and never sees an address, so it decides alike in any process.

#ifndef WEFT_SIM_STRATEGY_H_
#define WEFT_SIM_STRATEGY_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <random>
#include <source_location>
#include <span>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "weft/sim/plan.h"

namespace weft::internal::simulation {

// The standard fixes this engine's output, but not that of its distributions.
class Dice {
 public:
  explicit Dice(std::uint64_t seed) : engine_(seed) {}

  std::uint32_t below(std::uint32_t bound) {
    return static_cast<std::uint32_t>(((engine_() >> 32) * bound) >> 32);
  }
  double fraction() { return static_cast<double>(engine_() >> 11) * 0x1p-53; }  // Below 1.
  bool chance(double probability) { return probability > 0 && fraction() < probability; }

 private:
  std::mt19937_64 engine_;
};

using Rank = std::uint64_t;
using Draw = absl::FunctionRef<std::uint32_t(Dice&)>;

class Strategy {
 public:
  // The goroutine with the next number has been started.
  virtual void add(GoroutineId parent, std::source_location origin) = 0;

  // Once for each step. `present` is the rank of the step that was taken last.
  virtual Rank rank(GoroutineId goroutine, Rank present) = 0;

  // A goroutine's draw number `index`.
  virtual std::uint32_t choose(GoroutineId goroutine, std::uint32_t index, Draw draw) = 0;

 protected:
  ~Strategy() = default;
};

// The search, for all the runs of one seed. One run in four picks each step uniformly.
//
// The others use PCT (Burckhardt, Kothari, Musuvathi and Nagarakatte, ASPLOS 2010): goroutines have
// random priorities, and each drops below the rest at a few random *change points*. There those lie
// among all the steps of a run, so busy bystanders draw nearly all of them. Here each goroutine
// gets its own, among the steps that it took in the last run, and bystanders do not lower the odds.
//
// Priorities would let a goroutine that polls starve the one that it waits for. So one also drops
// after a slice, which halves each time, and a run that grows long goes on uniformly.
class RandomStrategy final : public Strategy {
 public:
  RandomStrategy(std::uint64_t seed, std::uint32_t max_steps);

  void begin_run();

  void add(GoroutineId parent, std::source_location origin) override;
  Rank rank(GoroutineId goroutine, Rank present) override;
  std::uint32_t choose(GoroutineId goroutine, std::uint32_t index, Draw draw) override;

 private:
  // The goroutines that one `go` starts.
  struct Site {
    // The steps that the n-th took, in the last run that had it.
    std::vector<std::uint32_t> lengths;
    std::size_t started = 0;  // In this run.
  };

  struct Contender {
    Site* site;
    std::size_t ordinal;
    Rank priority;
    std::uint32_t slice;
    std::uint32_t slice_end;
    std::uint32_t steps = 0;
    std::vector<std::uint32_t> change_points = {};
  };

  void demote(Contender& contender);

  Dice dice_;
  const std::uint32_t most_steps_by_priority_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, Site> sites_;  // By line and column.
  std::uint64_t runs_ = 0;

  // Of this run.
  std::uint32_t steps_by_priority_left_ = 0;
  double change_share_ = 0;  // Of the goroutines, those that get change points.
  Rank lowest_priority_ = 0;
  std::vector<Contender> contenders_;
};

// Follows a plan, for one run. Steps that it does not cover go round robin, in long turns.
class PlanStrategy final : public Strategy {
 public:
  // Another schedule may number the goroutines otherwise. Given the parent of each in the plan's
  // numbering, it knows them by their descent instead.
  explicit PlanStrategy(const Plan& plan, std::span<const GoroutineId> parents = {});

  // After the run: `plan` in that run's numbers.
  Plan renumber(Plan plan) const;

  void add(GoroutineId parent, std::source_location origin) override;
  Rank rank(GoroutineId goroutine, Rank present) override;
  std::uint32_t choose(GoroutineId goroutine, std::uint32_t index, Draw draw) override;

 private:
  // One goroutine's share of the plan. The lists are used from their backs.
  struct Script {
    std::vector<std::pair<Rank, std::uint32_t>> slices;
    std::map<std::uint32_t, std::uint32_t> choices;
    std::vector<GoroutineId> children;
    GoroutineId player = kNobody;
  };

  struct Player {
    Script* script;
    Rank turn = 0;
    std::uint32_t turn_left = 0;
  };

  const bool by_descent_;
  std::map<GoroutineId, Script> scripts_;
  Script no_script_;
  std::vector<Player> players_;
  Rank last_turn_;
};

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_STRATEGY_H_
