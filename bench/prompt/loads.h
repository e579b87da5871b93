// The loads beside which a probe is timed. Each has a twin in ../workloads/go/loads.go: change both
// together.

#ifndef WEFT_BENCH_PROMPT_LOADS_H_
#define WEFT_BENCH_PROMPT_LOADS_H_

#include <atomic>
#include <cstdint>
#include <span>
#include <string_view>

namespace weft::bench {

// What a load's goroutines share. They all end soon after `stop` is set.
struct LoadState {
  std::atomic<bool> stop = false;
  alignas(64) std::atomic<std::int64_t> steps = 0;  // Of its own kind of work.
};

struct Load {
  std::string_view name;
  void (*start)(LoadState&);  // On a goroutine.
};

std::span<const Load> loads();

}  // namespace weft::bench

#endif  // WEFT_BENCH_PROMPT_LOADS_H_
