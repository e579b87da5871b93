#include "weft/sim/libc_hooks.h"

#include <cxxabi.h>
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <threads.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <ctime>
#include <limits>

// Clang links a sanitizer into the program itself, where dlsym() would pass it by.
#define WEFT_INTERCEPTOR(name) \
  [[gnu::weak]] decltype(name) intercepted_##name __asm__("__interceptor_" #name)
WEFT_INTERCEPTOR(abort);
WEFT_INTERCEPTOR(clock_gettime);
WEFT_INTERCEPTOR(clock_nanosleep);
WEFT_INTERCEPTOR(nanosleep);
WEFT_INTERCEPTOR(sleep);
WEFT_INTERCEPTOR(usleep);
WEFT_INTERCEPTOR(pthread_once);
WEFT_INTERCEPTOR(pthread_rwlock_rdlock);
WEFT_INTERCEPTOR(pthread_rwlock_tryrdlock);
WEFT_INTERCEPTOR(pthread_rwlock_trywrlock);
WEFT_INTERCEPTOR(pthread_rwlock_unlock);
WEFT_INTERCEPTOR(pthread_rwlock_wrlock);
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

bool sleep_virtually(std::int64_t seconds, std::int64_t nanoseconds) {
  constexpr std::int64_t kLongest = std::numeric_limits<std::int64_t>::max();
  return view != nullptr &&
         view->on_sleep(seconds < kLongest / kBillion ? seconds * kBillion + nanoseconds
                                                      : kLongest);
}

void count_lock() {
  if (view != nullptr) ++view->ties.locks;
}

void count_unlock() {
  if (view != nullptr && view->ties.locks > 0) --view->ties.locks;
}

// The count is up for all the time that the lock is taken, since a signal handler reads it.
template <typename Lock>
int take(int (*real)(Lock*), Lock* lock) {
  count_lock();
  const int error = real(lock);
  if (error != 0) count_unlock();
  return error;
}

template <typename Lock>
int give_back(int (*real)(Lock*), Lock* lock) {
  const int error = real(lock);
  count_unlock();
  return error;
}

// A C++ library that is linked statically has no guard functions beside ours. Then a guard's first
// byte says that it is done, as the ABI has it, and its second is a spin lock.
int acquire_guard(__cxxabiv1::__guard* guard) {
  auto* const bytes = reinterpret_cast<char*>(guard);
  // Unmodelled: no model runs a hook. It takes the spin lock.
  while (__atomic_test_and_set(bytes + 1, __ATOMIC_ACQUIRE)) sched_yield();
  if (__atomic_load_n(bytes, __ATOMIC_RELAXED) == 0) return 1;
  // Unmodelled: no model runs a hook. It gives the lock back.
  __atomic_clear(bytes + 1, __ATOMIC_RELEASE);
  return 0;
}

void end_guard(void (*real)(__cxxabiv1::__guard*), __cxxabiv1::__guard* guard, bool done) {
  count_unlock();
  if (real != nullptr) return real(guard);
  auto* const bytes = reinterpret_cast<char*>(guard);
  // Unmodelled: no model runs a hook. With the acquire that the compiler puts before each use.
  __atomic_store_n(bytes, done ? 1 : 0, __ATOMIC_RELEASE);
  // Unmodelled: no model runs a hook. It gives the lock back.
  __atomic_clear(bytes + 1, __ATOMIC_RELEASE);
}

}  // namespace

void LibcView::install(LibcView* installed) { view = installed; }

}  // namespace weft::internal::simulation

using namespace weft::internal::simulation;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the library's are reserved.
extern "C" {

int clock_gettime(clockid_t clock, timespec* time) noexcept {
  return read_virtual_clock(clock, *time) ? 0 : WEFT_REAL(clock_gettime)(clock, time);
}

int clock_nanosleep(clockid_t clock, int flags, const timespec* time, timespec* left) {
  timespec from{};
  const bool is_known = (flags & TIMER_ABSTIME) == 0 || read_virtual_clock(clock, from);
  return is_known && sleep_virtually(time->tv_sec - from.tv_sec, time->tv_nsec - from.tv_nsec)
             ? 0
             : WEFT_REAL(clock_nanosleep)(clock, flags, time, left);
}

int nanosleep(const timespec* span, timespec* left) {
  return sleep_virtually(span->tv_sec, span->tv_nsec) ? 0 : WEFT_REAL(nanosleep)(span, left);
}

int usleep(useconds_t span) {
  return sleep_virtually(0, std::int64_t{span} * 1000) ? 0 : WEFT_REAL(usleep)(span);
}

unsigned sleep(unsigned span) { return sleep_virtually(span, 0) ? 0 : WEFT_REAL(sleep)(span); }

int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*start)(void*),
                   void* argument) noexcept {
  if (view != nullptr) view->on_thread_start();
  return WEFT_REAL(pthread_create)(thread, attributes, start, argument);
}

pthread_t pthread_self() noexcept {
  if (view != nullptr && view->ties.pins == 0) view->asked_for_thread_id = true;
  return thrd_current();
}

int pthread_mutex_trylock(pthread_mutex_t* mutex) noexcept {
  return take(WEFT_REAL(pthread_mutex_trylock), mutex);
}

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  if (view != nullptr) {
    if (const int error = pthread_mutex_trylock(mutex); error != EBUSY) return error;
    view->on_busy_mutex();
  }
  return take(WEFT_REAL(pthread_mutex_lock), mutex);
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  return give_back(WEFT_REAL(pthread_mutex_unlock), mutex);
}

int pthread_rwlock_rdlock(pthread_rwlock_t* lock) noexcept {
  return take(WEFT_REAL(pthread_rwlock_rdlock), lock);
}

int pthread_rwlock_tryrdlock(pthread_rwlock_t* lock) noexcept {
  return take(WEFT_REAL(pthread_rwlock_tryrdlock), lock);
}

int pthread_rwlock_wrlock(pthread_rwlock_t* lock) noexcept {
  return take(WEFT_REAL(pthread_rwlock_wrlock), lock);
}

int pthread_rwlock_trywrlock(pthread_rwlock_t* lock) noexcept {
  return take(WEFT_REAL(pthread_rwlock_trywrlock), lock);
}

int pthread_rwlock_unlock(pthread_rwlock_t* lock) noexcept {
  return give_back(WEFT_REAL(pthread_rwlock_unlock), lock);
}

int pthread_once(pthread_once_t* once, void (*function)()) {
  const struct Held {
    Held() { count_lock(); }
    ~Held() { count_unlock(); }
  } held;
  return WEFT_REAL(pthread_once)(once, function);
}

void abort() noexcept {
  if (view != nullptr) view->on_abort();
  WEFT_REAL(abort)();
  __builtin_trap();
}

[[gnu::noreturn]] void __assert_fail(const char* condition, const char* file, unsigned line,
                                     const char* function) noexcept {
  if (view != nullptr) view->on_failed_assert(condition, file, line);
  next_definition<decltype(&__assert_fail), __LINE__>("__assert_fail")(condition, file, line,
                                                                       function);
  std::abort();
}

}  // extern "C"

// Weak, because Clang's ThreadSanitizer puts its own into the program.
namespace __cxxabiv1 {
extern "C" {

[[gnu::weak]] int __cxa_guard_acquire(__guard* guard) {
  const auto real = next_definition<int (*)(__guard*), __LINE__>("__cxa_guard_acquire");
  const int is_first = (real != nullptr ? real : acquire_guard)(guard);
  if (is_first != 0) count_lock();
  return is_first;
}

[[gnu::weak]] void __cxa_guard_release(__guard* guard) noexcept {
  end_guard(next_definition<void (*)(__guard*), __LINE__>("__cxa_guard_release"), guard, true);
}

[[gnu::weak]] void __cxa_guard_abort(__guard* guard) noexcept {
  end_guard(next_definition<void (*)(__guard*), __LINE__>("__cxa_guard_abort"), guard, false);
}

}  // extern "C"
}  // namespace __cxxabiv1
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
