// A run as data: what it takes to make the same decisions again, and the text of a replay.

#ifndef WEFT_SIM_PLAN_H_
#define WEFT_SIM_PLAN_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "weft/sim/sim.h"

namespace weft::internal::simulation {

// A run's goroutines are numbered from 1, in the order in which they are started.
using GoroutineId = std::uint32_t;
inline constexpr GoroutineId kNobody = 0;
inline constexpr GoroutineId kMain = 1;

// What a draw decides. Each kind is counted apart, so that no edit of a plan turns one into
// another.
enum class Decision : std::uint8_t {
  kSelect,
  kSplit,
  kDelay,
  kShortWrite,
  kReset,
  kRefusal,
  kLoss,
  kHoldUp,
  kPartition
};
inline constexpr std::uint32_t kDecisions = static_cast<std::uint32_t>(Decision::kPartition) + 1;

// A list of priorities: the next step goes to the first slice that has steps left, and whose
// goroutine can run. So any edit leaves a plan that can be followed, with the other goroutines in
// their old order. Steps that no slice covers come last.
struct Plan {
  struct Slice {
    GoroutineId goroutine;
    std::uint32_t steps;
  };

  // A goroutine's n-th draw of a kind, whose `index` is n * kDecisions + kind. Any that is not
  // listed is 0, which stands for the first case or for no mishap.
  struct Choice {
    GoroutineId goroutine;
    std::uint32_t index;
    std::uint32_t value;
  };

  std::vector<Slice> slices;
  std::vector<Choice> choices;
};

// Tells one run from another: its length, and a hash of who did what and when.
struct Path {
  bool operator==(const Path&) const = default;

  std::uint32_t steps = 0;
  std::uint32_t hash = 0;
};

struct Limits {
  std::uint32_t steps;
  std::chrono::milliseconds patience;
};

// A run by its place in a search, for when its plan is long.
struct Search {
  std::uint64_t seed;
  std::uint32_t run;  // From 1.
  sim::NetworkOptions network;
};

struct Replay {
  // A version, a dot, and numbers in base 64. It needs no quotes in a shell.
  std::string encode() const;
  static std::optional<Replay> decode(std::string_view text);

  Limits limits;
  Path path;
  std::variant<Plan, Search> route;
};

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_PLAN_H_
