// Sharing signals with the program. weft's handlers take only what is theirs, and pass the rest to
// whatever was installed before them.

#ifndef WEFT_RUNTIME_SIGNALS_H_
#define WEFT_RUNTIME_SIGNALS_H_

#include <array>
#include <csignal>
#include <cstddef>

namespace weft::internal {

// Handles a signal while it lives. The last one for a signal puts the earlier handler back.
class SignalHandler {
 public:
  // Returns whether the signal was weft's. It runs on the thread's signal stack, if it has one.
  using Filter = bool (*)(const siginfo_t& info);

  // Whether a signal that is passed on, and finds no earlier handler, has its default action.
  enum class Default : bool { kKept, kSuppressed };

  // Signal 0 installs nothing. Runtimes may share a signal, with the same filter or another.
  SignalHandler(int signal, Filter filter, Default default_action = Default::kKept);
  ~SignalHandler();
  SignalHandler(const SignalHandler&) = delete;
  SignalHandler& operator=(const SignalHandler&) = delete;

 private:
  int signal_;
  Default default_;
};

// Readies the calling thread for weft's signals while it lives: a goroutine's stack may be small or
// overflowed, so handlers get one of their own, inside this object.
class SignalStack {
 public:
  explicit SignalStack(int preempt_signal);
  ~SignalStack();
  SignalStack(const SignalStack&) = delete;
  SignalStack& operator=(const SignalStack&) = delete;

 private:
  stack_t previous_{};
  alignas(16) std::array<std::byte, std::size_t{128} << 10> memory_;
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_SIGNALS_H_
