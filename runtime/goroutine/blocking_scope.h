// Declares that the calling goroutine may block its thread. On a plain thread it does nothing.

#ifndef WEFT_RUNTIME_GOROUTINE_BLOCKING_SCOPE_H_
#define WEFT_RUNTIME_GOROUTINE_BLOCKING_SCOPE_H_

#include "weft/sched/policy/call_site.h"

namespace weft::internal {

class BlockingScope {
 public:
  explicit BlockingScope(CallSite& site);
  ~BlockingScope();
  BlockingScope(const BlockingScope&) = delete;
  BlockingScope& operator=(const BlockingScope&) = delete;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_BLOCKING_SCOPE_H_
