// Where in the user's own code a goroutine is.

#ifndef WEFT_SIM_CALL_SITES_H_
#define WEFT_SIM_CALL_SITES_H_

#include <cstdint>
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

// What a signal has interrupted, which says whose locks may be taken.
enum class Interrupted : std::uint8_t {
  kOwnCode,
  kLibrary,    // One of the system's, or what that has called.
  kAllocator,  // Wherever it is linked.
};

// For a signal handler. One that ThreadSanitizer has held back runs where the sanitizer has no
// lock, and is told kOwnCode.
Interrupted what_was_interrupted();

std::string to_string(std::source_location location);

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_CALL_SITES_H_
