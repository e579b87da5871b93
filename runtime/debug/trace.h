// WEFT_TRACE: records what each P does into a ring, and writes the rings out on a thread of its
// own.
//
// In the trace a runtime is a process and each P one of its threads, with a second for its loans.
// One more track has the wakes that came from threads without a P.

#ifndef WEFT_RUNTIME_DEBUG_TRACE_H_
#define WEFT_RUNTIME_DEBUG_TRACE_H_

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/base/event.h"
#include "weft/base/lock.h"
#include "weft/runtime/debug/trace_file.h"
#include "weft/runtime/debug/trace_ring.h"
#include "weft/runtime/threads/background_thread.h"
#include "weft/sched/scheduler.h"
#include "weft/sched/tracer.h"

namespace weft::internal {

class Trace final : public Tracer {
 public:
  // Null if the variable is unset or empty. Throws as TraceFile::open() does.
  static std::unique_ptr<Trace> from_environment(Scheduler& scheduler, int runtime_number);

  // It is made before the scheduler's threads start, and destroyed after they have ended.
  Trace(Scheduler& scheduler, int runtime_number, TraceFile& file);
  ~Trace();

  void runs(const Processor& processor, const Task& task) override;
  void rejoins(const Processor& processor, const Machine& machine) override;
  void stops(const Processor& processor) override;
  void readies(const Processor& processor, const Task& task) override;
  void readied_elsewhere(const Processor& any, const Task& task) override;
  void steals(const Processor& thief, const Processor& victim) override;
  void gives_way(const Processor& processor) override;
  void preempted(const Processor& processor) override;
  void hands_off(const Processor& processor) override;
  void lends(const Processor& processor, const Task& lender) override;
  void grants(const Processor& processor, const Task& turn) override;

 private:
  struct Loan {
    TimePoint since;
    std::uint64_t turn;  // The address of what was queued for the lender.
    std::uint64_t goroutine;
    std::string name;
  };

  struct Track {
    TraceRing ring;
    // The writer's.
    std::uint64_t running = 0;  // The goroutine whose slice is open, or 0.
    std::string name;           // Of that slice, escaped.
    TimePoint written_until;    // Where that slice, or else the next at the earliest, begins.
    std::optional<Loan> loan;
  };

  void record(const Processor& processor, const TraceEvent& event);

  // The writer's.
  void flush();
  void write(Track& track, TimePoint time, const TraceEvent& event);
  void end_loan(Track& track, TimePoint time);
  void end_slice(Track& track, TimePoint time);
  void write_slice_until(Track& track, TimePoint time);
  void write_instant(const Track& track, TimePoint time, const char* name, const char* key,
                     std::uint64_t value);
  std::int64_t thread_of(const Track& track) const;
  void begin_event(const char* phase, std::int64_t thread, TimePoint time);
  void end_span(Duration length, const std::string& name, std::uint64_t goroutine);

  Scheduler& scheduler_;
  const int runtime_number_;
  TraceFile& file_;
  std::vector<Track> tracks_;  // One for each P, and then the one for other threads.
  Lock others_lock_;           // For recording on the last track. It is only ever tried.
  Event wakeup_;

  TraceRing::Queue scratch_;
  std::string text_;
  std::uint64_t dropped_ = 0;
  std::optional<BackgroundThread> writer_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_DEBUG_TRACE_H_
