#include "weft/examples/wordcount/tally.h"

#include <algorithm>
#include <span>
#include <utility>

#include "absl/strings/string_view.h"

namespace wordcount {
namespace {

constexpr auto kIsSpace = [](char byte) { return byte == ' ' || (byte >= '\t' && byte <= '\r'); };

}  // namespace

std::string WordCutter::feed(std::string_view piece) {
  const auto cut = std::find_if(piece.rbegin(), piece.rend(), kIsSpace).base();
  std::string whole_words;
  if (cut != piece.begin()) {
    whole_words = finish();
    whole_words.append(piece.begin(), cut);
  }
  unfinished_.append(cut, piece.end());
  return whole_words;
}

std::string WordCutter::finish() { return std::exchange(unfinished_, {}); }

void Tally::add(std::string_view text) {
  const char* const end = text.data() + text.size();
  const char* const begin = text.data();
  const char* word = std::find_if_not(begin, end, kIsSpace);
  while (word != end) {
    const char* const word_end = std::find_if(word, end, kIsSpace);
    ++counts_[absl::string_view(word, word_end - word)];
    ++total_;
    word = std::find_if_not(word_end, end, kIsSpace);
  }
}

void Tally::merge(Tally other) {
  if (other.distinct() > distinct()) counts_.swap(other.counts_);
  for (const auto& [word, count] : other.counts_) counts_[word] += count;
  total_ += other.total_;
}

std::vector<WordCount> Tally::commonest(std::size_t limit) const {
  std::vector<const decltype(counts_)::value_type*> entries;
  entries.reserve(distinct());
  for (const auto& entry : counts_) entries.push_back(&entry);

  const std::span best = std::span(entries).first(std::min(limit, entries.size()));
  std::partial_sort(entries.begin(), entries.begin() + std::ssize(best), entries.end(),
                    [](const auto* left, const auto* right) {
                      if (left->second != right->second) return left->second > right->second;
                      return left->first < right->first;
                    });

  std::vector<WordCount> result;
  for (const auto* entry : best) result.push_back({.count = entry->second, .word = entry->first});
  return result;
}

}  // namespace wordcount
