// The sanitizers' fiber interfaces, as weak symbols. They are looked for at run time, so that a
// program built with a sanitizer works with a weft that was built without it.

#ifndef WEFT_RUNTIME_GOROUTINE_SANITIZER_HOOKS_H_
#define WEFT_RUNTIME_GOROUTINE_SANITIZER_HOOKS_H_

#include <cstddef>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
[[gnu::weak]] void __sanitizer_start_switch_fiber(void** fake_stack, const void* bottom,
                                                  std::size_t size);
[[gnu::weak]] void __sanitizer_finish_switch_fiber(void* fake_stack, const void** old_bottom,
                                                   std::size_t* old_size);
[[gnu::weak]] void __asan_unpoison_memory_region(const volatile void* address, std::size_t size);
[[gnu::weak]] void __lsan_disable();
[[gnu::weak]] void __lsan_enable();
[[gnu::weak]] void* __tsan_get_current_fiber();
[[gnu::weak]] void* __tsan_create_fiber(unsigned flags);
[[gnu::weak]] void __tsan_destroy_fiber(void* fiber);
[[gnu::weak]] void __tsan_switch_to_fiber(void* fiber, unsigned flags);
[[gnu::weak]] void __tsan_set_fiber_name(void* fiber, const char* name);
[[gnu::weak]] void __tsan_acquire(void* address);
[[gnu::weak]] void __tsan_release(void* address);
[[gnu::weak]] void AnnotateBenignRaceSized(const char* file, int line, const volatile void* address,
                                           std::size_t size, const char* description);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace weft::internal {

inline bool under_asan() { return __sanitizer_start_switch_fiber != nullptr; }
inline bool under_tsan() { return __tsan_switch_to_fiber != nullptr; }

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_SANITIZER_HOOKS_H_
