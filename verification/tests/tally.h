// A library as a user would write it, with a .cc file and a race.

#ifndef WEFT_VERIFICATION_TESTS_TALLY_H_
#define WEFT_VERIFICATION_TESTS_TALLY_H_

#include "weft/base/atomic.h"

namespace weft::internal {

class Tally {
 public:
  void add_one();

 private:
  Shared<int> count_;
};

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_TESTS_TALLY_H_
