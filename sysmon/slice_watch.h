// Sysmon's judgement of one P: whether to leave it, ask for it, or take it.
//
// It is pure: it is told what sysmon sees at each look, and asks a probe about the thread only
// when it must. Unless the patience is zero, wall time alone never takes a P: a thread that the
// kernel has merely descheduled looks just like one that is stuck, and replacing it would only add
// to the crowd.

#ifndef WEFT_SYSMON_SLICE_WATCH_H_
#define WEFT_SYSMON_SLICE_WATCH_H_

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <utility>

#include "weft/base/os/os_thread.h"
#include "weft/base/seam_types.h"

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
  struct Observation {
    TimePoint now;
    std::uint64_t slice = 0;       // Changes when a new time slice starts.
    std::uint64_t run = 0;         // Changes when the P runs another task, or changes hands.
    std::uint64_t call = 0;        // Identifies the declared blocking call that it is in, or is 0.
    const void* thread = nullptr;  // Whose CPU clock the probe reads.
    bool in_task = false;          // Its M is outside the scheduler.
    bool work_waits = false;       // Something else could run on this P...
    bool wanted = false;           // ...and no other P is free to take it.
    Duration patience{};
  };

  enum class Verdict : std::uint8_t { kLeave, kAsk, kTakeBlocked, kTakeComputing };

  struct Judgement {
    Verdict verdict = Verdict::kLeave;
    TimePoint again_by = kNever;
  };

  // Probe is OsThread, or anything with its cpu_time() and state().
  template <typename Probe>
  Judgement judge(const Observation& seen, const Probe& probe) {
    if (seen.slice != slice_) {
      slice_ = seen.slice;
      slice_start_ = seen.now;
      lender_.reset();
    }
    if (seen.run != run_ || seen.thread != thread_) {
      run_ = seen.run;
      thread_ = seen.thread;
      last_.reset();
      cpu_when_asked_.reset();
      if (thread_ == lender_) {
        lender_.reset();
        last_ = lenders_last_;
        cpu_when_asked_ = lenders_cpu_when_asked_;
      }
    }
    // After a retake, the P may pass through several threads before a task runs again. Its slice
    // is timed from our first look at it, so we keep looking until then.
    if (changing_hands_ && !seen.in_task) return {Verdict::kLeave, seen.now + kShortestRetry};
    changing_hands_ = false;

    const bool overdue = seen.now - slice_start_ >= kTimeSlice;
    // An unwanted P is taken from a blocked thread in the end too, so that sysmon can sleep.
    if (!seen.work_waits && !overdue) return {};

    const Sample sample{seen.now, probe.cpu_time(), seen.call};
    const std::optional<Sample> last = std::exchange(last_, sample);
    if (seen.in_task && last && (seen.wanted || overdue) && blocked(*last, sample, probe)) {
      return {Verdict::kTakeBlocked};
    }
    if (!seen.work_waits) return {};
    if (!overdue) return {Verdict::kLeave, slice_start_ + kTimeSlice};

    if (!cpu_when_asked_) cpu_when_asked_ = sample.cpu;
    const Duration left = seen.patience - (sample.cpu - *cpu_when_asked_);
    if (left <= Duration::zero() && seen.wanted) return {Verdict::kTakeComputing};
    return {Verdict::kAsk, seen.now + std::max(left, kShortestRetry)};
  }

  // The P was taken from a computing thread.
  void note_preemption() { changing_hands_ = true; }

  // The P was borrowed. When the thread has it back, it is judged as if it had never left.
  void note_loan() {
    lender_ = thread_;
    lenders_last_ = last_;
    lenders_cpu_when_asked_ = cpu_when_asked_;
  }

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
  std::optional<const void*> lender_;
  std::optional<Sample> lenders_last_;
  std::optional<Duration> lenders_cpu_when_asked_;
};

}  // namespace weft::internal

#endif  // WEFT_SYSMON_SLICE_WATCH_H_
