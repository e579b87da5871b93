// Runs the models of a weft_model_test binary, each time in a process of their own, since a
// weakened order may make one crash.

#ifndef WEFT_VERIFICATION_MUTATION_MODEL_PROCESS_H_
#define WEFT_VERIFICATION_MUTATION_MODEL_PROCESS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "weft/verification/mutation/orders.h"

namespace weft::internal {

struct SurveyedModel {
  std::string binary;
  std::string name;  // Suite.Name
  std::int64_t executions = 0;
  std::vector<OrderUse> uses;
};

// Runs every model as written. Throws std::runtime_error if one fails.
std::vector<SurveyedModel> survey(const std::string& binary);

// Whether `model` fails, in the given tier, with each of `uses` weakened to `weaker`.
bool fails_when_weakened(const SurveyedModel& model, const char* tier,
                         const std::vector<OrderUse>& uses, MemoryOrder weaker);

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_MUTATION_MODEL_PROCESS_H_
