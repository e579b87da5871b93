// G: one goroutine. It is two cache lines until it first runs, and gets a stack only then.
//
//   kFree -> kNew -> kRunning -> kFree
//                    kRunning -> kWaiting -> kRunnable -> kRunning
//                    kRunning -> kRunnable                           (it yields)
//                    kRunning -> kWaiting -> kRunning                (it calls a fork)
//                    kRunning -> kWaitingOnThread -> kRunning        (pinned, or in blocking())
//
// Whoever may run it owns it: its M, the queue that holds it, or its one waker. The janitor and
// dumps look at goroutines that they do not own, so a goroutine's memory stays a Goroutine while it
// is free, and each has a BiasedLock. Its owner leaves that only while the goroutine is stopped.
// Whoever revokes it may then read the record on its stack, and the goroutine cannot start.

#ifndef WEFT_RUNTIME_GOROUTINE_GOROUTINE_H_
#define WEFT_RUNTIME_GOROUTINE_GOROUTINE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <source_location>
#include <span>

#include "weft/base/atomic.h"
#include "weft/base/biased_lock.h"
#include "weft/base/fatal.h"
#include "weft/base/published_ptr.h"
#include "weft/base/tsan_view.h"
#include "weft/base/waiter.h"
#include "weft/runtime/goroutine/closure.h"
#include "weft/runtime/goroutine/context.h"
#include "weft/runtime/goroutine/failures.h"
#include "weft/runtime/goroutine/locals.h"
#include "weft/runtime/goroutine/slab_pool.h"
#include "weft/sched/task.h"

namespace weft::internal {

class Scheduler;

// The log2 of a stack's limit, or kDefaultStack for Options::stack_limit.
using StackClass = std::uint8_t;
inline constexpr StackClass kDefaultStack = 0;

// The record at the top of a stack that is in use.
struct alignas(kCacheLine) Fiber {
  Fiber(std::span<std::byte> stack, Context::Entry entry, SlabSlot slot, StackClass stack_class)
      : context(stack, entry), slot(slot), stack_class(stack_class) {}

  LocalValue* locals = nullptr;  // First: see end_locals().
  Context context;
  WaitReason reason;        // Of the current wait.
  TimePoint waiting_since;  // By the coarse clock.
  SlabSlot slot;
  StackClass stack_class;
};

class Goroutine final : public Resumable, public Task {
 public:
  enum class State : std::uint8_t { kFree, kNew, kRunnable, kRunning, kWaiting, kWaitingOnThread };

  explicit Goroutine(std::uint16_t slot_index) : slot_index(slot_index) {}

  static Goroutine& of_closure(void* closure) {
    return *reinterpret_cast<Goroutine*>(static_cast<std::byte*>(closure) + kClosureSize -
                                         sizeof(Goroutine));
  }

  void resume() override;

  // The whole of its own work, on its own stack.
  [[gnu::always_inline]] void run(Body function) {
    try {
      function(closure.data());
    } catch (...) {
      report_exception(this, "fatal: uncaught exception in ");
      std::terminate();
    }
    end_locals(closure.data());
  }

  State state() const { return state_.load(relaxed); }

  void change_state(State from, State to) {
    if (state() != from) [[unlikely]] {
      fatal("goroutine ", id.load(relaxed), " is in state ", static_cast<int>(state()),
            " instead of ", static_cast<int>(from), ", on its way to ", static_cast<int>(to));
    }
    state_.store(to, relaxed);
  }

  // Appends `goroutine 7 "name" (started at file.cc:12)`. For the goroutine's own thread.
  void describe(Message& message) const;

 private:
  friend struct DebuggerMap;

  Atomic<State> state_ = State::kFree;

 public:
  Atomic<std::uint8_t> idle_sweeps = 0;  // The janitor's visits since it last ran: only a hint.
  TsanEdge readied;                      // From whoever started or last woke it.
  [[no_unique_address]] BiasedLock biased_lock;  // The next two fit in its padding.
  StackClass stack_class = kDefaultStack;
  const std::uint16_t slot_index;
  Scheduler* scheduler = nullptr;
  union {
    Body body = nullptr;  // While kNew.
    Fiber* fiber;         // From then on.
  };

  // Atomic, since a dump reads these of running goroutines too.
  Atomic<std::uint64_t> id = 0;
  Atomic<std::source_location> origin;
  PublishedPtr<char[]> name;  // See GoroutinePool::set_name().

  alignas(kClosureAlignment) std::array<std::byte, kClosureSize> closure;
};

static_assert(sizeof(Goroutine) == 2 * kCacheLine);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_GOROUTINE_H_
