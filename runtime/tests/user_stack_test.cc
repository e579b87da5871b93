// A goroutine may wait while it runs on a stack of the user's, as coroutine libraries have it do.

#include <gtest/gtest.h>
#include <ucontext.h>

#include <algorithm>
#include <array>
#include <span>
#include <sstream>

#include "weft/channel/chan.h"
#include "weft/runtime/goroutine/slab_pool.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/tests/test_support.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;

constexpr std::size_t kSize = 64 << 10;
constexpr std::byte kMark{0x5a};

// Returns the pages that it has used.
[[gnu::noinline]] std::span<std::byte> use_stack() {
  auto* const memory = static_cast<std::byte*>(__builtin_alloca(kSize));
  std::fill_n(memory, kSize, kMark);
  auto address = reinterpret_cast<std::uintptr_t>(memory);
  asm volatile("" : "+r"(address) : : "memory");
  return {reinterpret_cast<std::byte*>(address + -address % page_size()), kSize / 2};
}

// Parks the caller until the janitor has trimmed two goroutines that parked after it.
void wait_through_a_trim() {
  const Chan<int> trimmed;
  const auto watch = [trimmed] {
    for (int round = 0; round < 2; ++round) {
      const Chan<std::span<std::byte>> used(1);
      const Chan<int> gate;
      go([=] {
        used.send(use_stack());
        gate.recv();
      });
      const std::span<std::byte> pages = *used.recv();
      EXPECT_TRUE(blocking([&] { return eventually([&] { return !has_resident_pages(pages); }); }));
      gate.close();
    }
    std::ostringstream dump;
    dump_goroutines(dump);
    EXPECT_NE(dump.str().find("waiting on channel receive"), std::string::npos);
    trimmed.close();
  };
  go(watch);
  trimmed.recv();
}

void wait_on_context(std::span<std::byte> stack) {
  ucontext_t outer;
  ucontext_t inner;
  getcontext(&inner);
  inner.uc_stack = {.ss_sp = stack.data(), .ss_flags = 0, .ss_size = stack.size()};
  inner.uc_link = &outer;
  makecontext(&inner, wait_through_a_trim, 0);
  swapcontext(&outer, &inner);
}

#ifdef __x86_64__
// Calls `function` with its stack pointer at `top`. The first tells the unwinder the way back to
// its caller's stack, and the second leaves it a return address that points nowhere.
extern "C" void call_with_link(void (*function)(), void* top);
extern "C" void call_with_junk(void (*function)(), void* top);
asm(R"(
.pushsection .text
call_with_link:
  .cfi_startproc
  pushq %rbp
  .cfi_def_cfa_offset 16
  .cfi_offset %rbp, -16
  movq %rsp, %rbp
  .cfi_def_cfa_register %rbp
  movq %rsi, %rsp
  callq *%rdi
  leave
  ret
  .cfi_endproc
call_with_junk:
  .cfi_startproc
  pushq %rbp
  movq %rsp, %rbp
  movq %rsi, %rsp
  pushq $-2
  pushq $-2
  callq *%rdi
  leave
  ret
  .cfi_endproc
.popsection
)");

void wait_with_link(std::span<std::byte> stack) {
  call_with_link(wait_through_a_trim, stack.data() + stack.size());
}
void wait_with_junk(std::span<std::byte> stack) {
  call_with_junk(wait_through_a_trim, stack.data() + stack.size());
}
constexpr std::array kWays = {wait_on_context, wait_with_link, wait_with_junk};
#else
constexpr std::array kWays = {wait_on_context};
#endif

class UserStack : public testing::TestWithParam<void (*)(std::span<std::byte>)> {
 protected:
  // Its own frame is live meanwhile.
  [[gnu::noinline]] static void wait_on(std::span<std::byte> stack) {
    std::array<std::byte, kSize> live;
    live.fill(kMark);
    asm volatile("" : : "r"(live.data()) : "memory");
    GetParam()(stack);
    EXPECT_EQ(std::ranges::count(live, kMark), kSize);
  }

  static constexpr Options kEagerJanitor = {.procs = 1, .idle_release = 10ms};
};
INSTANTIATE_TEST_SUITE_P(Ways, UserStack, testing::ValuesIn(kWays));

TEST_P(UserStack, AboveTheGoroutinesLosesNothingInBetween) {
  // A new mapping lies below the older ones, and the main thread's stack above them all.
  alignas(16) std::array<std::byte, 2 * kSize> memory;
  memory.fill(kMark);
  run([&] { wait_on(std::span(memory).last(kSize)); }, kEagerJanitor);
  EXPECT_EQ(std::ranges::count(std::span(memory).first(kSize), kMark), kSize);
}

TEST_P(UserStack, BelowTheGoroutinesLosesNothing) {
  alignas(16) static std::array<std::byte, kSize> memory;
  run([&] { wait_on(memory); }, kEagerJanitor);
}

TEST_P(UserStack, InsideTheGoroutinesLosesNoFrameBelowIt) {
  const auto main = [] {
    alignas(16) std::array<std::byte, kSize> memory{};
    wait_on(memory);
  };
  run(main, kEagerJanitor);
}

}  // namespace
}  // namespace weft::internal
