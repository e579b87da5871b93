// Finds the atomic operations and fences in a source file, so that one that no model reaches is
// still counted.

#ifndef WEFT_VERIFICATION_MUTATION_SOURCE_SCAN_H_
#define WEFT_VERIFICATION_MUTATION_SOURCE_SCAN_H_

#include <string>
#include <string_view>
#include <vector>

#include "weft/verification/mutation/orders.h"

namespace weft::internal {

struct AtomicCall {
  std::string name;  // Such as "fetch_add".
  Access access = Access::kLoad;
  int line = 0;        // Of the name.
  int first_line = 0;  // Of the statement.
  int last_line = 0;   // Of the closing parenthesis.
  // It spells out an order stronger than relaxed, or is a light or heavy fence.
  bool is_ordered = false;
  // What follows "Unmodelled:" in the comment just above the statement.
  std::string excuse;
};

// In the order of the text. It reads tokens, not types: any member `load` counts as a call, though
// only one that names an order counts as ordered.
std::vector<AtomicCall> scan_source(std::string_view source);

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_MUTATION_SOURCE_SCAN_H_
