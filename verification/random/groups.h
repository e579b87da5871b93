// Random uses of TaskGroup, each with a result that is known whatever the schedule.

#ifndef WEFT_VERIFICATION_RANDOM_GROUPS_H_
#define WEFT_VERIFICATION_RANDOM_GROUPS_H_

#include "weft/runtime/runtime.h"
#include "weft/verification/random/dice.h"
#include "weft/verification/random/verdict.h"

namespace weft::internal {

// Runs one to its end, from a goroutine or a plain thread: a batch under a limit, a tree of nested
// groups that a stop or an exception ends, or a stream of values that a stop cuts short.
void run_random_group(Runtime& runtime, Verdict& verdict, Dice& dice);

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_RANDOM_GROUPS_H_
