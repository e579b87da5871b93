#include "weft/fiber/backtrace.h"

#include <unwind.h>

// Calls `function(argument)` on this stack, but to an unwinder it seems called from `frame`.
extern "C" [[gnu::visibility("hidden")]] void weft_call_atop(void* argument,
                                                             void (*function)(void*),
                                                             const void* frame);

namespace weft::internal {
namespace {

struct Walk {
  std::uintptr_t innermost;  // The frames before this one are the walker's own.
  std::span<std::uintptr_t> out;
  std::size_t size = 0;
};

_Unwind_Reason_Code note_frame(_Unwind_Context* context, void* erased) {
  Walk& walk = *static_cast<Walk*>(erased);
  const std::uintptr_t address = _Unwind_GetIP(context);
  if (address != 0 && (walk.size != 0 || address == walk.innermost)) {
    walk.out[walk.size++] = address;
  }
  return walk.size < walk.out.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

}  // namespace

void Backtrace::take(const SavedFrame& frame) {
  Walk walk{.innermost = reinterpret_cast<std::uintptr_t>(frame.return_address), .out = frames_};
  weft_call_atop(&walk, [](void* erased) { _Unwind_Backtrace(note_frame, erased); }, &frame);
  size_ = walk.size;
}

}  // namespace weft::internal
