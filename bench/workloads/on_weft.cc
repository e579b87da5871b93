// The workloads on weft, with default options. WEFT_MAXPROCS sets the number of Ps.

#include <chrono>
#include <utility>

#include "weft/bench/workloads/harness.h"
#include "weft/bench/workloads/weft_channels.h"
#include "weft/bench/workloads/workloads.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

struct OnWeft : WeftChannels {
  using Mutex = weft::Mutex;

  template <typename F>
  static void go(F function) {
    weft::go(std::move(function));
  }
  static void yield() { weft::yield(); }
  static void sleep_for(std::chrono::milliseconds time) { weft::sleep_for(time); }
  static void blocking(void (*function)()) { weft::blocking(function); }
  static int procs() { return weft::procs(); }

  static Result launch(const Workload& workload, Scale scale) {
    return weft::run([&] { return workload.body(scale); });
  }
};

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  return weft::bench::workloads_main<weft::bench::OnWeft>(argc, argv);
}
