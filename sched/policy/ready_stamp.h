// When a task became runnable, in the four bytes that a goroutine has to spare. Most tasks that
// switch quickly get none, and one that does stands for those before it.

#ifndef WEFT_SCHED_POLICY_READY_STAMP_H_
#define WEFT_SCHED_POLICY_READY_STAMP_H_

#include <algorithm>
#include <chrono>
#include <cstdint>

#include "weft/base/seam_types.h"
#include "weft/sched/policy/pacer.h"

namespace weft::internal {

class ReadyStamp {
 public:
  ReadyStamp() = default;

  // For the step at which `pacer` reads the clock.
  static ReadyStamp sample(TimePoint now, const Pacer& pacer) {
    return ReadyStamp(ticks(now) | static_cast<std::uint32_t>(pacer.level()));
  }
  static ReadyStamp single(TimePoint now) { return ReadyStamp(ticks(now) | 1); }

  // For a task whose next burst is to be measured.
  static ReadyStamp event(TimePoint now) { return ReadyStamp(ticks(now) | kEvent | 1); }

  ReadyStamp as_event() const {
    return ReadyStamp(bits_ | kEvent);
  }  // If empty, it weighs nothing.

  explicit operator bool() const { return bits_ != 0; }
  bool is_event() const { return (bits_ & kEvent) != 0; }
  int weight() const { return Pacer::steps_at(static_cast<int>(bits_ & kLevel)); }

  // Right up to two minutes. `now` may have been read a little before the stamp was made.
  std::chrono::microseconds age(TimePoint now) const {
    const auto difference = static_cast<std::int32_t>(ticks(now) - (bits_ & ~(kTick - 1)));
    return std::chrono::microseconds(std::max(difference, 0) / std::int32_t{kTick});
  }

 private:
  static constexpr std::uint32_t kLevel = 7;
  static constexpr std::uint32_t kEvent = 8;
  static constexpr std::uint32_t kTick = 16;
  static_assert(Pacer::kHighestLevel <= kLevel);

  explicit ReadyStamp(std::uint32_t bits) : bits_(bits) {}

  static std::uint32_t ticks(TimePoint time) {
    return static_cast<std::uint32_t>(time.time_since_epoch() / std::chrono::microseconds(1)) *
           kTick;
  }

  std::uint32_t bits_ = 0;
};

}  // namespace weft::internal

#endif  // WEFT_SCHED_POLICY_READY_STAMP_H_
