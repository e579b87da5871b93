// The workloads on weft, with default options. WEFT_MAXPROCS sets the number of Ps.

#include <chrono>
#include <optional>
#include <utility>

#include "weft/bench/workloads/harness.h"
#include "weft/bench/workloads/workloads.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

struct OnWeft {
  template <typename T>
  using Buffered = Chan<T>;
  template <typename T>
  using Unbuffered = Chan<T>;
  using Mutex = weft::Mutex;
  using WaitGroup = weft::WaitGroup;

  template <typename F>
  static void go(F function) {
    weft::go(std::move(function));
  }
  static void yield() { weft::yield(); }
  static void sleep_for(std::chrono::milliseconds time) { weft::sleep_for(time); }
  static int procs() { return weft::procs(); }

  static Int recv_any(const Chan<Int>& a, const Chan<Int>& b, const Chan<Int>& c,
                      const Chan<Int>& d) {
    const auto take = [](std::optional<Int> item) { return item.value_or(0); };
    return weft::select(on_recv(a, take), on_recv(b, take), on_recv(c, take), on_recv(d, take));
  }

  static Result launch(const Workload& workload, Scale scale) {
    return weft::run([&] { return workload.body(scale); });
  }
};

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  return weft::bench::workloads_main<weft::bench::OnWeft>(argc, argv);
}
