// How a goroutine holds the function that it runs.

#ifndef WEFT_RUNTIME_GOROUTINE_CLOSURE_H_
#define WEFT_RUNTIME_GOROUTINE_CLOSURE_H_

#include <cstddef>

namespace weft::internal {

// A closure up to this size lives in its goroutine, and a larger one on the heap.
inline constexpr std::size_t kClosureSize = 48;
inline constexpr std::size_t kClosureAlignment = 16;

// Runs the closure that is stored at `closure`, then destroys it.
using Body = void (*)(void* closure);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_CLOSURE_H_
