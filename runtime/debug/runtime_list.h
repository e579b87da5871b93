// The process's runtimes, for dumps, the deadlock detector and debuggers. No scheduling goes
// through this list.
//
// tools/gdb finds it through the symbol `weft_debugger_map`, which spells out every offset that it
// needs, so weft needs no debug information.

#ifndef WEFT_RUNTIME_DEBUG_RUNTIME_LIST_H_
#define WEFT_RUNTIME_DEBUG_RUNTIME_LIST_H_

#include "absl/functional/function_ref.h"
#include "weft/base/intrusive_list.h"
#include "weft/runtime/goroutine/goroutine_pool.h"

namespace weft::internal {

// Lists a runtime while it lives.
class ListedRuntime : public ListNode<ListedRuntime> {
 public:
  explicit ListedRuntime(GoroutinePool& pool);
  ~ListedRuntime();
  ListedRuntime(const ListedRuntime&) = delete;
  ListedRuntime& operator=(const ListedRuntime&) = delete;

  // Runtimes are numbered from 1, in the order in which the process made them.
  int number() const { return number_; }

  // No runtime begins or ends meanwhile.
  static void for_each(absl::FunctionRef<void(GoroutinePool&, int number)> visit);

 private:
  friend struct DebuggerMap;

  GoroutinePool* pool_;
  int number_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_DEBUG_RUNTIME_LIST_H_
