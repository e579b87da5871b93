// Makes each model a GoogleTest test.

#include <gtest/gtest.h>

#include <cstdlib>
#include <iostream>

#include "weft/verification/engine/explore.h"

namespace weft::internal {
namespace {

class ModelTest : public testing::Test {
 public:
  ModelTest(Job job, Site site) : job_(job), site_(site) {}

  void TestBody() override {
    job_.bounds = bounds_for_tier(job_.bounds);
    const char* name = std::getenv("WEFT_MODEL_REPLAY");
    const model::Result result = name != nullptr ? replay(job_, name) : explore(job_);
    if (!result.passed()) {
      ADD_FAILURE_AT(site_.file, site_.line)
          << result.trace << result.failure << "\nWEFT_MODEL_REPLAY=" << result.replay;
      return;
    }
    std::cout << result.trace << "  " << result.systematic_executions
              << " systematic executions, complete to " << result.complete_to << " preemptions; "
              << result.random_executions << " random\n";
  }

 private:
  Job job_;
  Site site_;
};

}  // namespace

bool register_model(const char* suite, const char* name, Site site, const ModelType& type,
                    const model::Bounds& bounds) noexcept {
  testing::RegisterTest(suite, name, nullptr, nullptr, site.file, site.line,
                        [=]() -> testing::Test* { return new ModelTest({type, bounds}, site); });
  return true;
}

}  // namespace weft::internal
