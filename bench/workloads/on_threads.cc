// The workloads with a thread for each task. The channels are weft's, which need no runtime.

#include <chrono>
#include <mutex>
#include <thread>
#include <utility>

#include "weft/bench/workloads/harness.h"
#include "weft/bench/workloads/weft_channels.h"
#include "weft/bench/workloads/workloads.h"

namespace weft::bench {
namespace {

struct OnThreads : WeftChannels {
  using Mutex = std::mutex;

  template <typename F>
  static void go(F function) {
    std::thread(std::move(function)).detach();
  }
  static void yield() { std::this_thread::yield(); }
  static void sleep_for(std::chrono::milliseconds time) { std::this_thread::sleep_for(time); }
  static int procs() { return procs_from_environment(); }

  static Result launch(const Workload& workload, Scale scale) { return workload.body(scale); }
};

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  return weft::bench::workloads_main<weft::bench::OnThreads>(argc, argv);
}
