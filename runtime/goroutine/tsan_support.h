// What the runtime tells ThreadSanitizer in its view of goroutines, besides hiding itself: see
// base/tsan_view.h. Call these only in that view.

#ifndef WEFT_RUNTIME_GOROUTINE_TSAN_SUPPORT_H_
#define WEFT_RUNTIME_GOROUTINE_TSAN_SUPPORT_H_

#include "weft/runtime/goroutine/goroutine.h"

namespace weft::internal {

// Goroutines take turns with the calling thread's errno, thread-locals and signal stack, so those
// bytes cannot race, although TSan sees no order between their users.
void tsan_exempt_thread_memory();

// Names the goroutine's fiber for TSan's reports: `goroutine 7 name`, or `goroutine 7 file.cc:12`.
void tsan_name_fiber(const Goroutine& goroutine);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_TSAN_SUPPORT_H_
