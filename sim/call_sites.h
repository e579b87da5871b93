// Where in the user's own code a goroutine is.

#ifndef WEFT_SIM_CALL_SITES_H_
#define WEFT_SIM_CALL_SITES_H_

#include <source_location>
#include <string>

#include "weft/sim/record.h"

namespace weft::internal::simulation {

struct CallSite {
  std::string text;  // "file.cc:12"; without debug information "function()"; or nothing.
  bool has_line = false;
};

// The innermost of `calls` that is neither weft's nor a system library's. Any thread.
CallSite users_call_site(const Calls& calls);

std::string to_string(std::source_location location);

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_CALL_SITES_H_
