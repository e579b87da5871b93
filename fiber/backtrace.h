// The calls that a stopped context is in, read from any thread.
//
// It uses the tables that C++ exceptions use, so it needs no frame pointers. It allocates nothing.
// With glibc 2.35 and GCC 12's libgcc or later it takes no lock either, once a first backtrace has
// readied the unwinder; older ones take the loader's.

#ifndef WEFT_FIBER_BACKTRACE_H_
#define WEFT_FIBER_BACKTRACE_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/fiber/context.h"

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

}  // namespace weft::internal

#endif  // WEFT_FIBER_BACKTRACE_H_
