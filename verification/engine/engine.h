// Runs the executions of one search on Relacy.

#ifndef WEFT_VERIFICATION_ENGINE_ENGINE_H_
#define WEFT_VERIFICATION_ENGINE_ENGINE_H_

#include <string>

#include "weft/verification/engine/orders.h"
#include "weft/verification/engine/search.h"
#include "weft/verification/model.h"

namespace weft::internal {

struct Job {
  ModelType type;
  model::Bounds bounds;
  OrderFilter* orders = nullptr;
};

// Returns why the last execution failed, or nothing. Each step is appended to `trace`, if given.
std::string run_search(const Job& job, Search& search, std::string* trace = nullptr);

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_ENGINE_ENGINE_H_
