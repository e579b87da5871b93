#include <deque>
#include <limits>

#include "weft/net/test_support.h"

namespace weft::net {
namespace {

// Gives its pieces one at a time, and then its end. An empty piece is a deadline.
struct Script {
  absl::StatusOr<std::size_t> read(std::span<char> buffer, const std::stop_token& /*stop*/) {
    largest_buffer = std::max(largest_buffer, last_buffer = buffer.size());
    if (pieces.empty()) return 0;
    const std::size_t size = pieces.front().copy(buffer.data(), buffer.size());
    if (pieces.front().erase(0, size).empty()) pieces.pop_front();
    if (size == 0) return absl::DeadlineExceededError("");
    return size;
  }

  std::deque<std::string> pieces;
  std::size_t last_buffer = 0;
  std::size_t largest_buffer = 0;
};

TEST(Reader, FindsItsMessagesWhereverTheStreamIsCut) {
  const std::string text = "one\r\r\n\r\nfour56";
  for (std::size_t cut = 1; cut < text.size(); ++cut) {
    for (const std::size_t size : {0, 3, 4096}) {
      Script script{{text.substr(0, cut), text.substr(cut)}};
      Reader reader(script, size);
      EXPECT_EQ(must(reader.read_until("\r\n", 6)), "one\r\r\n");
      EXPECT_EQ(must(reader.read_until('\n', 100)), "\r\n");
      EXPECT_EQ(must(reader.peek(2)), "fo");
      EXPECT_EQ(must(reader.read_exactly(4)), "four");
      EXPECT_TRUE(fails(reader.read_exactly(3), Code::kOutOfRange, "2 bytes into"));
      EXPECT_EQ(must(reader.read_some()), "56");
      EXPECT_TRUE(fails(reader.read_until('\n', 100), Code::kOutOfRange));
      EXPECT_EQ(must(reader.read_some()), "");
      EXPECT_EQ(must(reader.read_exactly(0)), "");
    }
  }
}

TEST(Reader, LosesNothingToADeadlineOrALimit) {
  Script script{{"ab", "", "cd\nef", "", "g"}};
  Reader reader(script);
  EXPECT_TRUE(fails(reader.read_until('\n', 100), Code::kDeadlineExceeded));
  EXPECT_TRUE(fails(reader.read_until('\n', 4), Code::kResourceExhausted, "4 bytes"));
  EXPECT_TRUE(fails(reader.read_until('\n', 0), Code::kResourceExhausted));
  EXPECT_TRUE(fails(reader.read_until("", 9), Code::kInvalidArgument));
  EXPECT_EQ(must(reader.read_until('\n', 5)), "abcd\n");
  EXPECT_TRUE(fails(reader.read_exactly(3), Code::kDeadlineExceeded));
  EXPECT_EQ(reader.buffered(), "ef");
  EXPECT_EQ(must(reader.read_exactly(3)), "efg");
}

TEST(Reader, AMoveTakesWhatIsBufferedAndLeavesAClosedOne) {
  Script script{{"a\nbc", "d"}};
  std::deque<Reader> readers;
  readers.emplace_back(script);
  must(readers[0].read_until('\n', 9));
  readers.push_back(std::move(readers[0]));
  EXPECT_EQ(readers[0].buffered().size(), 0U);
  EXPECT_TRUE(fails(readers[0].read_some(), Code::kCancelled));
  readers[0] = std::move(readers[1]);
  EXPECT_EQ(readers[1].buffered().size(), 0U);
  EXPECT_EQ(must(readers[0].read_exactly(3)), "bcd");
}

TEST(Reader, GrowsOnlyWithWhatArrivesAndShrinksAgain) {
  Script script{{std::string(1 << 20, 'x'), ""}};
  Reader reader(script);
  EXPECT_FALSE(reader.read_exactly(std::numeric_limits<std::size_t>::max()).ok());
  EXPECT_LE(script.largest_buffer, 1U << 20);
  EXPECT_EQ(must(reader.read_some()).size(), 1U << 20);
  EXPECT_EQ(must(reader.read_some()), "");
  EXPECT_EQ(script.last_buffer, 4096U);
}

}  // namespace
}  // namespace weft::net
