#include "weft/runtime/debug/runtime_list.h"

#include <cstddef>
#include <mutex>

#include "weft/base/lock.h"
#include "weft/runtime/goroutine/goroutine.h"

// GCC and Clang support offsetof for any class without a virtual base.
#pragma GCC diagnostic ignored "-Winvalid-offsetof"

namespace weft::internal {

// `Map` in tools/gdb/weft.py lists these words in the same order. It also knows that a list starts
// with its front and a node with its next, the order of Goroutine::State, and SavedFrame. Change
// `version` with any of that.
struct DebuggerMap {
  std::size_t version = 1;
  IntrusiveList<ListedRuntime> entries;
  std::size_t page_size = 0;  // A slab's slots start this far in.

  std::size_t entry_pool = offsetof(ListedRuntime, pool_);
  std::size_t entry_number = offsetof(ListedRuntime, number_);
  std::size_t pool_slabs = offsetof(GoroutinePool, goroutines_) + offsetof(SlabPool, slabs_);
  std::size_t slab_slots = SlabPool::kMostSlots;

  std::size_t goroutine_size = sizeof(Goroutine);
  std::size_t goroutine_state = offsetof(Goroutine, state_);
  std::size_t goroutine_id = offsetof(Goroutine, id);
  std::size_t goroutine_name = offsetof(Goroutine, name);
  std::size_t goroutine_origin = offsetof(Goroutine, origin);
  std::size_t goroutine_fiber = offsetof(Goroutine, fiber);

  std::size_t fiber_saved_frame = offsetof(Fiber, context) + offsetof(Context, stack_pointer_);
  std::size_t fiber_stack = offsetof(Fiber, context) + offsetof(Context, stack_);
  std::size_t fiber_reason = offsetof(Fiber, reason);
};

static_assert(sizeof(Goroutine::name) == sizeof(const char*), "gdb reads it as a plain pointer");

extern "C" {
[[gnu::used, gnu::visibility("default")]] constinit DebuggerMap weft_debugger_map;
}

namespace {
constinit Lock entries_lock;
constinit int runtimes_made = 0;
}  // namespace

ListedRuntime::ListedRuntime(GoroutinePool& pool) : pool_(&pool) {
  const std::lock_guard guard(entries_lock);
  number_ = ++runtimes_made;
  weft_debugger_map.page_size = page_size();
  weft_debugger_map.entries.push_back(*this);
}

void ListedRuntime::for_each(absl::FunctionRef<void(GoroutinePool&, int number)> visit) {
  const std::lock_guard guard(entries_lock);
  const IntrusiveList<ListedRuntime>& list = weft_debugger_map.entries;
  for (const auto* each = list.front(); each != nullptr; each = list.next(*each)) {
    visit(*each->pool_, each->number_);
  }
}

ListedRuntime::~ListedRuntime() {
  const std::lock_guard guard(entries_lock);
  weft_debugger_map.entries.remove(*this);
}

}  // namespace weft::internal
