// A random program that must end, and whose right result is known whatever the schedule.
//
// It is a pipeline of layers. Sources number their messages, relays pass each from one layer's
// channels to the next's, and sinks keep them. The seed picks the shape, the capacities, which
// nodes are plain threads, the form of each send and receive, and what happens in between: yields,
// sleeps, blocking calls, loops, locks, trees of goroutines, and task groups (groups.h). It does
// not fix the schedule.

#ifndef WEFT_VERIFICATION_RANDOM_PROGRAM_H_
#define WEFT_VERIFICATION_RANDOM_PROGRAM_H_

#include <cstdint>
#include <string>

namespace weft::internal {

// A fault that one source commits on purpose, to show that the oracle can fail.
enum class Sabotage : std::uint8_t { kNone, kDrop, kDuplicate, kReorder };

// Runs it on a new runtime. Returns the first rule that was broken, or nothing.
std::string run_random_program(std::uint64_t seed, int procs, Sabotage sabotage = Sabotage::kNone);

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_RANDOM_PROGRAM_H_
