// With -fsanitize=thread, GCC and Clang call a hook for each load, store and atomic operation. The
// traced designs are compiled that way, and linked with these hooks instead of the sanitizer's. So
// any queue's accesses can be counted, unchanged, on a machine with no performance counters.

#include "weft/bench/queues/access_trace.h"

#include <pthread.h>

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <utility>

namespace weft::bench {
namespace {

thread_local LineDirectory* directory = nullptr;
thread_local int this_thread = 0;

void note(const volatile void* address, std::size_t size, Access access) {
  // The directory's own code may be a traced copy of a standard template.
  if (LineDirectory* lines = std::exchange(directory, nullptr)) {
    lines->record(this_thread, reinterpret_cast<std::uintptr_t>(address), size, access);
    directory = lines;
  }
}

void note_copy(void* to, const void* from, std::size_t size) {
  note(from, size, Access::kRead);
  note(to, size, Access::kWrite);
}

// One thread runs at a time, so an atomic operation can be done plainly. Returns the old value.
template <typename T, typename Change>
T update(volatile T* cell, Change change) {
  note(cell, sizeof(T), Access::kLockedWrite);
  const T old = *cell;
  *cell = static_cast<T>(change(old));
  return old;
}

template <typename T>
T compare_exchange(volatile T* cell, T expected, T desired) {
  return update(cell, [&](T old) { return old == expected ? desired : old; });
}

}  // namespace

AccessTrace::AccessTrace(LineDirectory& lines, int thread) {
  directory = &lines;
  this_thread = thread;
}

AccessTrace::~AccessTrace() { directory = nullptr; }

// NOLINTBEGIN: the compilers fix these names and signatures.
#define WEFT_PLAIN_HOOKS(bytes)                                                   \
  void __tsan_read##bytes(void* at) { note(at, bytes, Access::kRead); }           \
  void __tsan_write##bytes(void* at) { note(at, bytes, Access::kWrite); }         \
  void __tsan_unaligned_read##bytes(void* at) { note(at, bytes, Access::kRead); } \
  void __tsan_unaligned_write##bytes(void* at) { note(at, bytes, Access::kWrite); }

#define WEFT_UPDATE_HOOK(bits, T, name, result)                        \
  T __tsan_atomic##bits##_##name(volatile T* at, T value, int) {       \
    return update(at, [&]([[maybe_unused]] T old) { return result; }); \
  }

#define WEFT_CAS_HOOK(bits, T, name)                                                   \
  int __tsan_atomic##bits##_##name(volatile T* at, T* expected, T desired, int, int) { \
    const T wanted = *expected;                                                        \
    *expected = compare_exchange(at, wanted, desired);                                 \
    return *expected == wanted;                                                        \
  }

#define WEFT_ATOMIC_HOOKS(bits, T)                                                                \
  T __tsan_atomic##bits##_load(const volatile T* at, int) {                                       \
    note(at, sizeof(T), Access::kRead);                                                           \
    return *at;                                                                                   \
  }                                                                                               \
  void __tsan_atomic##bits##_store(volatile T* at, T value, int order) {                          \
    note(at, sizeof(T), order == __ATOMIC_SEQ_CST ? Access::kLockedWrite : Access::kWrite);       \
    *at = value;                                                                                  \
  }                                                                                               \
  T __tsan_atomic##bits##_compare_exchange_val(volatile T* at, T expected, T desired, int, int) { \
    return compare_exchange(at, expected, desired);                                               \
  }                                                                                               \
  WEFT_CAS_HOOK(bits, T, compare_exchange_strong)                                                 \
  WEFT_CAS_HOOK(bits, T, compare_exchange_weak)                                                   \
  WEFT_UPDATE_HOOK(bits, T, exchange, value)                                                      \
  WEFT_UPDATE_HOOK(bits, T, fetch_add, old + value)                                               \
  WEFT_UPDATE_HOOK(bits, T, fetch_sub, old - value)                                               \
  WEFT_UPDATE_HOOK(bits, T, fetch_and, old& value)                                                \
  WEFT_UPDATE_HOOK(bits, T, fetch_or, old | value)                                                \
  WEFT_UPDATE_HOOK(bits, T, fetch_xor, old ^ value)

extern "C" {

WEFT_PLAIN_HOOKS(1)
WEFT_PLAIN_HOOKS(2)
WEFT_PLAIN_HOOKS(4)
WEFT_PLAIN_HOOKS(8)
WEFT_PLAIN_HOOKS(16)
WEFT_ATOMIC_HOOKS(8, std::uint8_t)
WEFT_ATOMIC_HOOKS(16, std::uint16_t)
WEFT_ATOMIC_HOOKS(32, std::uint32_t)
WEFT_ATOMIC_HOOKS(64, std::uint64_t)
WEFT_ATOMIC_HOOKS(128, __uint128_t)

void __tsan_init() {}
void __tsan_func_entry(void*) {}
void __tsan_func_exit() {}
void __tsan_vptr_read(void*) {}
void __tsan_vptr_update(void*, void*) {}
void __tsan_atomic_signal_fence(int) {}
void __tsan_atomic_thread_fence(int order) {
  if (directory != nullptr && order == __ATOMIC_SEQ_CST) directory->record_fence();
}
void __tsan_read_range(void* at, std::size_t size) { note(at, size, Access::kRead); }
void __tsan_write_range(void* at, std::size_t size) { note(at, size, Access::kWrite); }
void* __tsan_memcpy(void* to, const void* from, std::size_t size) {
  note_copy(to, from, size);
  return std::memcpy(to, from, size);
}
void* __tsan_memmove(void* to, const void* from, std::size_t size) {
  note_copy(to, from, size);
  return std::memmove(to, from, size);
}
void* __tsan_memset(void* to, int byte, std::size_t size) {
  note(to, size, Access::kWrite);
  return std::memset(to, byte, size);
}

// The C library is not traced, so the traced build renames these two calls. Each counts as the one
// locked instruction that it is when nobody waits.
int weft_traced_mutex_lock(pthread_mutex_t* mutex) {
  note(mutex, sizeof(int), Access::kLockedWrite);
  return pthread_mutex_lock(mutex);
}
int weft_traced_mutex_unlock(pthread_mutex_t* mutex) {
  note(mutex, sizeof(int), Access::kLockedWrite);
  return pthread_mutex_unlock(mutex);
}

}  // extern "C"
// NOLINTEND

}  // namespace weft::bench
