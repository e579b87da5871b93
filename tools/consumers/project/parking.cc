#include "weft/sched/parking.h"

#include <atomic>
#include <thread>

// It ends only if the sleeping worker is woken.
int main() {
  weft::Parking parking(1);
  std::atomic<bool> work = false;
  const std::jthread worker([&] {
    weft::Parking::Worker self(parking);
    while (!work) self.park([&] { return work.load(); });
  });
  while (parking.sleeping() == 0) std::this_thread::yield();
  work = true;
  parking.notify();
}
