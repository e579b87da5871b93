// A program for gdb_test.sh to look at: it stops with a goroutine in each state.

#include <atomic>
#include <csignal>
#include <sstream>
#include <string>

#include "weft/base/config.h"
#include "weft/channel/chan.h"
#include "weft/runtime/runtime.h"

namespace {

constexpr int kCrowd = 4000;  // Their stacks' limits add up to a gigabyte.

std::atomic<int> arrived = 0;

WEFT_OPAQUE void await_order(const weft::Chan<int>& orders, int table) {
  orders.recv();
  arrived -= table;
}

WEFT_OPAQUE void wait_tables(const weft::Chan<int>& orders) {
  await_order(orders, 42);
  --arrived;
}

WEFT_OPAQUE void stay_pinned(const weft::Chan<int>& orders) {
  const weft::PinThread pin;
  await_order(orders, 1);
}

WEFT_OPAQUE void spin_for_ever() {
  ++arrived;
  while (arrived != 0) {
  }
}

void yield_until_a_dump_has(const std::string& text) {
  for (std::ostringstream dump; dump.view().find(text) == std::string::npos; weft::yield()) {
    weft::dump_goroutines(dump);
  }
}

WEFT_OPAQUE void stop_for_gdb() {
  std::raise(SIGTRAP);
  --arrived;
}

}  // namespace

int main() {
  const auto scene = [] {
    const weft::Chan<int> orders;
    weft::go({.name = "waiter"}, [=] { wait_tables(orders); });
    weft::go({.name = "pinned"}, [=] { stay_pinned(orders); });
    for (int i = 0; i < kCrowd; ++i) weft::go([=] { await_order(orders, 1); });
    yield_until_a_dump_has(std::to_string(kCrowd) + " goroutines: waiting");
    yield_until_a_dump_has("\"waiter\": waiting");
    yield_until_a_dump_has("\"pinned\": waiting");

    // With one thread, which never comes back, the second goroutine cannot start.
    weft::Runtime stalled({.procs = 1, .max_threads = 1});
    stalled.go({.name = "hog"}, spin_for_ever);
    weft::go({.name = "spinner"}, spin_for_ever);
    while (arrived != 2) weft::yield();
    stalled.go({.name = "late"}, [] {});
    stop_for_gdb();
  };
  weft::run(scene, {.procs = 1});
}
