#include "weft/bench/queues/design.h"

#include <vector>

namespace weft::bench {

std::vector<Design>& all_designs() {
  static std::vector<Design> designs;
  return designs;
}

void register_design(const Design& design) noexcept { all_designs().push_back(design); }

}  // namespace weft::bench
