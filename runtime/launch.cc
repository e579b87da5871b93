#include "weft/runtime/launch.h"

#include <stdexcept>
#include <string>
#include <system_error>

#include "weft/base/tsan_view.h"
#include "weft/runtime/carrier.h"
#include "weft/runtime/core.h"

namespace weft::internal {
namespace {

[[noreturn, gnu::cold]] void throw_outside_goroutine(const char* caller) {
  throw std::logic_error(std::string(caller) +
                         " was called outside a goroutine; use weft::run or a weft::Runtime");
}

// The P that the caller may use for `core`. The caller is inside its lease.
Processor* processor_for(const Core& core, const Carrier* carrier) {
  return carrier != nullptr && &carrier->core() == &core ? carrier->processor() : nullptr;
}

[[gnu::noinline]] void apply(const GoOptions& options, Goroutine& goroutine) {
  std::unique_ptr<void, decltype(&abandon_goroutine)> undo(goroutine.closure.data(),
                                                           &abandon_goroutine);
  if (options.stack_limit != 0) check_stack_limit("GoOptions::stack_limit", options.stack_limit);
  goroutine.stack_class = goroutine.core->pool().class_for(options.stack_limit);
  if (!options.name.empty()) GoroutinePool::set_name(goroutine, options.name);
  static_cast<void>(undo.release());
}

}  // namespace

Core& current_core(const char* caller) {
  const Carrier* carrier = Carrier::current();
  if (carrier == nullptr) throw_outside_goroutine(caller);
  return carrier->core();
}

void* reserve_goroutine(Core* core, const GoOptions* options) {
  Carrier* const carrier = Carrier::current();
  if (core == nullptr) {
    if (carrier == nullptr) throw_outside_goroutine("weft::go");
    core = &carrier->core();
  }
  const TsanHidden hidden;
  Goroutine* goroutine = nullptr;
  {
    const InsideRuntime inside(carrier);
    goroutine = core->pool().take(processor_for(*core, carrier));
  }
  if (goroutine == nullptr) [[unlikely]] {
    throw std::system_error(std::make_error_code(std::errc::not_enough_memory),
                            "weft: out of memory or address space for a new goroutine");
  }
  goroutine->core = core;
  goroutine->stack_class = kDefaultStack;
  if (options != nullptr) apply(*options, *goroutine);
  return goroutine->closure.data();
}

void start_goroutine(void* closure, Body body, std::source_location origin) noexcept {
  Goroutine& goroutine = Goroutine::of_closure(closure);
  goroutine.readied.send();
  const TsanHidden hidden;
  Core& core = *goroutine.core;
  goroutine.body = body;
  goroutine.origin.store(origin, relaxed);
  goroutine.change_state(Goroutine::State::kFree, Goroutine::State::kNew);
  goroutine.lease.leave();

  Carrier* const carrier = Carrier::current();
  const InsideRuntime inside(carrier);
  Processor* const processor = processor_for(core, carrier);
  core.scheduler().count_spawn(processor);
  if (processor != nullptr) [[likely]] {
    carrier->run_next(processor, goroutine);
  } else {
    trace<&Tracer::readied_elsewhere>(core.scheduler().processors().front(), goroutine);
    const bool is_member = carrier != nullptr && &carrier->core() == &core;
    core.scheduler().inject_from_outside(goroutine);
    if (is_member) carrier->wait_behind_backlog();
  }
}

void start_boxed_goroutine(void* closure, void* box, Body body,
                           std::source_location origin) noexcept {
  {
    const TsanHidden hidden;
    ::new (closure) void*(box);
  }
  start_goroutine(closure, body, origin);
}

void abandon_goroutine(void* closure) noexcept {
  const TsanHidden hidden;
  Goroutine& goroutine = Goroutine::of_closure(closure);
  GoroutinePool& pool = goroutine.core->pool();
  pool.drop_name(goroutine);
  const InsideRuntime inside;
  pool.give(nullptr, goroutine);
}

}  // namespace weft::internal
