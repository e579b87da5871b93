// Sysmon's judgement of one P: whether to leave it, ask for it, or take it.
//
// It is pure: it is told what sysmon sees at each look, and asks a probe about the thread only
// when it must. Unless the patience is zero, wall time alone never takes a P: a thread that the
// kernel has merely descheduled looks just like one that is stuck, and replacing it would only add
// to the crowd.

#ifndef WEFT_SCHED_SLICE_WATCH_H_
#define WEFT_SCHED_SLICE_WATCH_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "weft/base/seam_types.h"
#include "weft/sched/host_thread.h"

namespace weft::internal {

inline constexpr Duration kTimeSlice = std::chrono::milliseconds(10);

// The CPU time that a task gets to answer a request for its P. Taking the P from a task that does
// not answer ties up a thread, so the patience grows with the threads that are tied up already:
// jobs of any finite length then end on few threads, and endless loops still take turns.
constexpr Duration patience(int preempted_threads, int procs) {
  constexpr Duration kLeast = std::chrono::milliseconds(2);
  constexpr int kFewForEachProcessor = 4;
  return kLeast + kTimeSlice * std::max(0, preempted_threads / procs - kFewForEachProcessor);
}

class SliceWatch {
 public:
  struct Sight {
    TimePoint now;
    std::uint64_t slice = 0;       // Changes when a new time slice starts.
    std::uint64_t run = 0;         // Changes when the P runs another task, or changes hands.
    std::uint64_t call = 0;        // Identifies the declared blocking call that it is in, or is 0.
    const void* thread = nullptr;  // Whose CPU clock the probe reads.
    bool in_task = false;          // The holder is outside the runtime.
    bool work_waits = false;       // Something else could run on this P...
    bool wanted = false;           // ...and no other P is free to take it.
    Duration patience{};
  };

  enum class Verdict : std::uint8_t { kLeave, kAsk, kTakeBlocked, kTakeComputing };

  struct Judgement {
    Verdict verdict = Verdict::kLeave;
    TimePoint again_by = kNever;
  };

  // Probe is HostThread, or anything with its cpu_time() and state().
  template <typename Probe>
  Judgement judge(const Sight& sight, const Probe& probe) {
    if (sight.slice != slice_) {
      slice_ = sight.slice;
      slice_start_ = sight.now;
    }
    if (sight.run != run_ || sight.thread != thread_) {
      run_ = sight.run;
      thread_ = sight.thread;
      last_.reset();
      cpu_when_asked_.reset();
    }
    // After a retake, the P may pass through several threads before a task runs again. Its slice
    // is timed from our first sight of it, so we keep looking until then.
    if (changing_hands_ && !sight.in_task) return {Verdict::kLeave, sight.now + kShortestRetry};
    changing_hands_ = false;

    const bool overdue = sight.now - slice_start_ >= kTimeSlice;
    // An unwanted P is taken from a blocked thread in the end too, so that sysmon can sleep.
    if (!sight.work_waits && !overdue) return {};

    const Sample sample{sight.now, probe.cpu_time(), sight.call};
    const std::optional<Sample> last = std::exchange(last_, sample);
    if (sight.in_task && last && (sight.wanted || overdue) && blocked(*last, sample, probe)) {
      return {Verdict::kTakeBlocked};
    }
    if (!sight.work_waits) return {};
    if (!overdue) return {Verdict::kLeave, slice_start_ + kTimeSlice};

    if (!cpu_when_asked_) cpu_when_asked_ = sample.cpu;
    const Duration left = sight.patience - (sample.cpu - *cpu_when_asked_);
    if (left <= Duration::zero() && sight.wanted) return {Verdict::kTakeComputing};
    return {Verdict::kAsk, sight.now + std::max(left, kShortestRetry)};
  }

  // The P was taken from a computing thread.
  void note_preemption() { changing_hands_ = true; }

  bool slice_over(TimePoint now) const { return now - slice_start_ >= kTimeSlice; }

 private:
  static constexpr Duration kShortestRetry = std::chrono::microseconds(500);
  static constexpr Duration kQuickCall = std::chrono::microseconds(20);

  struct Sample {
    TimePoint at;
    Duration cpu;
    std::uint64_t call;
  };

  template <typename Probe>
  static bool blocked(const Sample& last, const Sample& sample, const Probe& probe) {
    const Duration used = sample.cpu - last.cpu;
    const bool same_call = sample.call != 0 && sample.call == last.call;
    if (same_call && used >= kQuickCall) return true;  // Declared and slow, whatever it does.
    if (2 * used >= sample.at - last.at) return false;
    const ThreadState state = probe.state();
    if (state != ThreadState::kUnknown) return state == ThreadState::kAsleep;
    return same_call || used == Duration::zero();
  }

  std::uint64_t slice_ = ~std::uint64_t{0};
  TimePoint slice_start_;
  bool changing_hands_ = false;
  std::uint64_t run_ = 0;
  const void* thread_ = nullptr;
  std::optional<Sample> last_;
  std::optional<Duration> cpu_when_asked_;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_SLICE_WATCH_H_
