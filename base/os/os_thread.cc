#include "weft/base/os/os_thread.h"

#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <ctime>

#include "weft/base/errno_keeper.h"
#include "weft/base/os/proc_fs.h"

namespace weft::internal {
namespace {

// The CPU time between signals. The kernel checks these timers at its tick, which is coarser.
constexpr long kSignalPeriodNanos = 500'000;

// Its address marks our timers' signals.
char signal_mark;

WEFT_OPAQUE void set_period(int timer, long nanos) {
  const ErrnoKeeper keeper;
  const timespec period{.tv_sec = 0, .tv_nsec = nanos};
  const itimerspec setting{.it_interval = period, .it_value = period};
  syscall(SYS_timer_settime, timer, 0, &setting, nullptr);
}

}  // namespace

void set_kernel_slice(Duration slice) {
  // The first version of the kernel's sched_attr, which glibc declares only from 2.41.
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_nanos, deadline, period;
  } attributes{};
  const ErrnoKeeper keeper;
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  if (attributes.policy != SCHED_OTHER) return;
  attributes.runtime_nanos = static_cast<std::uint64_t>(slice.count());
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

void OsThread::attach(int signal) {
  const ErrnoKeeper keeper;
  clockid_t clock = 0;
  pthread_getcpuclockid(pthread_self(), &clock);
  id_.store(gettid(), relaxed);
  cpu_clock_.store(clock, relaxed);
  if (signal == 0) return;

  sigevent event{};
  event.sigev_notify = SIGEV_THREAD_ID;
  event.sigev_signo = signal;
  event.sigev_value.sival_ptr = &signal_mark;
  event._sigev_un._tid = gettid();  // glibc has no other name for sigev_notify_thread_id.
  int timer = kNoTimer;
  if (syscall(SYS_timer_create, CLOCK_THREAD_CPUTIME_ID, &event, &timer) == 0) {
    timer_.store(timer, relaxed);
  }
}

void OsThread::detach() {
  const ErrnoKeeper keeper;
  const int timer = timer_.exchange(kNoTimer, relaxed);
  if (timer != kNoTimer) syscall(SYS_timer_delete, timer);
}

bool OsThread::has_children() const {
  const ErrnoKeeper keeper;
  constexpr int kOwnOnlyAndReapNone = __WNOTHREAD | __WALL | WEXITED | WNOHANG | WNOWAIT;
  siginfo_t info;
  return syscall(SYS_waitid, P_ALL, 0, &info, kOwnOnlyAndReapNone, nullptr) == 0;
}

Duration OsThread::cpu_time() const {
  const ErrnoKeeper keeper;
  timespec time{};
  clock_gettime(cpu_clock_.load(relaxed), &time);
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

ThreadState OsThread::state() const {
  const ErrnoKeeper keeper;
  const std::optional<char> letter = thread_state_letter(id_.load(relaxed));
  if (!letter) return ThreadState::kUnknown;
  return *letter == 'S' || *letter == 'D' ? ThreadState::kAsleep : ThreadState::kRunnable;
}

void OsThread::start_signals() const {
  if (const int timer = timer_.load(relaxed); timer != kNoTimer) {
    set_period(timer, kSignalPeriodNanos);
  }
}

void OsThread::stop_signals() const {
  if (const int timer = timer_.load(relaxed); timer != kNoTimer) set_period(timer, 0);
}

bool OsThread::sent(const siginfo_t& info) {
  return info.si_code == SI_TIMER && info.si_value.sival_ptr == &signal_mark;
}

}  // namespace weft::internal
