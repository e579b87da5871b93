#include "weft/base/os/signals.h"

#include <pthread.h>

#include <algorithm>
#include <mutex>
#include <optional>

#include "weft/base/atomic.h"
#include "weft/base/errno_keeper.h"
#include "weft/base/lock.h"
#include "weft/base/os/os_thread.h"

namespace weft::internal {
namespace {

// A disposition that ours has replaced.
struct Earlier {
  bool is_function() const { return action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN; }
  bool has(unsigned flag) const { return (static_cast<unsigned>(action.sa_flags) & flag) != 0; }

  struct sigaction action{};
  Atomic<bool> spent = false;  // It had SA_RESETHAND, and has run.
};

// A signal's watchers and its arrivals, in one word. So an arrival either precedes a watcher's end,
// and that watcher can see it, or follows it and does not rely on it. Nobody has to wait.
class Tally {
 public:
  void add_watcher() {
    // Release, with the acquire in arrive(): publishes the watcher's filter.
    // Unmodelled: no model runs a signal handler. One that missed the filter would wake no relay.
    word_.fetch_add(1, release);
  }
  void remove_watcher() { word_.fetch_sub(1, relaxed); }

  // Returns whether there is a watcher.
  bool arrive(std::uint64_t count) {
    // Acquire, with the release in add_watcher(). Release, with the acquire in arrivals().
    // Unmodelled: only a signal handler runs this.
    return word_.fetch_add(count * kArrival, acq_rel) % kArrival != 0;
  }

  std::uint32_t arrivals() const {
    // Acquire, with the release in arrive(): sees a receive that came before the signal.
    // Unmodelled: no model runs a signal handler. A relay would merge it with one already received.
    return static_cast<std::uint32_t>(word_.load(acquire) / kArrival);
  }
  int watchers() const { return static_cast<int>(word_.load(relaxed) % kArrival); }

 private:
  static constexpr std::uint64_t kArrival = std::uint64_t{1} << 32;

  Atomic<std::uint64_t> word_ = 0;
};

// Dispositions belong to the process, so this table does too. Written under `table_lock`, but for
// what handlers count.
//
// A handler that is installed over ours may chain to it, so ours cannot leave. If ours is then
// installed again, it stands in the chain twice, and each place passes on to its own layer. A
// handler that does not chain leaves a layer behind for good, so only the newest few are kept.
struct Entry {
  int top() const { return std::max(layers.load(relaxed), 1) - 1; }
  Earlier& layer(int index) { return earlier[static_cast<std::size_t>(index) % earlier.size()]; }

  int users = 0;
  std::array<Earlier, 4> earlier;
  Atomic<int> layers = 0;
  std::array<Atomic<SignalHandler::Filter>, 2> taker_filters;
  Atomic<SignalHandler::Filter> watcher_filter;
  Tally tally;
};

constinit Lock table_lock;
constinit std::array<Entry, NSIG> table;

// Where a signal goes after the filters. It is fixed when the signal arrives, because whoever a
// filter wakes may change the table at once, and it travels down the chain in si_errno.
struct Route {
  static constexpr int kMark = 0x77 << 24;
  static constexpr int kWatched = 1 << 23;
  static constexpr int kLayers = kWatched - 1;

  static std::optional<Route> read_from(const siginfo_t& info) {
    if ((info.si_errno & ~(kWatched | kLayers)) != kMark) return std::nullopt;
    return Route{info.si_errno & kLayers, (info.si_errno & kWatched) != 0};
  }
  void write_to(siginfo_t& info) const {
    info.si_errno = kMark | (watched ? kWatched : 0) | (layers_left & kLayers);
  }

  int layers_left = 0;
  bool watched = false;
};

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
    unblock_signal(signal);
  }
  if (earlier.has(SA_SIGINFO)) {
    earlier.action.sa_sigaction(signal, info, context);
  } else {
    earlier.action.sa_handler(signal);
  }
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

// Returns false if the signal is left with its default action.
bool pass_on(int signal, siginfo_t* info, void* context, Route route) {
  if (route.layers_left == 0) return false;
  Earlier& earlier = entry_for(signal).layer(--route.layers_left);
  if (earlier.action.sa_handler == SIG_IGN) return !is_fault(signal, *info);
  if (!earlier.is_function()) return false;
  if (earlier.has(SA_RESETHAND) && earlier.spent.exchange(true, relaxed)) return false;
  route.write_to(*info);
  call(earlier, signal, info, context);
  return true;
}

bool takes(const Atomic<SignalHandler::Filter>& slot, const siginfo_t& info) {
  const SignalHandler::Filter filter = slot.load(relaxed);
  return filter != nullptr && filter(info);
}

// Shows a new signal to the takers, and then to the watchers. It has no route if one took it.
std::optional<Route> admit(Entry& entry, const siginfo_t& info) {
  const int layers = entry.top() + 1;
  for (const auto& slot : entry.taker_filters) {
    if (takes(slot, info)) return std::nullopt;
  }
  // A signal for preemption may outlive its taker, and is still not the program's.
  const bool watched = entry.tally.arrive(OsThread::sent(info) ? 0 : 1);
  if (takes(entry.watcher_filter, info)) return std::nullopt;
  return Route{layers, watched};
}

void dispatch(int signal, siginfo_t* info, void* context) {
  const ErrnoKeeper keeper;
  std::optional<Route> route = Route::read_from(*info);
  if (!route) route = admit(entry_for(signal), *info);
  if (!route) return;
  if (!pass_on(signal, info, context, *route) && !route->watched) act_by_default(signal, *info);
}

bool installed(int signal) {
  struct sigaction current{};
  sigaction(signal, nullptr, &current);
  return current.sa_sigaction == dispatch;
}

// Makes ours the disposition, with the flags that its present users need.
void arm(int signal) {
  Entry& entry = entry_for(signal);
  const Earlier& earlier = entry.layer(entry.top());
  // A program whose own handler interrupts system calls may be waiting for that EINTR.
  const bool interrupts =
      entry.users == entry.tally.watchers() && earlier.is_function() && !earlier.has(SA_RESTART);
  struct sigaction action{};
  action.sa_sigaction = dispatch;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK | (interrupts ? 0 : SA_RESTART);
  sigaction(signal, &action, nullptr);
}

void install(int signal) {
  Entry& entry = entry_for(signal);
  Earlier& earlier = entry.layer(entry.layers.load(relaxed));
  sigaction(signal, nullptr, &earlier.action);
  earlier.spent.store(false, relaxed);
  entry.layers.fetch_add(1, relaxed);
  arm(signal);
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
    entry.watcher_filter.store(filter, relaxed);
    entry.tally.add_watcher();
  } else {
    const Filter first = entry.taker_filters[0].load(relaxed);
    entry.taker_filters[first == nullptr || first == filter ? 0 : 1].store(filter, relaxed);
  }
  ++entry.users;
  if (installed(signal)) {
    arm(signal);
  } else if (entry.users == 1) {
    install(signal);
  }
}

SignalHandler::~SignalHandler() {
  if (signal_ == 0) return;
  const std::lock_guard guard(table_lock);
  Entry& entry = entry_for(signal_);
  if (role_ == Role::kWatcher) entry.tally.remove_watcher();
  if (--entry.users != 0) {
    if (installed(signal_)) arm(signal_);
    return;
  }
  if (installed(signal_)) uninstall(signal_);
  for (auto& slot : entry.taker_filters) slot.store(nullptr, relaxed);
  entry.watcher_filter.store(nullptr, relaxed);
}

std::uint32_t arrivals_of(int signal) { return entry_for(signal).tally.arrivals(); }

void unblock_signal(int signal) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, signal);
  pthread_sigmask(SIG_UNBLOCK, &set, nullptr);
}

SignalStack::SignalStack(Memory& memory, int preempt_signal) {
  const stack_t stack{.ss_sp = memory.data(), .ss_flags = 0, .ss_size = memory.size()};
  sigaltstack(&stack, &previous_);
  // The thread inherits its creator's mask, and programs often block everything there.
  unblock_signal(SIGSEGV);
  if (preempt_signal != 0) unblock_signal(preempt_signal);
}

SignalStack::~SignalStack() { sigaltstack(&previous_, nullptr); }

}  // namespace weft::internal
