// What a run leaves behind: plain data, from which it can be shrunk and reported.

#ifndef WEFT_SIM_RECORD_H_
#define WEFT_SIM_RECORD_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "weft/base/seam_types.h"
#include "weft/sim/plan.h"

namespace weft::internal::simulation {

// Where every run's steady_clock begins. The epoch itself stands for a deadline that has passed.
inline constexpr TimePoint kStartTime{std::chrono::hours(24)};

// Return addresses, the innermost first. Null where none were taken, since that is slow.
using Calls = std::shared_ptr<const std::vector<std::uintptr_t>>;

struct Identity {
  std::string name;
  std::source_location origin;
  GoroutineId parent;
};

// One line of a trace: `what`, and then `detail` or the goroutine `started`.
struct Event {
  TimePoint time;
  GoroutineId goroutine;  // kNobody for the network.
  const char* what;
  const char* detail = "";
  Calls calls = {};
  GoroutineId started = kNobody;
};

// The first and the last few thousand events of a run.
class EventLog {
 public:
  static constexpr std::size_t kKeptAtEachEnd = 2048;

  void add(Event event) {
    if (events_.size() == 3 * kKeptAtEachEnd) {
      events_.erase(events_.begin() + kKeptAtEachEnd, events_.end() - kKeptAtEachEnd);
      omitted_ += kKeptAtEachEnd;
    }
    events_.push_back(std::move(event));
  }

  // For an event's `what`, which must last.
  const char* keep(std::string text) { return texts_.emplace_back(std::move(text)).c_str(); }

  const std::vector<Event>& events() const { return events_; }
  std::size_t omitted() const { return omitted_; }  // After the first kKeptAtEachEnd.

 private:
  std::vector<Event> events_;
  std::size_t omitted_ = 0;
  std::list<std::string> texts_;
};

struct Holder {
  GoroutineId goroutine;
  Calls since;
};

// A goroutine that had not ended.
struct Survivor {
  GoroutineId goroutine;
  const char* waits_on;  // Null if it can run.
  const void* object;
  Calls calls;
  std::vector<Holder> holders;  // Of the object.
  GoroutineId task;             // Of the future.
};

enum class Cause : std::uint8_t {
  kFatal,  // An exception, an assertion, or a fatal error of weft's.
  kDeadlock,
  kLeak,
  kTooManySteps,
  kRefused,       // It used something real.
  kUncontrolled,  // By the real clock or a real thread, so another run would only cost time.
};

struct Failure {
  Cause cause;
  std::string text;
  Calls calls = {};                      // Of the goroutine that failed.
  std::vector<Survivor> survivors = {};  // The first few, where they are the cause.
  std::size_t other_survivors = 0;
};

struct Record {
  const Identity& identity(GoroutineId goroutine) const { return goroutines[goroutine - kMain]; }

  std::vector<Identity> goroutines;
  Plan plan;
  Path path;
  bool passed_checkpoint = false;  // See Run::Setting.
  EventLog log;
  std::optional<Failure> failure;
  std::size_t abandoned_stacks = 0;
};

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_RECORD_H_
