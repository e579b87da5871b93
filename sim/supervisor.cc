#include "weft/sim/supervisor.h"

#include <unistd.h>

#include <algorithm>
#include <exception>
#include <fstream>
#include <mutex>
#include <string>

#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/base/lock.h"
#include "weft/base/os/proc_fs.h"
#include "weft/runtime/goroutine/backtrace.h"
#include "weft/runtime/goroutine/failures.h"
#include "weft/runtime/goroutine/sanitizer_hooks.h"
#include "weft/sim/call_sites.h"
#include "weft/sim/run.h"

namespace weft::internal::simulation {
namespace {

using Current = ThreadLocal<Supervisor, Supervisor*>;

constexpr int kAlarm = SIGURG;  // Debuggers pass it on in silence.

// Patience is counted in looks, so a process that was stopped for a while loses only one.
constexpr int kLooks = 20;
constexpr std::chrono::milliseconds kBetweenSignals(1);
constexpr int kSignalsThatSpareLibraries = 2000;
constexpr int kSignalsThatSpareASleeper = 50;
constexpr int kMostFurtherSignals = 5000;

constinit Lock terminate_lock;
constinit int terminate_users = 0;
constinit std::terminate_handler earlier_terminate = nullptr;

[[noreturn]] void on_terminate() {
  if (Run* const run = Run::current(); run != nullptr && run->running() != nullptr) {
    if (std::current_exception()) {
      report_exception(run->running(), "fatal: std::terminate after an exception in ");
    }
    fatal("std::terminate was called");  // The first last words count.
  }
  earlier_terminate();
  std::abort();
}

sigset_t own_mask() {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  return mask;
}

bool is_traced() {
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("TracerPid:")) return !line.ends_with("\t0");
  }
  return false;
}

}  // namespace

Supervisor::TerminateHandler::TerminateHandler() {
  const std::lock_guard guard(terminate_lock);
  if (terminate_users++ == 0) earlier_terminate = std::set_terminate(on_terminate);
}

Supervisor::TerminateHandler::~TerminateHandler() {
  const std::lock_guard guard(terminate_lock);
  if (--terminate_users == 0) std::set_terminate(earlier_terminate);
}

Supervisor::Supervisor(std::chrono::milliseconds patience, bool spares_debugger)
    : patience_(patience),
      spares_debugger_(spares_debugger),
      supervised_id_(gettid()),
      mask_before_(own_mask()),
      signal_memory_(std::make_unique_for_overwrite<SignalStack::Memory>()),
      signal_stack_(*signal_memory_, kAlarm),
      fault_handler_(SIGSEGV, on_fault),
      alarm_handler_(kAlarm, on_alarm),
      watchdog_([this] { watch(); }) {
  Current::set(this);
}

Supervisor::~Supervisor() {
  // Unmodelled: no model runs a simulation. Every one would hang here without it.
  done_.post();
  watchdog_.join();
  Current::set(nullptr);
  pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
}

// The handler never returned, to unblock signals or to clear its frames' red zones.
void Supervisor::recover() {
  pthread_sigmask(SIG_SETMASK, &mask_before_, nullptr);
  unblock_signal(SIGSEGV);
  unblock_signal(kAlarm);
  if (under_asan()) __asan_unpoison_memory_region(signal_memory_->data(), signal_memory_->size());
}

bool Supervisor::on_fault(const siginfo_t& info) {
  if (info.si_code <= 0) return false;  // Somebody sent it.
  end_walk_at_fault();
  Run* const run = Run::current();
  const Goroutine* const goroutine = run != nullptr ? run->running() : nullptr;
  if (goroutine == nullptr) return false;
  if (!is_in_guard(*goroutine, info.si_addr)) {
    Message message;
    goroutine->describe(message);
    message.append(" has crashed in a simulation. The same seed will crash there again, in run ");
    message.append(Current::get()->run_);
    message.print();
    return false;
  }
  if (what_was_interrupted() == Interrupted::kAllocator) {
    run->step_aside();
  } else {
    run->note_signal_handler(Cause::kFatal);
  }
  die_of_overflow(*goroutine, run->pool().limit_of(goroutine->stack_class));
}

bool Supervisor::on_alarm(const siginfo_t& info) {
  Supervisor* const self = Current::get();
  if (self == nullptr || info.si_code != SI_TKILL) return false;
  const std::uint64_t step = self->ticks_.load(relaxed);
  if (step % 2 == 0 || step != self->overdue_.load(relaxed)) return true;
  self->is_looking_.store(true, relaxed);
  const Interrupted interrupted = what_was_interrupted();
  self->is_looking_.store(false, relaxed);
  Run& run = *Run::current();
  const Interrupted least = run.holds_thread_lock() ? Interrupted::kLibrary : Interrupted::kOwnCode;
  if (std::max(interrupted, least) >= self->spared_.load(relaxed)) return true;

  run.note_signal_handler(Cause::kUncontrolled);
  Message message;
  message.append("fatal: ");
  run.running()->describe(message);
  message.append(self->blocked_.load(relaxed) ? " has blocked its thread for "
                                              : " has looped for ");
  message.append(self->patience_.count());
  message.append(
      " ms with no weft call. In a simulation no other goroutine runs meanwhile, and time stands "
      "still. If it is only slow, raise Options::patience");
  message.print();
  die();
}

void Supervisor::watch() {
  pthread_setname_np(pthread_self(), "weft-sim-watch");
  std::uint64_t step = 0;
  int looks = 0;
  while (!done_.wait_until(deadline_after(Duration(patience_) / kLooks))) {
    const std::uint64_t seen = ticks_.load(relaxed);
    looks = std::exchange(step, seen) == seen && seen % 2 != 0 ? looks + 1 : 0;
    if (looks == kLooks && !(spares_debugger_ && is_traced())) cut_off_step(step);
  }
}

bool Supervisor::is_asleep() const { return thread_state_letter(supervised_id_) == 'S'; }

void Supervisor::cut_off_step(std::uint64_t step) {
  blocked_.store(is_asleep(), relaxed);
  spared_.store(Interrupted::kLibrary, relaxed);
  overdue_.store(step, relaxed);
  // Returns whether the step goes on.
  const auto signal = [&] {
    // A signal that waited for the handler's end would find the goroutine where the last one did.
    if (!is_looking_.load(relaxed)) pthread_kill(supervised_, kAlarm);
    std::this_thread::sleep_for(kBetweenSignals);
    return ticks_.load(relaxed) == step;
  };
  for (int sent = 0, slept = 0;
       sent < kSignalsThatSpareLibraries && slept < kSignalsThatSpareASleeper; ++sent) {
    if (!signal()) return;
    slept = is_asleep() ? slept + 1 : 0;
  }

  spared_.store(Interrupted::kAllocator, relaxed);
  // ThreadSanitizer holds a signal back until the next atomic operation or the end of a library
  // call. So there a system call must not begin again.
  struct sigaction usual{};
  sigaction(kAlarm, nullptr, &usual);
  struct sigaction interrupting = usual;
  interrupting.sa_flags &= ~SA_RESTART;
  if (under_tsan()) sigaction(kAlarm, &interrupting, nullptr);
  for (int sent = 0; signal(); ++sent) {
    check(sent < kMostFurtherSignals,
          "a simulated goroutine has blocked its thread or looped with no weft call, and cannot be "
          "interrupted outside the allocator");
  }
  if (under_tsan()) sigaction(kAlarm, &usual, nullptr);
}

}  // namespace weft::internal::simulation
