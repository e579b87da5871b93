// The plan of searches for one model.

#ifndef WEFT_VERIFICATION_ENGINE_EXPLORE_H_
#define WEFT_VERIFICATION_ENGINE_EXPLORE_H_

#include <string_view>

#include "weft/verification/engine/engine.h"

namespace weft::internal {

// `bounds` as the tier in WEFT_MODEL_TIER widens them.
model::Bounds bounds_for_tier(model::Bounds bounds);

// Both searches, up to the first failure. The result has no trace.
model::Result find_failure(const Job& job);

// The one execution called `name`, with its trace.
model::Result replay(const Job& job, std::string_view name);

// Both searches, and the trace of a failure.
model::Result explore(const Job& job);

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_ENGINE_EXPLORE_H_
