// Ticks at a fixed rate, to wait for alone or in a select.
//
// Ticks fall due at whole periods from the start, so they do not drift. A slow taker gets one late
// tick and the others that it missed are dropped. Each tick goes to one taker.
//
// A Ticker is only a schedule: it has no thread, goroutine or timer while nobody waits. Any thread
// or goroutine may call anything. It must outlive the calls and cases that use it.

#ifndef WEFT_CHANNEL_TICKER_H_
#define WEFT_CHANNEL_TICKER_H_

#include <chrono>
#include <concepts>
#include <functional>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/lock.h"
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
    const TimePoint start = internal::now();
    const TimePoint first = internal::deadline_after(period, start);
    reschedule(first, first - start);
  }

  // No more ticks until reset(). In a select, a stopped ticker is never ready.
  void stop() { reschedule(kNever, Duration::zero()); }

  // These take a tick and return when it fell due. The waits give nullopt once the ticker is
  // stopped, or the token is: `while (ticker.wait(stop)) { ... }`.
  std::optional<TimePoint> wait() { return wait_within(nullptr); }
  std::optional<TimePoint> wait(const std::stop_token& stop) { return wait_within(&stop); }
  std::optional<TimePoint> try_wait() {
    const std::lock_guard guard(lock_);
    return take();
  }

 private:
  friend class internal::TickCase;

  void reschedule(TimePoint next, Duration period) {
    internal::WakeList woken;
    const std::lock_guard guard(lock_);
    next_.store(next, relaxed);
    period_.set(period);
    waiters_.claim_all(woken);
  }

  // Needs the lock.
  std::optional<TimePoint> take() {
    const TimePoint due = next_.load(relaxed);
    const TimePoint time = internal::now();
    if (time < due) return std::nullopt;
    next_.store(due + ((time - due) / period_.get() + 1) * period_.get(), relaxed);
    return due;
  }

  std::optional<TimePoint> wait_within(const std::stop_token* stop) {
    internal::preemption_point();
    while (stop == nullptr || !stop->stop_requested()) {
      internal::LockHold guard(lock_);
      if (period_.get() == Duration::zero()) break;
      if (const auto tick = take()) return tick;
      internal::WaitNode node;
      waiters_.wait(node, guard, {next_.load(relaxed), stop}, {"ticker", this});
    }
    return std::nullopt;
  }

  internal::Lock lock_;
  Atomic<TimePoint> next_ = kNever;  // Written under the lock, and read without it as a hint.
  Shared<Duration> period_;          // Zero while stopped.
  internal::WaitQueue waiters_;      // Woken only to look at a new schedule.
};

namespace internal {

class TickCase : public Case {
 public:
  explicit TickCase(Ticker& ticker) : Case(&ticker.lock_, &ticker.waiters_), ticker_(&ticker) {}

  bool looks_ready() const final { return now() >= ticker_->next_.load(relaxed); }
  Transfer attempt(WakeList& /*woken*/) final {
    const std::optional<TimePoint> tick = ticker_->take();
    if (!tick) return Transfer::kPending;
    tick_ = *tick;
    return Transfer::kDone;
  }
  TimePoint deadline(SelectStart& /*start*/) const final { return ticker_->next_.load(relaxed); }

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
