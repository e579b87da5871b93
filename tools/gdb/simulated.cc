// For gdb_test.sh: a race, whose report it prints.

#include <chrono>
#include <iostream>

#include "weft/sim/sim.h"

void leave_early(weft::WaitGroup& group) { group.done(); }

int main() {
  const auto program = [] {
    weft::WaitGroup group;
    const weft::Future<void> early = weft::async([&] { leave_early(group); });
    group.add();
  };
  std::cout << weft::sim::explore(program, {.patience = std::chrono::milliseconds(500)});
}
