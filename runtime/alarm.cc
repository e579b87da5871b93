#include "weft/runtime/alarm.h"

#include <mutex>
#include <new>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/base/tsan_view.h"
#include "weft/runtime/goroutine/pool_link.h"
#include "weft/runtime/goroutine/simulated_runtime.h"
#include "weft/runtime/goroutine_local.h"

namespace weft::internal {

// The closure of a goroutine that is counted and not yet queued.
class Alarm::Visit final : public Resumable {
 public:
  explicit Visit(Alarm& visited) : alarm(visited.shared_from_this()) {}

  void resume() override {
    Goroutine& goroutine = Goroutine::of_closure(this);
    if (SimulatedRuntime* simulator = SimulatedRuntime::current()) {
      return simulator->start(goroutine, alarm->maker_, /*scope=*/nullptr);
    }
    goroutine.change_state(Goroutine::State::kFree, Goroutine::State::kNew);
    goroutine.biased_lock.leave();
    Machine::make_runnable(*goroutine.scheduler, goroutine);
  }

  std::shared_ptr<Alarm> alarm;
};

Alarm::Alarm(GoroutinePool& pool, Body visit, std::source_location origin,
             std::shared_ptr<void> payload)
    : pool_(pool),
      link_(pool.link()),
      visit_(visit),
      origin_(origin),
      maker_(goroutine_id()),
      payload_(std::move(payload)) {}

bool Alarm::set(TimePoint deadline) {
  made_.send();
  const std::lock_guard guard(lock_);
  dequeue();
  deadline_ = deadline;
  const Phase before = std::exchange(phase_, Phase::kSet);
  enqueue();
  return before != Phase::kRung;
}

bool Alarm::cancel() {
  const std::lock_guard guard(lock_);
  if (phase_ == Phase::kRung) return false;
  dequeue();
  phase_ = Phase::kOff;
  return true;
}

void Alarm::drop_payload() {
  std::shared_ptr<void> payload;  // Outlives the guard, since its destructor is a user's.
  const std::lock_guard guard(lock_);
  payload.swap(payload_);
}

bool Alarm::is_to_ring(std::shared_ptr<void>& payload) {
  made_.receive();
  const std::lock_guard guard(lock_);
  visit_is_coming_ = false;
  if (phase_ != Phase::kSet) return false;
  dequeue();
  if (now() < deadline_) {
    enqueue();
    return false;
  }
  phase_ = Phase::kRung;
  payload = payload_;
  return true;
}

// Inside the scheduler, while the alarm has an owner. Null if the runtime has drained.
Resumable* Alarm::make_visit() {
  static_assert(sizeof(Visit) <= kClosureSize);
  if (!pool_.scheduler().admit_spawn()) return nullptr;
  Goroutine* const goroutine = pool_.take(/*processor=*/nullptr);
  check(goroutine != nullptr, "out of memory or address space for the goroutine of a timer");
  goroutine->scheduler = &pool_.scheduler();
  goroutine->stack_class = kDefaultStack;
  goroutine->body = visit_;
  goroutine->set_standing(Standing::kUnknown);
  goroutine->origin.store(origin_, relaxed);
  return ::new (goroutine->closure.data()) Visit(*this);
}

std::shared_ptr<Alarm> Alarm::open_visit(void* closure) {
  const TsanHidden hidden;  // The goroutine's memory is the scheduler's.
  return std::move(std::launder(static_cast<Visit*>(closure))->alarm);
}

// Whether the caller is a goroutine of the alarm's runtime, which therefore lives.
bool Alarm::is_at_home() const {
  const GoroutinePool* const own = running_pool();
  return own != nullptr && own->link() == link_;
}

void Alarm::enqueue() {
  const TsanHidden hidden;
  if (is_at_home()) queue_ = add_to_own_timers();
  if (queue_ != nullptr || std::exchange(visit_is_coming_, true)) return;
  link_->if_whole([&] {
    Resumable* visit = nullptr;
    {
      const InsideScheduler inside;
      visit = make_visit();
    }
    // Unmodelled: no model starts a goroutine. Timer.IsResetFromAPlainThread needs it.
    if (visit != nullptr) visit->resume();
  });
}

// Null if the caller has lost its P.
TimerQueue* Alarm::add_to_own_timers() {
  if (SimulatedRuntime* simulator = SimulatedRuntime::current()) {
    simulator->timers().add(entry_.emplace(*this));
    return &simulator->timers();
  }
  Machine* const machine = Machine::current();
  const InsideScheduler inside(machine);
  Processor* const own = machine->processor();
  if (own == nullptr) return nullptr;
  machine->add_timer(*own, entry_.emplace(*this));
  return &own->timers;
}

void Alarm::dequeue() {
  if (queue_ == nullptr) return;
  const TsanHidden hidden;
  const auto withdraw = [&] {
    const InsideScheduler inside;
    queue_->cancel(*entry_);  // NOLINT(bugprone-unchecked-optional-access): it has a queue.
  };
  is_at_home() ? withdraw() : link_->if_whole(withdraw);
  queue_ = nullptr;
}

}  // namespace weft::internal
