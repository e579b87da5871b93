// Sharing signals with the program. weft's handlers take only what is theirs, and pass the rest to
// whatever was installed before them.

#ifndef WEFT_BASE_OS_SIGNALS_H_
#define WEFT_BASE_OS_SIGNALS_H_

#include <array>
#include <csignal>
#include <cstddef>
#include <cstdint>

namespace weft::internal {

// Handles a signal while it lives. The last one for a signal puts the earlier handler back.
class SignalHandler {
 public:
  // Returns whether the signal was weft's. It runs on the thread's signal stack, if it has one.
  using Filter = bool (*)(const siginfo_t& info);

  // A taker's filter picks out weft's own signals, which must interrupt no system call. A watcher's
  // sees those that are left for the program, and they then have no default action.
  enum class Role : bool { kTaker, kWatcher };

  // Signal 0 installs nothing. Two kinds of taker and one of watcher may share a signal.
  SignalHandler(int signal, Filter filter, Role role = Role::kTaker);
  ~SignalHandler();
  SignalHandler(const SignalHandler&) = delete;
  SignalHandler& operator=(const SignalHandler&) = delete;

 private:
  int signal_;
  Role role_;
};

// How many of `signal` the takers have left for the program, modulo 2^32. Each is counted before
// the watchers' filter runs. One that a watcher spared its default action is in any count that is
// read after that watcher's destructor, even if its handler still runs on another thread.
std::uint32_t arrivals_of(int signal);

// For the calling thread. Safe in a signal handler.
void unblock_signal(int signal);

// Readies the calling thread for weft's signals while it lives: a goroutine's stack may be small or
// overflowed, so handlers get one of their own.
class SignalStack {
 public:
  // Keep it out of any frame: -fstack-clash-protection would touch each of its pages.
  using Memory = std::array<std::byte, std::size_t{128} << 10>;

  SignalStack(Memory& memory, int preempt_signal);
  ~SignalStack();
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;

 private:
  stack_t previous_{};
};

}  // namespace weft::internal

#endif  // WEFT_BASE_OS_SIGNALS_H_
