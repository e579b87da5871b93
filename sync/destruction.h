// Catches an object that goes out of scope while a call waits on it.
//
// Only an object on the destroying caller's own stack is reported. exit() destroys statics, and
// whatever they own on the heap, while other threads may rightly still wait on them, and a
// destructor has no sure way to tell that from a mistake. But exit() destroys no local variable.

#ifndef WEFT_SYNC_DESTRUCTION_H_
#define WEFT_SYNC_DESTRUCTION_H_

#include <unwind.h>

#include <cstdint>

#include "weft/base/config.h"
#include "weft/base/fatal.h"

namespace weft::internal {

// Whether `object` lies in a frame of the present call chain. It asks the unwinder, which knows a
// goroutine's stack as well as a thread's. Where the unwinder cannot see, the answer is no.
inline bool is_local_variable(const void* object) {
  struct Search {
    std::uintptr_t address;
    bool is_above_a_frame = false;
    bool found = false;
  };
  const auto visit = [](_Unwind_Context* frame, void* argument) {
    Search& search = *static_cast<Search*>(argument);
    int interrupted = 0;
    _Unwind_GetIPInfo(frame, &interrupted);
    if (interrupted != 0) return _URC_END_OF_STACK;  // A signal handler may have its own stack.
    if (search.address < _Unwind_GetCFA(frame)) {
      search.found = search.is_above_a_frame;
      return _URC_END_OF_STACK;
    }
    search.is_above_a_frame = true;
    return _URC_NO_REASON;
  };
  Search search{reinterpret_cast<std::uintptr_t>(object)};
  _Unwind_Backtrace(visit, &search);
  return search.found;
}

// For a destructor that has found waiters. A model never exits, so there every object is reported.
[[gnu::cold, gnu::noinline]] inline void destroyed_with_waiters(const char* type,
                                                                const void* object) {
  if (kModelBuild || is_local_variable(object)) fatal(type, " destroyed while a call waits on it");
}

}  // namespace weft::internal

#endif  // WEFT_SYNC_DESTRUCTION_H_
