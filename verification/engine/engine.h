// Runs the executions of one search on Relacy.

#ifndef WEFT_VERIFICATION_ENGINE_ENGINE_H_
#define WEFT_VERIFICATION_ENGINE_ENGINE_H_

#include <string>

#include "weft/verification/engine/search.h"
#include "weft/verification/model.h"
#include "weft/verification/mutation/orders.h"

namespace weft::internal {

// Lets the mutation run see each order stronger than relaxed, and weaken it.
class OrderFilter {
 public:
  // The order to use in place of `written`.
  virtual MemoryOrder filter(Site site, Access access, MemoryOrder written) = 0;

 protected:
  ~OrderFilter() = default;
};

struct Job {
  ModelType type;
  model::Bounds bounds;
  OrderFilter* orders = nullptr;
};

// Returns why the last execution failed, or nothing. Each step is appended to `trace`, if given.
std::string run_search(const Job& job, Search& search, std::string* trace = nullptr);

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_ENGINE_ENGINE_H_
