// The runtime's side of the simulation seam (base/simulator.h). A simulator's thread is no M. It
// takes goroutines and stacks from a pool as a runtime does, and switches between them itself.

#ifndef WEFT_RUNTIME_GOROUTINE_SIMULATED_RUNTIME_H_
#define WEFT_RUNTIME_GOROUTINE_SIMULATED_RUNTIME_H_

#include <cstddef>
#include <cstdint>

#include "weft/base/simulator.h"
#include "weft/runtime/goroutine/goroutine.h"
#include "weft/runtime/goroutine/goroutine_machine.h"
#include "weft/runtime/goroutine/goroutine_pool.h"
#include "weft/sched/timers/timer_queue.h"

namespace weft::internal {

class SimulatedRuntime : public Simulator {
 public:
  [[gnu::always_inline]] static SimulatedRuntime* current() {
    return static_cast<SimulatedRuntime*>(Simulator::current());
  }

  virtual GoroutinePool& pool() = 0;
  virtual TimerQueue& timers() = 0;
  virtual Goroutine* running() = 0;  // Null between two steps.

  // Takes over a goroutine that has its body and origin. `parent` is the id of the one that it
  // comes from, and `scope` is that of a fork, or null.
  virtual void start(Goroutine& goroutine, std::uint64_t parent, const void* scope) = 0;

  virtual std::uint64_t spawns() const = 0;
  virtual std::size_t live_goroutines() const = 0;

 protected:
  ~SimulatedRuntime() = default;
};

// The caller, in a runtime or a simulation. Null on a plain thread.
inline Goroutine* running_goroutine() {
  if (const GoroutineMachine* machine = GoroutineMachine::current()) return &machine->running();
  SimulatedRuntime* const simulator = SimulatedRuntime::current();
  return simulator != nullptr ? simulator->running() : nullptr;
}

// The pool that it comes from.
inline GoroutinePool* running_pool() {
  if (const GoroutineMachine* machine = GoroutineMachine::current()) return &machine->pool();
  SimulatedRuntime* const simulator = SimulatedRuntime::current();
  return simulator != nullptr ? &simulator->pool() : nullptr;
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_SIMULATED_RUNTIME_H_
