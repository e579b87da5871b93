// The simulation seam: where weft's calls tell a simulator (sim/sim.h) what they are about to do.
//
// The simulator is reached through a weak symbol. In a program that does not link it, each call
// below is a test of that symbol's address, which is null for good.

#ifndef WEFT_BASE_SIMULATOR_H_
#define WEFT_BASE_SIMULATOR_H_

#include <cstddef>
#include <cstdint>
#include <string_view>

#include "weft/base/config.h"
#include "weft/base/seam_types.h"

namespace weft::internal {

class Simulator;
class Waiter;
struct WaitReason;

// The one that runs on the calling thread, or null.
[[gnu::weak, gnu::visibility("default")]] Simulator* running_simulator() noexcept;

class Simulator {
 public:
  [[gnu::always_inline]] static bool is_linked() {
    return !kCheckedBuild && &running_simulator != nullptr;
  }
  [[gnu::always_inline]] static Simulator* current() {
    return __builtin_expect(is_linked(), 0) ? running_simulator() : nullptr;
  }

  // Lets other goroutines run before `call`, which is a literal such as "Mutex::lock".
  virtual void step(const char* call, bool could_wait) = 0;

  // As Waiter::park_until().
  virtual bool park(Waiter& waiter, const WaitReason& reason, TimePoint deadline) = 0;

  // As random_below().
  virtual std::uint32_t choose_below(std::uint32_t bound) = 0;

  // For a report of who holds what others wait on. `lock` is the object of their WaitReason. A
  // release is also a step.
  virtual void note_hold(const void* lock) = 0;
  virtual void release(const char* call, const void* lock, std::ptrdiff_t count) = 0;
  virtual void forget_holds(const void* lock) = 0;

  // The running goroutine enters, with 1, or leaves, with -1: code that relies on having a thread
  // to itself; or a call of blocking().
  virtual void note_pin(int change) = 0;
  virtual void note_blocking(int change) = 0;

  // Fails the run after this step, which has woken a real thread or a real runtime's goroutine.
  virtual void note_real_wake() = 0;

  // Fails the run, because the goroutine uses `what`, which only a real runtime can give it.
  virtual void refuse(const char* what) = 0;

  // These stand in for standard error and abort() in base/fatal.h. The first returns whether it
  // kept the line, and the second returns only outside a goroutine.
  virtual bool keep_last_words(std::string_view line) = 0;
  virtual void die() = 0;

 protected:
  ~Simulator() = default;
};

// Out of line, so that it does not count against the inlining of a hot function.
template <auto Call, typename... Details>
[[gnu::cold, gnu::noinline]] void call_simulator(Details... details) noexcept {
  if (Simulator* const simulator = Simulator::current()) (simulator->*Call)(details...);
}

// Calls the simulator, if one runs: simulate<&Simulator::note_hold>(this).
template <auto Call, typename... Details>
[[gnu::always_inline]] inline void simulate(Details... details) {
  if (Simulator::is_linked()) [[unlikely]] {
    call_simulator<Call>(details...);
  }
}

// Opens every call that never waits, but that another goroutine could notice. The caller holds no
// Lock. Calls that could wait have preemption_point().
[[gnu::always_inline]] inline void simulation_point(const char* call) {
  simulate<&Simulator::step>(call, /*could_wait=*/false);
}

// Around weft's own use of a std::stop_source or a std::stop_callback, which ask for the thread's
// id. Without it a simulator could not tell where that has ceased to matter.
class SimulatedPin {
 public:
  [[gnu::always_inline]] SimulatedPin() { simulate<&Simulator::note_pin>(1); }
  [[gnu::always_inline]] ~SimulatedPin() { simulate<&Simulator::note_pin>(-1); }
  SimulatedPin(const SimulatedPin&) = delete;
  SimulatedPin& operator=(const SimulatedPin&) = delete;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_SIMULATOR_H_
