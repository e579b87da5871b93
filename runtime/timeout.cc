#include "weft/runtime/timeout.h"

#include <cstdint>

#include "weft/base/atomic.h"
#include "weft/base/simulator.h"
#include "weft/base/wait_queue.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/stop_cascade.h"

namespace weft {

class Timeout::State final : public internal::Alarm {
 public:
  State(TimePoint deadline, std::source_location origin)
      : Alarm(internal::own_or_helper_pool(), &visit_as<State>, origin), due_(deadline) {}

  std::stop_token token() const { return stop_.get_token(); }

  // Returns whether the deadline came first. Opaque, as TaskGroup::request_stop() is.
  WEFT_OPAQUE bool ring() {
    if (settle(Cause::kDeadline) != Cause::kDeadline) return false;
    const internal::SimulatedPin pin;
    std::stop_source(stop_).request_stop();  // On a copy: the request may end the Timeout's life.
    return true;
  }

  void follow_parent() {
    settle(internal::now() < due_ ? Cause::kParent : Cause::kDeadline);
    internal::pass_stop_on(stop_);
  }

 private:
  enum class Cause : std::uint8_t { kNone, kDeadline, kParent };

  // Returns the first cause.
  Cause settle(Cause cause) {
    Cause first = Cause::kNone;
    return cause_.compare_exchange_strong(first, cause, relaxed, relaxed) ? cause : first;
  }

  const TimePoint due_;
  std::stop_source stop_;
  Atomic<Cause> cause_ = Cause::kNone;
};

void Timeout::PassStopOn::operator()() const { state->follow_parent(); }

void Timeout::start(TimePoint deadline, const std::stop_token& parent,
                    std::source_location origin) {
  deadline_ = deadline;
  // A parent that has already stopped came first, even if the deadline has passed too.
  state_ = std::make_shared<State>(parent.stop_requested() ? kNever : deadline, origin);
  if (parent.stop_possible()) parent_.emplace(parent, PassStopOn{state_.get()});
  if (deadline <= internal::now()) {
    state_->ring();
  } else if (!parent.stop_requested()) {
    state_->set(deadline);
  }
}

Timeout::~Timeout() {
  state_->cancel();
  if (parent_) internal::end_stop_callback(parent_);
}

std::stop_token Timeout::token() const { return state_->token(); }

// It goes by the clock, and not by whether the alarm's goroutine has had its turn.
bool Timeout::expired() const {
  internal::simulation_point("Timeout::expired");
  return deadline_ <= internal::now() && state_->ring();
}

}  // namespace weft
