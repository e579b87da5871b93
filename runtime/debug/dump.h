// Puts the goroutines of every runtime into words. goroutine_groups.h finds out what they do.

#ifndef WEFT_RUNTIME_DEBUG_DUMP_H_
#define WEFT_RUNTIME_DEBUG_DUMP_H_

#include <string>

namespace weft::internal {

// The text of weft::dump_goroutines(). Any thread, but no signal handler.
std::string describe_goroutines();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_DEBUG_DUMP_H_
