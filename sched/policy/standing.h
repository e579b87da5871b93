// A task's standing: how much CPU it has lately used when an event woke it. That alone decides
// whether the next event lets it go ahead of a backlog.
//
// A *burst* is one run of a task, from a wake until it stops. Everything here is pure.

#ifndef WEFT_SCHED_POLICY_STANDING_H_
#define WEFT_SCHED_POLICY_STANDING_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/seam_types.h"

namespace weft::internal {

inline constexpr Duration kLightBurst = std::chrono::microseconds(100);

// What a task that has gone ahead may use, together with those that it starts or wakes.
inline constexpr Duration kBoostBudget = std::chrono::milliseconds(2);

enum class Standing : std::uint8_t {
  kUnknown,   // No burst has been measured.
  kLight,     // The last was within kLightBurst.
  kLapsed,    // It was not, but the one before was. One reading may be an interrupt's doing.
  kModerate,  // It was within the budget.
  kSuspect,   // It overran the budget. One is forgiven, since losing a place may cost seconds.
  kHeavy,     // So did the one before.
  kTurn,      // No task's own: it marks a thread's turn.
};

constexpr Standing after_burst(Standing before, Duration used) {
  if (used <= kLightBurst) return Standing::kLight;
  if (used < kBoostBudget) {
    return before == Standing::kLight ? Standing::kLapsed : Standing::kModerate;
  }
  const bool again = before == Standing::kSuspect || before == Standing::kHeavy;
  return again ? Standing::kHeavy : Standing::kSuspect;
}

// What is known of the tasks that run one function. A task that has yet to start has no record of
// its own, and is judged by this. Any thread may make any call; one that races may be lost.
class TaskKind {
 public:
  Standing standing() const { return standing_.load(relaxed); }

  void note_burst(Duration used) {
    const Standing next = after_burst(standing(), used);
    if (next != standing()) standing_.store(next, relaxed);
  }

  // One is started from outside the runtime. Says whether that is an event, and not part of a flood
  // of jobs. Those that are refused count too, so that a flood stays in order.
  bool starts_as_event(TimePoint now) {
    const TimePoint paid =
        std::clamp(TimePoint(Duration(paid_until_.load(relaxed))), now - kAtOnce * kGap, now) +
        kGap;
    paid_until_.store(paid.time_since_epoch().count(), relaxed);
    return paid <= now;
  }

  static constexpr int kAtOnce = 32;
  static constexpr Duration kGap = std::chrono::microseconds(100);

 private:
  Atomic<Standing> standing_ = Standing::kUnknown;
  Atomic<Duration::rep> paid_until_ = TimePoint::min().time_since_epoch().count();
};

// Times one thread's bursts. The wall clock is cheap but counts time that the kernel gave to
// others, so a long lap is checked against the thread's CPU clock, which costs a system call.
// Probe is OsThread, or anything with its cpu_time().
class BurstMeter {
 public:
  static constexpr Duration kTrustedLap = kLightBurst;

  template <typename Probe>
  void start(TimePoint now, const Probe& probe) {
    if (now - kTrustedLap >= cpu_read_at_) read_cpu(now, probe);
    lap_start_ = now;
    used_ = {};
  }

  // The time used since the start or the last lap, with an excess of kTrustedLap at most.
  template <typename Probe>
  Duration lap(TimePoint now, const Probe& probe) {
    Duration used = now - std::exchange(lap_start_, now);
    if (used > kTrustedLap) used = std::min(used, read_cpu(now, probe));
    used_ += used;
    return used;
  }

  void stop() { lap_start_ = kNever; }
  bool running() const { return lap_start_ != kNever; }
  Duration used() const { return used_; }

 private:
  template <typename Probe>
  Duration read_cpu(TimePoint now, const Probe& probe) {
    cpu_read_at_ = now;
    const Duration cpu = probe.cpu_time();
    return cpu - std::exchange(cpu_, cpu);
  }

  TimePoint lap_start_ = kNever;
  Duration used_{};
  TimePoint cpu_read_at_ = TimePoint::min();
  Duration cpu_{};
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_POLICY_STANDING_H_
