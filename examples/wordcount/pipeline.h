// The word count as a pipeline of goroutines:
//
//   lister --paths--> readers --texts--> counters --tallies--> the caller
//                        '---------------errors---------------> the caller
//
// The channels are short, so a stage that runs ahead waits. Open files and text in flight are
// therefore bounded, whatever the number and size of the files.

#ifndef WEFT_EXAMPLES_WORDCOUNT_PIPELINE_H_
#define WEFT_EXAMPLES_WORDCOUNT_PIPELINE_H_

#include <cstddef>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "weft/examples/wordcount/files.h"
#include "weft/examples/wordcount/tally.h"

namespace wordcount {

inline constexpr std::size_t kReadSize = 64 << 10;

// Call from a goroutine. What cannot be read goes to `report`, and the rest is still counted.
Tally count_words(PathSource& source, absl::FunctionRef<void(const absl::Status&)> report);

}  // namespace wordcount

#endif  // WEFT_EXAMPLES_WORDCOUNT_PIPELINE_H_
