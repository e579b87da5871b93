#include "weft/runtime/signals.h"

#include <pthread.h>

#include <mutex>

#include "weft/base/atomic.h"
#include "weft/base/errno_keeper.h"
#include "weft/base/lock.h"

namespace weft::internal {
namespace {

// Dispositions belong to the process, so this table does too. Written under `table_lock`, and
// `previous` only while our handler is not the installed one.
struct Entry {
  int users = 0;
  struct sigaction previous{};
  std::array<Atomic<SignalHandler::Filter>, 3> filters;
  Atomic<bool> previous_spent = false;  // It had SA_RESETHAND, and has run.
  Atomic<int> default_suppressors = 0;
};

constinit Lock table_lock;
constinit std::array<Entry, NSIG> table;

// Marks a signal that we are passing on. A handler that was installed over ours, chains to ours and
// was then itself covered by ours would otherwise pass it round for ever.
constexpr int kPassedOn = 0x77656674;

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

void pass_on(int signal, siginfo_t* info, void* context, bool default_suppressed) {
  Entry& entry = entry_for(signal);
  const struct sigaction& previous = entry.previous;
  const bool one_shot = (previous.sa_flags & SA_RESETHAND) != 0;
  if (previous.sa_handler == SIG_IGN && !is_fault(signal, *info)) return;
  if (previous.sa_handler == SIG_DFL || previous.sa_handler == SIG_IGN ||
      info->si_errno == kPassedOn || (one_shot && entry.previous_spent.exchange(true, relaxed))) {
    if (!default_suppressed) act_by_default(signal, *info);
    return;
  }
  sigset_t mask;
  pthread_sigmask(SIG_BLOCK, &previous.sa_mask, &mask);
  info->si_errno = kPassedOn;
  if ((previous.sa_flags & SA_SIGINFO) != 0) {
    previous.sa_sigaction(signal, info, context);
  } else {
    previous.sa_handler(signal);
  }
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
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
  const bool suppressed = entry_for(signal).default_suppressors.load(relaxed) != 0;
  if (!is_ours(signal, *info)) pass_on(signal, info, context, suppressed);
}

bool installed(int signal) {
  struct sigaction current{};
  sigaction(signal, nullptr, &current);
  return current.sa_sigaction == dispatch;
}

}  // namespace

SignalHandler::SignalHandler(int signal, Filter filter, Default default_action)
    : signal_(signal), default_(default_action) {
  if (signal == 0) return;
  const std::lock_guard guard(table_lock);
  Entry& entry = entry_for(signal);
  if (default_ == Default::kSuppressed) entry.default_suppressors.fetch_add(1, relaxed);
  for (auto& slot : entry.filters) {
    if (slot.load(relaxed) == nullptr) slot.store(filter, relaxed);
    if (slot.load(relaxed) == filter) break;
  }
  if (entry.users++ != 0 || installed(signal)) return;
  sigaction(signal, nullptr, &entry.previous);
  entry.previous_spent.store(false, relaxed);
  struct sigaction action{};
  action.sa_sigaction = dispatch;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESTART;
  sigaction(signal, &action, nullptr);
}

SignalHandler::~SignalHandler() {
  if (signal_ == 0) return;
  const std::lock_guard guard(table_lock);
  Entry& entry = entry_for(signal_);
  if (default_ == Default::kSuppressed) entry.default_suppressors.fetch_sub(1, relaxed);
  if (--entry.users != 0) return;
  if (installed(signal_)) sigaction(signal_, &entry.previous, nullptr);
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
