// Sysmon's judgement of one P that quick work waits for: whether to leave it, ask its task to lend
// it, or borrow it by force.
//
// It is pure, as SliceWatch is. An M that switches often looks at the lanes by itself, so only one
// that has not done so for a while is troubled.

#ifndef WEFT_SYSMON_LOAN_WATCH_H_
#define WEFT_SYSMON_LOAN_WATCH_H_

#include <chrono>
#include <cstdint>
#include <optional>

#include "weft/base/seam_types.h"
#include "weft/sched/sysmon_alarm.h"

namespace weft::internal {

class LoanWatch {
 public:
  // An M whose last look is older than this is deep in a task.
  static constexpr Duration kAttention = std::chrono::microseconds(200);
  // How long a task gets to reach a call at which it can lend the P.
  static constexpr Duration kTimeToAnswer = std::chrono::microseconds(100);

  struct Observation {
    TimePoint now;
    TimePoint looked_at;    // By the P's M.
    TimePoint opens_at;     // The P's lanes.
    std::uint64_t run = 0;  // Changes when the P runs another task, or changes hands.
    bool asked = false;     // Its M has a request unanswered.
    bool boosted = false;   // Its task is quick work itself...
    Duration patience{};    // ...and may keep the P for this much CPU time.
  };

  enum class Verdict : std::uint8_t { kLeave, kAsk, kBorrow };

  struct Judgement {
    Verdict verdict = Verdict::kLeave;
    TimePoint again_by = kNever;
  };

  // Probe is OsThread, or anything with its cpu_time().
  template <typename Probe>
  Judgement judge(const Observation& seen, const Probe& probe) {
    const TimePoint later = seen.now + kLookPeriod;
    if (seen.now < seen.opens_at) return {Verdict::kLeave, seen.opens_at};
    if (seen.now < seen.looked_at + kAttention) return {Verdict::kLeave, later};
    if (seen.boosted && !overruns(seen, probe.cpu_time())) return {Verdict::kLeave, later};

    if (!seen.asked) answer_by_ = seen.now + kTimeToAnswer;
    if (seen.now < answer_by_) return {Verdict::kAsk, answer_by_};
    return {Verdict::kBorrow, later};
  }

 private:
  // By CPU time: to borrow from a borrower that the kernel has descheduled would add to the crowd.
  bool overruns(const Observation& seen, Duration cpu) {
    if (seen.run != boosted_run_) cpu_at_first_sight_ = cpu;
    boosted_run_ = seen.run;
    return cpu - cpu_at_first_sight_ >= seen.patience;
  }

  TimePoint answer_by_ = TimePoint::min();
  std::optional<std::uint64_t> boosted_run_;
  Duration cpu_at_first_sight_{};
};

}  // namespace weft::internal

#endif  // WEFT_SYSMON_LOAN_WATCH_H_
