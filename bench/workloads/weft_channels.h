// The part of a policy (see workloads.h) that serves goroutines and plain threads alike.

#ifndef WEFT_BENCH_WORKLOADS_WEFT_CHANNELS_H_
#define WEFT_BENCH_WORKLOADS_WEFT_CHANNELS_H_

#include <optional>

#include "weft/bench/workloads/workloads.h"
#include "weft/channel/chan.h"
#include "weft/channel/select.h"
#include "weft/sync/wait_group.h"

namespace weft::bench {

struct WeftChannels {
  using Buffered = Chan<Int>;
  using Unbuffered = Chan<Int>;
  using WaitGroup = weft::WaitGroup;

  static Int recv_any(const Buffered& a, const Buffered& b, const Buffered& c, const Buffered& d) {
    const auto take = [](std::optional<Int> item) { return item.value_or(0); };
    return weft::select(on_recv(a, take), on_recv(b, take), on_recv(c, take), on_recv(d, take));
  }
};

}  // namespace weft::bench

#endif  // WEFT_BENCH_WORKLOADS_WEFT_CHANNELS_H_
