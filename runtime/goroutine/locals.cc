#include "weft/runtime/goroutine/locals.h"

#include "weft/base/config.h"
#include "weft/runtime/goroutine/goroutine.h"
#include "weft/runtime/goroutine/simulated_runtime.h"

namespace weft::internal {
namespace {

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Winvalid-offsetof"
static_assert(offsetof(Goroutine, closure) - offsetof(Goroutine, fiber) == kFiberBeforeClosure);
static_assert(offsetof(Fiber, locals) == 0);
#pragma GCC diagnostic pop

// The list has no destructor, so it can still be read while the thread's other objects end.
WEFT_OPAQUE LocalValue*& locals_of_thread() {
  static constinit thread_local LocalValue* list = nullptr;
  struct Eraser {
    ~Eraser() { erase_locals(list); }
  };
  static thread_local const Eraser eraser;
  return list;
}

}  // namespace

LocalValue*& own_locals() {
  const Goroutine* const goroutine = running_goroutine();
  return goroutine != nullptr ? goroutine->fiber->locals : locals_of_thread();
}

void erase_local(LocalValue*& list, LocalValue& value) {
  value.end();
  LocalValue** link = &list;
  while (*link != &value) link = &(*link)->next;
  *link = value.next;
  delete &value;
}

void erase_locals(LocalValue*& list) {
  while (list != nullptr) erase_local(list, *list);
}

}  // namespace weft::internal
