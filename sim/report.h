// A run's record in words. They hold no address, so one run reads the same in any process.

#ifndef WEFT_SIM_REPORT_H_
#define WEFT_SIM_REPORT_H_

#include <string>

#include "weft/base/seam_types.h"
#include "weft/sim/record.h"

namespace weft::internal::simulation {

// `goroutine 7 "name" (started at file.cc:12)`.
std::string introduce(const Record& record, GoroutineId goroutine);

// As in "1m30.5s".
std::string describe(Duration time);

// Empty if it has passed.
std::string describe_failure(const Record& record);

std::string describe_steps(const Record& record);

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_REPORT_H_
