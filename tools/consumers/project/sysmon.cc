#include "weft/sysmon/monitor.h"

int main() {
  weft::Monitor monitor;
  int looks = 0;
  monitor.run([&](weft::Tick) {
    if (++looks == 3) monitor.stop();
    return weft::Look{weft::Activity::kBusy};
  });
  return looks == 3 ? 0 : 1;
}
