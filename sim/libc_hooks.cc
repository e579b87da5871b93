#include "weft/sim/libc_hooks.h"

#include <dlfcn.h>
#include <pthread.h>
#include <threads.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>

// Clang links a sanitizer into the program itself, where dlsym() would pass it by.
#define WEFT_INTERCEPTOR(name) \
  [[gnu::weak]] decltype(name) intercepted_##name __asm__("__interceptor_" #name)
WEFT_INTERCEPTOR(clock_gettime);
WEFT_INTERCEPTOR(pthread_create);
WEFT_INTERCEPTOR(pthread_mutex_lock);
WEFT_INTERCEPTOR(pthread_mutex_trylock);
WEFT_INTERCEPTOR(pthread_mutex_unlock);

// The definition that ours has displaced.
#define WEFT_REAL(name)                                 \
  (&intercepted_##name != nullptr ? &intercepted_##name \
                                  : next_definition<decltype(&name), __LINE__>(#name))

namespace weft::internal::simulation {
namespace {

constexpr std::int64_t kBillion = 1'000'000'000;
constexpr std::time_t kRealTimeAhead = 946'598'400;  // So that each run begins with the year 2000.

[[gnu::tls_model("initial-exec")]] constinit thread_local LibcView* view = nullptr;

// With no guard, which would take a mutex, and no std::atomic, whose inline functions the linker
// may take from an instrumented file.
template <typename Function, int Use>
Function next_definition(const char* name) {
  static constinit void* known = nullptr;
  void* found = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (found == nullptr) __atomic_store_n(&known, found = dlsym(RTLD_NEXT, name), __ATOMIC_RELAXED);
  return reinterpret_cast<Function>(found);
}

bool read_virtual_clock(clockid_t clock, timespec& time) {
  const bool is_real_time = clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE;
  const bool is_steady = clock == CLOCK_MONOTONIC || clock == CLOCK_MONOTONIC_COARSE ||
                         clock == CLOCK_MONOTONIC_RAW || clock == CLOCK_BOOTTIME;
  if (view == nullptr || !(is_real_time || is_steady)) return false;
  time.tv_sec = view->nanoseconds / kBillion + (is_real_time ? kRealTimeAhead : 0);
  time.tv_nsec = view->nanoseconds % kBillion;
  return true;
}

int count_lock(int error) {
  if (view != nullptr && error == 0) ++view->mutexes_held;
  return error;
}

}  // namespace

void LibcView::install(LibcView* installed) { view = installed; }

}  // namespace weft::internal::simulation

using weft::internal::simulation::count_lock;
using weft::internal::simulation::next_definition;
using weft::internal::simulation::read_virtual_clock;
using weft::internal::simulation::view;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's are reserved.
extern "C" {

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  return read_virtual_clock(clock, *time) ? 0 : WEFT_REAL(clock_gettime)(clock, time);
}

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                   void* argument) noexcept {
  if (view != nullptr) view->on_thread_start();
  return WEFT_REAL(pthread_create)(thread, attributes, start, argument);
}

pthread_t pthread_self() noexcept {
  if (view != nullptr) view->asked_for_thread_id = true;
  return thrd_current();
}

int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  return count_lock(WEFT_REAL(pthread_mutex_trylock)(mutex));
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  if (view != nullptr) {
    if (const int error = pthread_mutex_trylock(mutex); error != EBUSY) return error;
    view->on_busy_mutex();
  }
  return count_lock(WEFT_REAL(pthread_mutex_lock)(mutex));
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  if (view != nullptr && view->mutexes_held > 0) --view->mutexes_held;
  return WEFT_REAL(pthread_mutex_unlock)(mutex);
}

[[noreturn]] void __assert_fail(const char* condition, const char* file, unsigned line,
                                const char* function) noexcept {
  if (view != nullptr) view->on_failed_assert(condition, file, line);
  next_definition<decltype(&__assert_fail), __LINE__>("__assert_fail")(condition, file, line,
                                                                       function);
  std::abort();
}

}  // extern "C"
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
