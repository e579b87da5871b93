#include "weft/runtime/signals.h"

#include <pthread.h>

#include <algorithm>
#include <mutex>

#include "weft/base/atomic.h"
#include "weft/base/errno_keeper.h"
#include "weft/base/lock.h"

namespace weft::internal {
namespace {

// A disposition that ours has replaced.
struct Earlier {
  bool is_function() const { return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN; }
  bool has(unsigned flag) const { return (static_cast<unsigned>(action.sa_flags) & flag) != 0; }

  struct sigaction action{};
  Atomic<bool> spent = false;  // It had SA_RESETHAND, and has run.
};

constexpr int kMostLayers = 4;

// Dispositions belong to the process, so this table does too. Written under `table_lock`.
//
// A handler that is installed over ours may chain to it, so ours cannot leave. If ours is then
// installed again, it stands in the chain twice, and each place passes on to its own layer.
struct Entry {
  int top() const { return std::max(layers.load(relaxed), 1) - 1; }
  Earlier& layer(int index) { return earlier[static_cast<std::size_t>(index)]; }

  int users = 0;
  std::array<Earlier, kMostLayers> earlier;
  Atomic<int> layers = 0;
  std::array<Atomic<SignalHandler::Filter>, 3> filters;  // The last is the watchers'.
  Atomic<int> watchers = 0;
};

constinit Lock table_lock;
constinit std::array<Entry, NSIG> table;

// A signal that we pass on carries this in si_errno, plus the times that we have done so.
constexpr int kPassedOn = 0x77656670;

int times_passed_on(const siginfo_t& info) {
  const bool marked = info.si_errno > kPassedOn && info.si_errno <= kPassedOn + kMostLayers;
  return marked ? info.si_errno - kPassedOn : 0;
}

Entry& entry_for(int signal) { return table[static_cast<std::size_t>(signal)]; }

bool is_fault(int signal, const siginfo_t& info) {
  return (signal == SIGSEGV || signal == SIGBUS) && info.si_code > 0;
}

void act_by_default(int signal, const siginfo_t& info) {
  if (signal == SIGURG || signal == SIGCHLD || signal == SIGWINCH || signal == SIGCONT) return;
  struct sigaction action{};
  action.sa_handler = SIG_DFL;
  sigaction(signal, &action, nullptr);
  // A fault recurs when we return, with its address intact for the core file. One that the kernel
  // met on its own, such as no room for a signal frame, does not.
  if (!is_fault(signal, info) || info.si_code == SI_KERNEL) raise(signal);
}

// With the mask that the kernel would have given it, which outlasts a handler that never returns.
void call(const Earlier& earlier, int signal, siginfo_t* info, void* context) {
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, &earlier.action.sa_mask, &mask);
  if (earlier.has(SA_NODEFER) && sigismember(&earlier.action.sa_mask, signal) == 0) {
    sigset_t own;
    sigemptyset(&own);
    sigaddset(&own, signal);
    pthread_sigmask(SIG_UNBLOCK, &own, nullptr);
  }
  if (earlier.has(SA_SIGINFO)) {
    earlier.action.sa_sigaction(signal, info, context);
  } else {
    earlier.action.sa_handler(signal);
  }
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

// Returns false if the signal is left with its default action.
bool pass_on(int signal, siginfo_t* info, void* context) {
  Entry& entry = entry_for(signal);
  const int passes = times_passed_on(*info);
  const int index = entry.top() - passes;
  if (index < 0) return false;
  Earlier& earlier = entry.layer(index);
  if (!earlier.is_function())
    return earlier.action.sa_handler == SIG_IGN && !is_fault(signal, *info);
  if (earlier.has(SA_RESETHAND) && earlier.spent.exchange(true, relaxed)) return false;
  info->si_errno = kPassedOn + passes + 1;
  call(earlier, signal, info, context);
  return true;
}

bool is_ours(int signal, const siginfo_t& info) {
  for (const auto& slot : entry_for(signal).filters) {
    const SignalHandler::Filter filter = slot.load(relaxed);
    if (filter != nullptr && filter(info)) return true;
  }
  return false;
}

void dispatch(int signal, siginfo_t* info, void* context) {
  const ErrnoKeeper keeper;
  // Read before the filters run: whoever one of them wakes may end the suppression at once.
  const bool watched = entry_for(signal).watchers.load(relaxed) != 0;
  if (times_passed_on(*info) == 0 && is_ours(signal, *info)) return;
  if (!pass_on(signal, info, context) && !watched) act_by_default(signal, *info);
}

bool installed(int signal) {
  struct sigaction current{};
  sigaction(signal, nullptr, &current);
  return current.sa_sigaction == dispatch;
}

void install(int signal, SignalHandler::Role role) {
  Entry& entry = entry_for(signal);
  const int layers = std::min(entry.layers.load(relaxed) + 1, kMostLayers);
  Earlier& earlier = entry.layer(layers - 1);
  sigaction(signal, nullptr, &earlier.action);
  earlier.spent.store(false, relaxed);
  entry.layers.store(layers, relaxed);

  // A program whose own handler interrupts system calls may be waiting for that EINTR.
  const bool interrupts =
      role == SignalHandler::Role::kWatcher && earlier.is_function() && !earlier.has(SA_RESTART);
  struct sigaction action{};
  action.sa_sigaction = dispatch;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | (interrupts ? 0 : SA_RESTART);
  sigaction(signal, &action, nullptr);
}

void uninstall(int signal) {
  Entry& entry = entry_for(signal);
  sigaction(signal, &entry.layer(entry.top()).action, nullptr);
  entry.layers.store(entry.top(), relaxed);
}

}  // namespace

SignalHandler::SignalHandler(int signal, Filter filter, Role role) : signal_(signal), role_(role) {
  if (signal == 0) return;
  const std::lock_guard guard(table_lock);
  Entry& entry = entry_for(signal);
  if (role == Role::kWatcher) {
    entry.watchers.fetch_add(1, relaxed);
    entry.filters.back().store(filter, relaxed);
  } else {
    const Filter first = entry.filters[0].load(relaxed);
    entry.filters[first == nullptr || first == filter ? 0 : 1].store(filter, relaxed);
  }
  if (entry.users++ == 0 && !installed(signal)) install(signal, role);
}

SignalHandler::~SignalHandler() {
  if (signal_ == 0) return;
  const std::lock_guard guard(table_lock);
  Entry& entry = entry_for(signal_);
  if (role_ == Role::kWatcher) entry.watchers.fetch_sub(1, relaxed);
  if (--entry.users != 0) return;
  if (installed(signal_)) uninstall(signal_);
  for (auto& slot : entry.filters) slot.store(nullptr, relaxed);
}

// NOLINTNEXTLINE(*-member-init): the stack stays untouched, and so costs no memory.
SignalStack::SignalStack(int preempt_signal) {
  const stack_t stack{.ss_sp = memory_.data(), .ss_flags = 0, .ss_size = memory_.size()};
  sigaltstack(&stack, &previous_);
  // The thread inherits its creator's mask, and programs often block everything there.
  sigset_t needed;
  sigemptyset(&needed);
  sigaddset(&needed, SIGSEGV);
  if (preempt_signal != 0) sigaddset(&needed, preempt_signal);
  pthread_sigmask(SIG_UNBLOCK, &needed, nullptr);
}

SignalStack::~SignalStack() { sigaltstack(&previous_, nullptr); }

}  // namespace weft::internal
