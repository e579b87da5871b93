// The first half of a dump: what a runtime's goroutines are doing, with like ones grouped.
//
// The runtime goes on meanwhile. A few hundred goroutines at a time are held still, so each is
// seen in a state that it really had, but not all at the same moment.

#ifndef WEFT_RUNTIME_DEBUG_GOROUTINE_GROUPS_H_
#define WEFT_RUNTIME_DEBUG_GOROUTINE_GROUPS_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "weft/runtime/goroutine/goroutine.h"
#include "weft/runtime/goroutine/goroutine_pool.h"

namespace weft::internal {

struct GoroutineGroup {
  static constexpr std::size_t kMostExamples = 8;

  // What makes goroutines alike. Names do not count, since they often hold a serial number.
  struct Key {
    Goroutine::State state;
    std::string_view waits_on;
    std::string_view file;  // Where they were started.
    std::uint32_t line;
    std::vector<std::uintptr_t> frames;

    auto operator<=>(const Key&) const = default;
  };

  struct Example {
    TimePoint waiting_since;
    std::uint64_t id;
    std::string name;
  };

  Key key;
  std::size_t count = 0;
  const void* object = nullptr;   // What they wait on, if that is the same for all.
  TimePoint latest_wait;          // When the shortest wait began.
  std::vector<Example> examples;  // Those that have waited longest, in that order.
};

// The largest group comes first. `caller` is null, or a running goroutine that stays inside
// Context::call_as_stopped(). The calling thread must be one that cannot be suspended.
std::vector<GoroutineGroup> group_goroutines(GoroutinePool& pool, const Goroutine* caller);

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_DEBUG_GOROUTINE_GROUPS_H_
