// A time limit that travels as a stop token: Go's context.WithTimeout.
//
//   const weft::Timeout limit(2s, stop);
//   const auto reply = ask(question, limit.token());
//   if (!reply && limit.expired()) ...
//
// It costs what a Timer does, and belongs to a runtime in the same way. Any goroutine or thread may
// call anything, and nothing changes threads.

#ifndef WEFT_RUNTIME_TIMEOUT_H_
#define WEFT_RUNTIME_TIMEOUT_H_

#include <memory>
#include <optional>
#include <source_location>
#include <stop_token>

#include "weft/runtime/alarm.h"

namespace weft {

class Timeout {
 public:
  // `when` is a duration or a time_point, as for a Timer. If it has passed, or `parent` has
  // stopped, the token is stopped from the start.
  template <internal::DurationOrTimePoint When>
  explicit Timeout(When when, const std::stop_token& parent = {},
                   std::source_location origin = std::source_location::current()) {
    start(internal::due_time(when), parent, origin);
  }

  // If neither the deadline nor the parent's stop has come by now, the token never stops.
  ~Timeout();

  Timeout(const Timeout&) = delete;
  Timeout& operator=(const Timeout&) = delete;

  // Stops at the deadline, or with the parent.
  std::stop_token token() const;

  // Whether the deadline has come, and did so before the parent's stop.
  bool expired() const;

  TimePoint deadline() const { return deadline_; }

 private:
  class State;

  struct PassStopOn {
    void operator()() const;
    State* state;
  };

  void start(TimePoint deadline, const std::stop_token& parent, std::source_location origin);

  TimePoint deadline_;
  std::shared_ptr<State> state_;
  std::optional<std::stop_callback<PassStopOn>> parent_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_TIMEOUT_H_
