// The compiled half of launch.h and fork.h.

#include "weft/runtime/launch.h"

#include <exception>
#include <stdexcept>
#include <string>
#include <system_error>

#include "weft/base/fatal.h"
#include "weft/base/tsan_view.h"
#include "weft/runtime/fork.h"
#include "weft/runtime/goroutine/goroutine_machine.h"
#include "weft/runtime/goroutine/simulated_runtime.h"

namespace weft::internal {
namespace {

[[noreturn, gnu::cold]] void throw_outside_goroutine(const char* caller) {
  throw std::logic_error(std::string(caller) +
                         " was called outside a goroutine; use weft::run or a weft::Runtime");
}

// The P that the caller may use. The caller is inside the scheduler.
Processor* processor_for(const Scheduler& scheduler, const Machine* machine) {
  return machine != nullptr && &machine->scheduler() == &scheduler ? machine->processor() : nullptr;
}

[[gnu::noinline]] void apply(const GoOptions& options, GoroutinePool& pool, Goroutine& goroutine) {
  try {
    if (options.stack_limit != 0) check_stack_limit("GoOptions::stack_limit", options.stack_limit);
    goroutine.stack_class = pool.class_for(options.stack_limit);
    if (!options.name.empty()) GoroutinePool::set_name(goroutine, options.name);
  } catch (...) {
    abandon_goroutine(&pool, goroutine.closure.data());
    throw;
  }
}

// The step comes last, so that the new goroutine may run before its starter goes on.
[[gnu::cold, gnu::noinline]] void start_simulated(SimulatedRuntime& simulator, Goroutine& goroutine,
                                                  void* scope, Body body,
                                                  std::source_location origin) {
  {
    const TsanHidden hidden;
    if (scope != nullptr) scope_of_fork(goroutine.closure.data()) = scope;
    goroutine.body = body;
    goroutine.origin.store(origin, relaxed);
  }
  simulator.start(goroutine, simulator.running()->id.load(relaxed), scope);
  simulator.step("goes on", /*could_wait=*/false);
}

// With a scope, it is a fork.
[[gnu::always_inline]] inline void start(void* closure, void* scope, Body body,
                                         std::source_location origin) {
  Goroutine& goroutine = Goroutine::of_closure(closure);
  if (SimulatedRuntime* simulator = SimulatedRuntime::current()) {
    return start_simulated(*simulator, goroutine, scope, body, origin);
  }
  goroutine.readied.send();
  const TsanHidden hidden;
  Scheduler& scheduler = *goroutine.scheduler;
  if (scope != nullptr) scope_of_fork(closure) = scope;
  goroutine.body = body;
  goroutine.set_standing(Standing::kUnknown);
  goroutine.origin.store(origin, relaxed);
  goroutine.change_state(Goroutine::State::kFree, Goroutine::State::kNew);
  goroutine.biased_lock.leave();

  Machine* const machine = Machine::current();
  const InsideScheduler inside(machine);
  Processor* const processor = processor_for(scheduler, machine);
  scheduler.count_spawn(processor);
  if (machine != nullptr && &machine->scheduler() == &scheduler) [[likely]] {
    scope != nullptr ? machine->fork(processor, goroutine)
                     : machine->run_next(processor, goroutine);
    if (processor == nullptr) machine->wait_behind_backlog();
  } else {
    trace<&Tracer::readied_elsewhere>(scheduler.processors().front(), goroutine);
    scheduler.start_from_outside(goroutine, reinterpret_cast<std::uintptr_t>(body));
  }
}

}  // namespace

GoroutinePool& current_pool(const char* caller) {
  GoroutinePool* const pool = running_pool();
  if (pool == nullptr) throw_outside_goroutine(caller);
  return *pool;
}

void* reserve_goroutine(GoroutinePool* pool, const GoOptions* options) {
  GoroutineMachine* const machine = GoroutineMachine::current();
  if (pool == nullptr) pool = machine != nullptr ? &machine->pool() : &current_pool("weft::go");
  const TsanHidden hidden;
  Goroutine* goroutine = nullptr;
  {
    const InsideScheduler inside(machine);
    goroutine = pool->take(processor_for(pool->scheduler(), machine));
  }
  if (goroutine == nullptr) [[unlikely]] {
    throw std::system_error(std::make_error_code(std::errc::not_enough_memory),
                            "weft: out of memory or address space for a new goroutine");
  }
  goroutine->scheduler = &pool->scheduler();
  goroutine->stack_class = kDefaultStack;
  if (options != nullptr) apply(*options, *pool, *goroutine);
  return goroutine->closure.data();
}

void start_goroutine(void* closure, Body body, std::source_location origin) noexcept {
  start(closure, /*scope=*/nullptr, body, origin);
}

void start_fork(void* closure, void* scope, Body body, std::source_location origin) noexcept {
  start(closure, scope, body, origin);
}

bool call_fork(WaitReason reason) {
  GoroutineMachine* machine = GoroutineMachine::current();
  if (machine == nullptr) {
    preemption_point("joins");
    return false;
  }
  if (machine->asked_to_give_way()) [[unlikely]] {
    machine->give_way();
    machine = GoroutineMachine::current();
  }
  return machine->call_fork(reason);
}

// Terminates inside a handler, so that the terminate handler can see the exception too.
void terminate_with(const char* scope, const std::exception_ptr& error) {
  constexpr const char* kWhat = " ended with an exception that no wait collected";
  try {
    std::rethrow_exception(error);
  } catch (const std::exception& exception) {
    warn("fatal: a ", scope, kWhat, ": ", exception.what());
    std::terminate();
  } catch (...) {
    warn("fatal: a ", scope, kWhat);
    std::terminate();
  }
}

void abandon_goroutine(GoroutinePool* pool, void* closure) noexcept {
  const TsanHidden hidden;
  Goroutine& goroutine = Goroutine::of_closure(closure);
  if (pool == nullptr) pool = running_pool();
  pool->drop_name(goroutine);
  const InsideScheduler inside;
  pool->give(nullptr, goroutine);
}

}  // namespace weft::internal
