#include <chrono>

#include "weft/sim/sim.h"

// A year passes, and then a deadlock is found and replayed.
int main() {
  const auto program = [] {
    weft::sleep_for(std::chrono::years(1));
    weft::Chan<int>().recv();
  };
  const weft::sim::Result found = weft::sim::explore(program);
  return weft::sim::replay(program, found.replay).failure.starts_with("deadlock") ? 0 : 1;
}
