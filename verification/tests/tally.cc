#include "weft/verification/tests/tally.h"

namespace weft::internal {

void Tally::add_one() { ++count_.mut(); }

}  // namespace weft::internal
