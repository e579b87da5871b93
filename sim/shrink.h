// Makes a failing run's plan as small as it can, so that what is left of it is the bug.
//
// It is delta debugging (Zeller and Hildebrandt, 2002): leave out a half, a quarter and so on, and
// keep each edit after which the run fails as before, and is not much longer. Its budget is in
// steps and stacks, never in time, so the result depends on the seed alone.

#ifndef WEFT_SIM_SHRINK_H_
#define WEFT_SIM_SHRINK_H_

#include <optional>

#include "absl/functional/function_ref.h"
#include "weft/sim/plan.h"
#include "weft/sim/record.h"
#include "weft/sim/strategy.h"

namespace weft::internal::simulation {

struct Shrunk {
  Plan plan;
  Path path;
};

// Whether both fail in one way. The numbers in their messages may differ.
bool fail_alike(const Record& one, const Record& other);

// `perform` runs the program once more. Nothing if it does not repeat `failed` under the same plan.
std::optional<Shrunk> shrink(const Record& failed, absl::FunctionRef<Record(Strategy&)> perform);

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_SHRINK_H_
