// usage: print_metrics [LABEL]
//
// For tools/check_metrics: the counters of a runtime that has done a little work.

#include <iostream>
#include <map>
#include <string>

#include "weft/runtime/parallel_for.h"
#include "weft/runtime/prometheus.h"
#include "weft/runtime/runtime.h"

int main(int argc, char** argv) {
  std::map<std::string, std::string> labels;
  if (argc > 1) labels["runtime"] = argv[1];
  weft::run([&] {
    weft::parallel_for(0, 1000, [](int /*i*/) { weft::yield(); });
    std::cout << weft::to_prometheus(weft::stats(), labels);
  });
}
