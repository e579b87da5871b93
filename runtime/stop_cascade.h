// Passes a parent's stop request on to a TaskGroup or a Timeout.
//
// That happens inside the parent's request, and they may nest far deeper than a stack allows. So
// past a few levels the requests are put off, and the outermost makes them before it returns.

#ifndef WEFT_RUNTIME_STOP_CASCADE_H_
#define WEFT_RUNTIME_STOP_CASCADE_H_

#include <stop_token>

namespace weft::internal {

void pass_stop_on(std::stop_source stop);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_STOP_CASCADE_H_
