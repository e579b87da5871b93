#include "weft/runtime/goroutine/backtrace.h"

#include <pthread.h>
#include <unwind.h>

#include <csetjmp>
#include <csignal>

#include "weft/base/atomic.h"

// Calls `function(argument)` on this stack, but to an unwinder it seems called from `frame`.
extern "C" [[gnu::visibility("hidden")]] void weft_call_atop(void* argument,
                                                             void (*function)(void*),
                                                             const void* frame);

namespace weft::internal {
namespace {

// The walked context is kept waiting meanwhile, so a walk must not go on for long.
constexpr int kMostCallsFollowed = 2048;

using FaultExit = ThreadLocal<Backtrace, sigjmp_buf*>;

// Calls `visit(return_address, stack_pointer)` for each call, the innermost first, while it returns
// true.
template <typename Visit>
void walk(const SavedFrame& frame, Visit visit) {
  bool past_own_frames = false;
  auto step = [&](_Unwind_Context* context) {
    const std::uintptr_t address = _Unwind_GetIP(context);
    past_own_frames |= address == reinterpret_cast<std::uintptr_t>(frame.return_address);
    return !past_own_frames || (address != 0 && visit(address, _Unwind_GetCFA(context)));
  };
  static constexpr auto kStep = [](_Unwind_Context* context, void* erased) {
    return (*static_cast<decltype(step)*>(erased))(context) ? _URC_NO_REASON : _URC_END_OF_STACK;
  };

  sigset_t faults;
  sigset_t mask;
  sigemptyset(&faults);
  sigaddset(&faults, SIGSEGV);
  pthread_sigmask(SIG_UNBLOCK, &faults, &mask);
  if (sigjmp_buf exit; sigsetjmp(exit, /*savemask=*/0) == 0) {
    FaultExit::set(&exit);
    weft_call_atop(&step, [](void* erased) { _Unwind_Backtrace(kStep, erased); }, &frame);
  }
  FaultExit::set(nullptr);
  pthread_sigmask(SIG_SETMASK, &mask, nullptr);
}

}  // namespace

void Backtrace::take(const SavedFrame& frame) {
  size_ = 0;
  walk(frame, [this](std::uintptr_t return_address, std::uintptr_t /*stack_pointer*/) {
    frames_[size_++] = return_address;
    return size_ < frames_.size();
  });
}

bool calls_fill_stack_above(const SavedFrame& frame, std::span<const std::byte> stack) {
  const auto bottom = reinterpret_cast<std::uintptr_t>(stack.data());
  const std::uintptr_t top = bottom + stack.size();
  auto reached = reinterpret_cast<std::uintptr_t>(&frame);
  if (reached < bottom || reached >= top) return false;
  int calls = 0;
  walk(frame, [&](std::uintptr_t /*return_address*/, std::uintptr_t stack_pointer) {
    if (stack_pointer < reached) return false;
    reached = stack_pointer;
    return reached < top && ++calls < kMostCallsFollowed;
  });
  return reached == top;
}

void end_walk_at_fault() {
  if (sigjmp_buf* exit = FaultExit::get()) siglongjmp(*exit, 1);
}

}  // namespace weft::internal
