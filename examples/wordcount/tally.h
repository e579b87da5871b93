// Counting words. A word is a run of bytes between ASCII white space.

#ifndef WEFT_EXAMPLES_WORDCOUNT_TALLY_H_
#define WEFT_EXAMPLES_WORDCOUNT_TALLY_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"

namespace wordcount {

// Cuts a stream, which arrives in arbitrary pieces, only between words.
class WordCutter {
 public:
  // Returns the text up to the last white space so far, which may be none, and keeps the rest.
  std::string feed(std::string_view piece);
  // Returns the rest, at the end of the stream.
  std::string finish();

 private:
  std::string unfinished_;
};

struct WordCount {
  std::uint64_t count;
  std::string word;
};

class Tally {
 public:
  // `text` must begin and end between words.
  void add(std::string_view text);
  void merge(Tally other);

  // At most `limit` words, the commonest first, with ties in byte order.
  std::vector<WordCount> commonest(std::size_t limit) const;
  std::uint64_t total() const { return total_; }
  std::size_t distinct() const { return counts_.size(); }

 private:
  absl::flat_hash_map<std::string, std::uint64_t> counts_;
  std::uint64_t total_ = 0;
};

}  // namespace wordcount

#endif  // WEFT_EXAMPLES_WORDCOUNT_TALLY_H_
