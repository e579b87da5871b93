// What tools/gdb reads to find the goroutines of a stopped process or a core file. The symbol
// `weft_debugger_map` spells out every offset that it needs, so weft needs no debug information.

#ifndef WEFT_RUNTIME_DEBUGGER_MAP_H_
#define WEFT_RUNTIME_DEBUGGER_MAP_H_

#include "weft/base/intrusive_list.h"

namespace weft::internal {

class GoroutinePool;

// Shows a runtime's goroutines to debuggers while it lives.
class DebuggerEntry : public ListNode<DebuggerEntry> {
 public:
  DebuggerEntry(const GoroutinePool& pool, int runtime_number);
  ~DebuggerEntry();
  DebuggerEntry(const DebuggerEntry&) = delete;
  DebuggerEntry& operator=(const DebuggerEntry&) = delete;

 private:
  friend struct DebuggerMap;

  const GoroutinePool* pool_;
  int runtime_number_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_DEBUGGER_MAP_H_
