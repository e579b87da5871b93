#include "weft/runtime/debug/trace_ring.h"

#include <bit>
#include <optional>
#include <span>

#include "weft/base/clock.h"
#include "weft/base/fatal.h"

namespace weft::internal {
namespace {

// An event is this, its time, its subject, and then its text.
struct Header {
  TraceEvent::Kind kind;
  std::uint8_t unused;
  std::uint16_t text_size;
  std::uint32_t line;
};

constexpr std::size_t kWordSize = sizeof(std::uint64_t);

constexpr std::size_t words_for(std::size_t text_size) {
  return 3 + (text_size + kWordSize - 1) / kWordSize;
}

struct NoOverflow {
  static void push_batch(std::span<const std::uint64_t> /*words*/) {
    fatal("a trace ring overflowed");
  }
};

}  // namespace

bool TraceRing::record(const TraceEvent& event) {
  const std::string_view text = event.text.substr(0, TraceEvent::kLongestText);
  const std::size_t before = queue_.size();  // Only we can make it grow.
  const std::size_t after = before + words_for(text.size());
  if (after + words_for(0) > kWords) {  // There is always room left to mark a gap.
    if (!in_gap_.get()) push({.kind = TraceEvent::Kind::kGap}, {});
    in_gap_.set(true);
    count_drop();
    return false;
  }
  in_gap_.set(false);
  push(event, text);
  return before < kWords / 2 && after >= kWords / 2;
}

void TraceRing::push(const TraceEvent& event, std::string_view text) {
  NoOverflow overflow;
  const Header header{event.kind, 0, static_cast<std::uint16_t>(text.size()), event.line};
  queue_.push(std::bit_cast<std::uint64_t>(header), overflow);
  queue_.push(std::bit_cast<std::uint64_t>(now()), overflow);
  queue_.push(event.subject, overflow);
  for (std::size_t offset = 0; offset < text.size(); offset += kWordSize) {
    std::uint64_t word = 0;
    text.copy(reinterpret_cast<char*>(&word), kWordSize, offset);
    queue_.push(word, overflow);
  }
}

void TraceRing::drain(Queue& scratch, absl::FunctionRef<void(TimePoint, const TraceEvent&)> visit) {
  // A steal takes half of what there is. The bound keeps one busy P from starving the others.
  for (std::size_t taken = 0; taken < kWords;) {
    std::optional<std::uint64_t> word = queue_.steal_into(scratch);
    if (!word) return;
    for (; word; word = scratch.pop_ring(), ++taken) {
      partial_.push_back(*word);
      const auto header = std::bit_cast<Header>(partial_[0]);
      if (partial_.size() < words_for(header.text_size)) continue;
      const auto* text = reinterpret_cast<const char*>(partial_.data() + words_for(0));
      visit(std::bit_cast<TimePoint>(partial_[1]),
            {header.kind, partial_[2], {text, header.text_size}, header.line});
      partial_.clear();
    }
  }
}

}  // namespace weft::internal
