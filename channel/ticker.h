// Ticks at a fixed rate, to wait for alone or in a select.
//
// Ticks fall due at whole periods from the start, so they do not drift. A slow taker gets one late
// tick and the others that it missed are dropped. Each tick goes to one taker, and those
// that wait take turns.
//
// A Ticker is only a schedule: it has no thread, goroutine or timer while nobody waits. Any thread
// or goroutine may call anything. It must outlive the calls and cases that use it.
//
// Waiters stand in a line, and each sets its own alarm for the tick that should be its turn, so
// that a tick wakes one of them. That guess goes wrong when another leaves early, or at a reset.
// Invariant: the first in line is awake, or its alarm is no later than the next tick.

#ifndef WEFT_CHANNEL_TICKER_H_
#define WEFT_CHANNEL_TICKER_H_

#include <chrono>
#include <concepts>
#include <cstdint>
#include <functional>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/lock.h"
#include "weft/base/mutant.h"
#include "weft/base/simulator.h"
#include "weft/base/wait_line.h"
#include "weft/base/wait_queue.h"
#include "weft/base/waiter.h"
#include "weft/channel/select.h"  // IWYU pragma: export
#include "weft/channel/selector.h"

namespace weft {
namespace internal {
class TickCase;
}  // namespace internal

class Ticker {
 public:
  // The first tick is one period from now. Throws std::invalid_argument unless it is positive.
  template <typename Rep, typename Period>
  explicit Ticker(std::chrono::duration<Rep, Period> period) {
    reset(period);
  }

  // Starts again from now, even if stopped, and drops a tick that nobody took.
  template <typename Rep, typename Period>
  void reset(std::chrono::duration<Rep, Period> period) {
    if (!(period > period.zero())) {
      throw std::invalid_argument("weft::Ticker: the period must be positive");
    }
    internal::simulation_point("Ticker::reset");
    internal::WakeList woken;
    const std::lock_guard guard(lock_);
    period_.set(internal::deadline_after(period, TimePoint{}).time_since_epoch());
    next_.store(internal::deadline_after(period_.get()), relaxed);
    correct_first_alarm(woken);
  }

  // No more ticks until reset(). In a select, a stopped ticker is never ready.
  void stop() {
    internal::simulation_point("Ticker::stop");
    internal::WakeList woken;
    const std::lock_guard guard(lock_);
    period_.set(Duration::zero());
    next_.store(kNever, relaxed);
    takers_.wake_all(woken);
  }

  // These take a tick and return when it fell due. The waits give nullopt once the ticker is
  // stopped, or the token is: `while (ticker.wait(stop)) { ... }`.
  std::optional<TimePoint> wait() { return wait_within(nullptr); }
  std::optional<TimePoint> wait(const std::stop_token& stop) { return wait_within(&stop); }
  std::optional<TimePoint> try_wait() {
    internal::simulation_point("Ticker::try_wait");
    const std::lock_guard guard(lock_);
    return take();
  }

 private:
  friend class internal::TickCase;

  struct Taker : internal::WaitLine::Place {
    Shared<TimePoint> alarm = kNever;
  };

  std::optional<TimePoint> wait_within(const std::stop_token* stop) {
    internal::preemption_point("Ticker::wait");
    internal::WaitLimit limit{.stop = stop};
    std::optional<TimePoint> tick;
    Taker taker;
    internal::WakeList woken;
    internal::LockHold guard(lock_);
    while (!limit.stopped() && !stopped() && !(tick = take())) {
      stand_in_line(taker);
      limit.deadline = taker.alarm.get();
      internal::WaitNode node;
      if (taker.parked.wait(node, guard, limit, {"ticker", this}) == internal::WaitEnd::kWoken) {
        guard.lock();
      }
    }
    leave_line(taker, woken);
    return tick;
  }

  // The rest needs the lock.

  bool stopped() const { return period_.get() == Duration::zero(); }

  std::optional<TimePoint> take() {
    const TimePoint due = next_.load(relaxed);
    const TimePoint time = internal::now();
    if (time < due) return std::nullopt;
    const TimePoint last_missed = time - (time - due) % period_.get();
    next_.store(internal::deadline_after(period_.get(), last_missed), relaxed);
    return due;
  }

  // One whose alarm has rung too early sets no other. It is woken when it becomes the first.
  void stand_in_line(Taker& taker) {
    const TimePoint next = next_.load(relaxed);
    const std::int64_t ahead = takers_.size();
    const bool is_new = takers_.join(taker);
    if (takers_.first() == &taker) {
      taker.alarm.set(next);
    } else if (is_new && !stopped() && ahead <= (internal::kLatest - next) / period_.get()) {
      taker.alarm.set(next + ahead * period_.get());
    } else {
      taker.alarm.set(kNever);
    }
  }

  void leave_line(Taker& taker, internal::WakeList& woken) {
    if (takers_.leave(taker)) correct_first_alarm(woken);
  }

  void correct_first_alarm(internal::WakeList& woken, internal::Site site = {}) {
    if (internal::mutant::dropped(site)) return;
    auto* const first = static_cast<Taker*>(takers_.first());
    if (first != nullptr && first->alarm.get() > next_.load(relaxed)) first->wake(woken);
  }

  internal::Lock lock_;
  Atomic<TimePoint> next_ = kNever;  // Written under the lock, and read without it as a hint.
  Shared<Duration> period_;          // Zero while stopped.
  internal::WaitLine takers_;
};

namespace internal {

class TickCase : public Case {
 public:
  explicit TickCase(Ticker& ticker) : Case(&ticker.lock_, &taker_.parked), ticker_(&ticker) {}
  // NOLINTNEXTLINE(bugprone-copy-constructor-init): a copy needs a place in line of its own.
  TickCase(const TickCase& other) : TickCase(*other.ticker_) {}

  bool looks_ready() const final { return now() >= ticker_->next_.load(relaxed); }
  Transfer attempt(WakeList& /*woken*/) final {
    const std::optional<TimePoint> tick = ticker_->take();
    if (!tick) return Transfer::kPending;
    tick_ = *tick;
    return Transfer::kDone;
  }
  void* prepare() final {
    ticker_->stand_in_line(taker_);
    return nullptr;
  }
  TimePoint deadline(SelectStart& /*start*/) const final { return taker_.alarm.get(); }
  void finish() final {
    WakeList woken;
    const std::lock_guard guard(ticker_->lock_);
    ticker_->leave_line(taker_, woken);
  }

 protected:
  template <typename Handler>
  decltype(auto) deliver(Handler& handler, Transfer /*transfer*/) const {
    if constexpr (std::invocable<Handler&, TimePoint>) {
      return std::invoke(handler, TimePoint(tick_));
    } else {
      return std::invoke(handler);
    }
  }

 private:
  Ticker* ticker_;
  Ticker::Taker taker_;
  TimePoint tick_;
};

}  // namespace internal

// Takes a tick. The handler takes the TimePoint at which it fell due, or nothing.
template <typename Handler>
  requires std::invocable<Handler> || std::invocable<Handler, TimePoint>
[[nodiscard]] auto on_tick(Ticker& ticker, Handler handler) {
  return internal::HandledCase<internal::TickCase, Handler>(std::move(handler), ticker);
}

}  // namespace weft

#endif  // WEFT_CHANNEL_TICKER_H_
