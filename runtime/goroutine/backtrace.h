// The calls that a stopped context is in, read from any thread.
//
// It uses the tables that C++ exceptions use, so it needs no frame pointers. It allocates nothing.
// With glibc 2.35 and GCC 12's libgcc or later it takes no lock either, once a first backtrace has
// readied the unwinder; older ones take the loader's.
//
// A context may have stopped on a stack of the user's, whose outermost return address can be
// anything. The unwinder reads what that points to, so a walk expects faults, and ends at one.

#ifndef WEFT_RUNTIME_GOROUTINE_BACKTRACE_H_
#define WEFT_RUNTIME_GOROUTINE_BACKTRACE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/runtime/goroutine/context.h"

namespace weft::internal {

class Backtrace {
 public:
  static constexpr std::size_t kMostFrames = 64;

  // The context that saved `frame` must not go on meanwhile.
  void take(const SavedFrame& frame);

  // Return addresses, the innermost first. A deeper stack loses its outermost.
  std::span<const std::uintptr_t> frames() const { return std::span(frames_).first(size_); }

 private:
  std::size_t size_ = 0;
  std::array<std::uintptr_t, kMostFrames> frames_{};
};

// Whether all the calls of the context that saved `frame` lie on `stack`, each above the last, up
// to its very top. Only then is the rest of `stack` dead: a context that has moved to a buffer
// inside its stack has live frames below that. Where the unwinder cannot tell, the answer is no. It
// is fooled only by inline assembly that moves the stack pointer up within its own frame.
bool calls_fill_stack_above(const SavedFrame& frame, std::span<const std::byte> stack);

// For the handler of SIGSEGV. Returns only if the calling thread is not walking a stack.
void end_walk_at_fault();

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_BACKTRACE_H_
