// The context switch and the stack guard. It is a plain program, with no test library, so that
// tools/test_aarch64 can cross-compile it and run it under an emulator.

#include <sys/wait.h>
#include <unistd.h>
#include <unwind.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <optional>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/base/tsan_view.h"
#include "weft/runtime/goroutine/backtrace.h"
#include "weft/runtime/goroutine/context.h"
#include "weft/runtime/goroutine/stack.h"

namespace weft::internal {
namespace {

// Runs a function on a stack of its own, a step at a time.
class Coroutine {
 public:
  explicit Coroutine(void (*body)(Coroutine&)) : body_(body) {
    check(pool_.take({&slot_, 1}) == 1, "no stack");
    own_.emplace(usable_stack(slot_, pool_.slot_size()), [](void* erased) {
      auto& self = *static_cast<Coroutine*>(erased);
      self.own_->arrive();
      self.body_(self);
      self.ended_ = true;
      self.own_->switch_to(self.caller_, nullptr, ExceptionState::of_this_thread(), true);
    });
  }

  bool step() {
    const TsanHidden hidden;
    caller_.switch_to(*own_, this, ExceptionState::of_this_thread());
    return !ended_;
  }
  void pause() { own_->switch_to(caller_, nullptr, ExceptionState::of_this_thread()); }
  std::byte* guard() const { return slot_.address(); }
  Context& context() { return *own_; }

 private:
  void (*body_)(Coroutine&);
  SlabPool pool_{stack_shape(256 << 10)};
  SlabSlot slot_;
  Context caller_;
  std::optional<Context> own_;
  bool ended_ = false;
};

// Keeps more values live across `between` than there are callee-saved registers of either kind.
template <int Depth = 12, typename Between>
[[gnu::always_inline]] inline double with_live_values(std::uint64_t seed, Between between) {
  std::uint64_t integer = seed * 31 + Depth;
  double real = static_cast<double>(integer) / 8;
  asm volatile("" : "+r"(integer), "+m"(real));
  real *= 2;
  double rest = 0;
  if constexpr (Depth == 0) {
    between();
  } else {
    rest = with_live_values<Depth - 1>(seed + 1, between);
  }
  return rest * 3 + real + static_cast<double>(integer);
}

void registers_survive_on_both_sides() {
  Coroutine other([](Coroutine& self) {
    check(with_live_values(1000, [&] { self.pause(); }) == with_live_values(1000, [] {}),
          "the coroutine lost a register");
  });
  for (const std::uint64_t seed : {1, 2}) {
    check(with_live_values(seed, [&] { other.step(); }) == with_live_values(seed, [] {}),
          "the caller lost a register");
  }
}

void a_new_stack_is_aligned_and_its_backtrace_ends() {
  Coroutine([](Coroutine&) {
    check(reinterpret_cast<std::uintptr_t>(__builtin_frame_address(0)) % 16 == 0, "misaligned");
    int frames = 0;
    const auto count = [](_Unwind_Context*, void* total) {
      return ++*static_cast<int*>(total) < 20 ? _URC_NO_REASON : _URC_NORMAL_STOP;
    };
    check(_Unwind_Backtrace(count, &frames) == _URC_END_OF_STACK, "the backtrace did not end");
  }).step();
}

constexpr int kNesting = 5;
std::uintptr_t nested_return_address = 0;

// Each frame has a size of its own, so it can be unwound only with the saved frame pointer.
WEFT_OPAQUE void nest(int depth, Coroutine& self, void (*innermost)(Coroutine&)) {
  void* room = __builtin_alloca(static_cast<std::size_t>(depth + 1) * 32);
  if (depth == 0) {
    nested_return_address = reinterpret_cast<std::uintptr_t>(__builtin_return_address(0));
    innermost(self);
  } else {
    nest(depth - 1, self, innermost);
  }
  asm volatile("" : : "r"(room) : "memory");
}

void check_nested_backtrace(Coroutine& coroutine) {
  Backtrace backtrace;
  backtrace.take(*coroutine.context().saved_frame());
  check(std::ranges::count(backtrace.frames(), nested_return_address) == kNesting,
        "the backtrace lacks the nested calls");
  check(backtrace.frames().back() - reinterpret_cast<std::uintptr_t>(&weft_stack_start) < 16,
        "the backtrace does not end where its stack starts");
}

void a_stopped_context_has_a_backtrace() {
  Coroutine other([](Coroutine& self) {
    nest(kNesting, self, [](Coroutine& self) {
      self.pause();
      self.context().call_as_stopped([&] { check_nested_backtrace(self); });
    });
  });
  other.step();
  check_nested_backtrace(other);
  check(!other.step(), "the coroutine did not end");
}

void exceptions_stay_with_their_context() {
  Coroutine other([](Coroutine& self) {
    try {
      throw 1;
    } catch (int) {
      self.pause();
      check(std::current_exception() != nullptr, "the coroutine lost its exception");
    }
  });
  other.step();
  check(std::current_exception() == nullptr, "the caller sees the coroutine's exception");
  check(!other.step(), "the coroutine did not end");
}

void both_ends_of_the_guard_fault() {
  const Coroutine unstarted([](Coroutine&) {});
  for (const std::size_t offset : {std::size_t{0}, kStackGuard - 1}) {
    if (fork() == 0) {
      std::signal(SIGSEGV, [](int) { _exit(0); });
      *static_cast<volatile std::byte*>(unstarted.guard() + offset) = {};
      _exit(1);
    }
    int status = -1;
    wait(&status);
    check(status == 0, "the guard can be written");
  }
}

}  // namespace
}  // namespace weft::internal

int main() {
  weft::internal::registers_survive_on_both_sides();
  weft::internal::a_new_stack_is_aligned_and_its_backtrace_ends();
  weft::internal::a_stopped_context_has_a_backtrace();
  weft::internal::exceptions_stay_with_their_context();
  weft::internal::both_ends_of_the_guard_fault();
  std::puts("the switch works");
}
