#include "weft/base/native_seam.h"

#include <linux/futex.h>
#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <ctime>
#include <thread>

#include "weft/base/errno_keeper.h"

namespace weft::internal::seam {
inline namespace native_build {
namespace {

constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15;

std::atomic<std::uint64_t> next_thread_seed{0};

// The output function of SplitMix64 (Steele, Lea and Flood, OOPSLA 2014).
std::uint64_t mix(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

[[gnu::tls_model("initial-exec")]] constinit thread_local std::uint64_t random_state = 0;

// Returns 0 or the error, and leaves errno alone: callers run in signal handlers, and between a
// user's failed call and their look at errno.
template <typename... Args>
int quiet_syscall(long number, Args... args) {
  const ErrnoKeeper keeper;
  return syscall(number, args...) < 0 ? errno : 0;
}

bool membarrier(int command) { return quiet_syscall(SYS_membarrier, command, 0, 0) == 0; }

// TSan only notes a signal, and runs its handler at the thread's next atomic operation. A futex
// wait with a deadline ends at a signal, where one without is restarted and would keep the handler
// from ever running. The limit also covers a signal that is noted just before the sleep begins.
TimePoint end_of_one_sleep(TimePoint deadline) {
  return kTsan ? std::min(deadline, now() + std::chrono::milliseconds(250)) : deadline;
}

}  // namespace

std::atomic<bool> membarrier_enabled{false};
std::atomic<std::uint64_t> idle_threads{0};

bool enable_light_fences() {
  if (!membarrier_enabled.load() && membarrier(MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED)) {
    membarrier_enabled.store(true);
  }
  return membarrier_enabled.load();
}

void heavy_fence(Site site) {
  fence(seq_cst, site);
  if (!membarrier_enabled.load() || membarrier(MEMBARRIER_CMD_PRIVATE_EXPEDITED)) return;
  // A seccomp filter arrived after the registration. Light fences turn into full ones; one that
  // is already past its check has only a buffered store to drain, which takes nanoseconds.
  membarrier_enabled.store(false);
  std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

WEFT_OPAQUE bool futex_wait(const AtomicCell<std::uint32_t>& word, std::uint32_t expected,
                            TimePoint deadline, Site /*site*/) {
  if (deadline <= TimePoint{}) return false;
  const TimePoint end = end_of_one_sleep(deadline);
  const std::int64_t nanos = std::chrono::nanoseconds(end.time_since_epoch()).count();
  const timespec until{.tv_sec = nanos / 1'000'000'000, .tv_nsec = nanos % 1'000'000'000};
  // Only the BITSET form takes an absolute time, on CLOCK_MONOTONIC as steady_clock is.
  const int error =
      quiet_syscall(SYS_futex, &word, FUTEX_WAIT_BITSET_PRIVATE, expected,
                    end == kNever ? nullptr : &until, nullptr, FUTEX_BITSET_MATCH_ANY);
  return error != ETIMEDOUT || end != deadline;
}

WEFT_OPAQUE void futex_wake(const AtomicCell<std::uint32_t>* word, int count, Site /*site*/) {
  quiet_syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, count);
}

WEFT_OPAQUE std::uint32_t random_below(std::uint32_t bound) {
  if (random_state == 0) [[unlikely]] {
    random_state = mix(next_thread_seed.fetch_add(1, std::memory_order_relaxed) + 1);
  }
  random_state += kGoldenRatio;
  return static_cast<std::uint32_t>(((mix(random_state) >> 32) * bound) >> 32);
}

WEFT_OPAQUE void seed_random(std::uint64_t seed) {
  next_thread_seed.store(mix(seed), std::memory_order_relaxed);
  random_state = 0;
}

}  // namespace native_build
}  // namespace weft::internal::seam
