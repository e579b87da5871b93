// Sends the memory accesses of a design's traced build to a LineDirectory.

#ifndef WEFT_BENCH_QUEUES_ACCESS_TRACE_H_
#define WEFT_BENCH_QUEUES_ACCESS_TRACE_H_

#include "weft/bench/queues/line_directory.h"

namespace weft::bench {

// While it lives, the calling thread's traced accesses count as those of `thread`. Only one thread
// at a time may run traced code.
class AccessTrace {
 public:
  AccessTrace(LineDirectory& lines, int thread);
  ~AccessTrace();
  AccessTrace(const AccessTrace&) = delete;
  AccessTrace& operator=(const AccessTrace&) = delete;
};

}  // namespace weft::bench

#endif  // WEFT_BENCH_QUEUES_ACCESS_TRACE_H_
