// What ThreadSanitizer is shown of the runtime. In any other build all of this compiles to nothing.
//
// Two goroutines that pass through one thread, queue or pool are ordered by the scheduler, but only
// by luck, and TSan would take that as proof that they do not race. So there are two views:
//
//   - Goroutines, the default. Each is a thread of its own to TSan, and the scheduler's accesses
//     and synchronisation are hidden. What is left are the orders that weft promises: a start after
//     its go(), a wait's return after its wake, and a runtime's end after its goroutines'.
//   - Threads. Nothing is hidden, and a switch orders the two sides. This view checks the scheduler
//     itself, and suits a program whose goroutines share heap data through a thread_local.
//
// TSan keeps no record of a hidden access. So scheduler data may be read anywhere, but is written
// only in a TsanHidden scope. Channels and sync/ are never hidden.

#ifndef WEFT_BASE_TSAN_VIEW_H_
#define WEFT_BASE_TSAN_VIEW_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string_view>

#include "weft/base/config.h"

namespace weft::internal {

// TSan's annotations, under names of our own: Abseil declares them too, as if they were locks.
void tsan_ignore_accesses(const char* file, int line) __asm__("AnnotateIgnoreReadsBegin");
void tsan_heed_accesses(const char* file, int line) __asm__("AnnotateIgnoreReadsEnd");
void tsan_ignore_sync(const char* file, int line) __asm__("AnnotateIgnoreSyncBegin");
void tsan_heed_sync(const char* file, int line) __asm__("AnnotateIgnoreSyncEnd");
void tsan_acquire(const char* file, int line, const void* address) __asm__("AnnotateHappensAfter");

inline constexpr const char* kTsanViewVariable = "WEFT_TSAN_VIEW";

enum class TsanView : std::uint8_t { kGoroutines, kThreads, kUnknown };

// The environment's choice, as of the first call.
inline TsanView tsan_view() {
  static const TsanView view = [] {
    const char* text = std::getenv(kTsanViewVariable);  // NOLINT(concurrency-mt-unsafe)
    const std::string_view name = text != nullptr ? text : "";
    if (name.empty() || name == "goroutines") return TsanView::kGoroutines;
    return name == "threads" ? TsanView::kThreads : TsanView::kUnknown;
  }();
  return view;
}

inline bool tsan_views_goroutines() { return kTsan && tsan_view() == TsanView::kGoroutines; }

// While one lives, TSan sees nothing that the calling goroutine or thread does. Scopes nest.
class TsanHidden {
 public:
  TsanHidden() { begin(); }
  ~TsanHidden() { end(); }
  TsanHidden(const TsanHidden&) = delete;
  TsanHidden& operator=(const TsanHidden&) = delete;

  static void begin() {
    if constexpr (kTsan) {
      if (!tsan_views_goroutines()) return;
      tsan_ignore_accesses(__FILE__, __LINE__);
      tsan_ignore_sync(__FILE__, __LINE__);
    }
  }

  static void end() {
    if constexpr (kTsan) {
      if (!tsan_views_goroutines()) return;
      tsan_heed_sync(__FILE__, __LINE__);
      tsan_heed_accesses(__FILE__, __LINE__);
    }
  }
};

// Shows TSan an order that hidden code provides. Each send() replaces the last, so one that is
// reused carries nothing over. Calls in a TsanHidden scope have no effect.
class TsanEdge {
 public:
  void send() {
    // Unmodelled: it only tells TSan of an order. Tests under TSan fail without it.
    if (tsan_views_goroutines()) word_.store(true, std::memory_order_release);
  }
  void receive() const {
    // Unmodelled: it only tells TSan of an order, with send().
    if (tsan_views_goroutines()) static_cast<void>(word_.load(std::memory_order_acquire));
  }

 private:
  std::atomic<bool> word_ = false;  // Not an Atomic: a model needs none of this.
};

// Shows TSan an acquire of every atomic inside `object`, for a type whose members are private.
template <typename T>
void tsan_acquire_members([[maybe_unused]] const T& object) {
  if constexpr (kTsan) {
    if (!tsan_views_goroutines()) return;
    for (const std::byte& byte : std::as_bytes(std::span(&object, 1))) {
      tsan_acquire(__FILE__, __LINE__, &byte);
    }
  }
}

}  // namespace weft::internal

#endif  // WEFT_BASE_TSAN_VIEW_H_
