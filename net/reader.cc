#include "weft/net/reader.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "weft/net/errors.h"

namespace weft::net {
namespace {

// A buffer that has grown past this many times its usual size is given back once it is empty.
constexpr std::size_t kMostGrowthKept = 16;

}  // namespace

Reader& Reader::operator=(Reader&& other) noexcept {
  read_ = std::exchange(other.read_, nullptr);
  usual_size_ = other.usual_size_;
  buffer_ = std::move(other.buffer_);
  size_ = std::exchange(other.size_, 0);
  begin_ = std::exchange(other.begin_, 0);
  end_ = std::exchange(other.end_, 0);
  return *this;
}

absl::StatusOr<std::string_view> Reader::read_until(std::string_view delimiter, std::size_t limit,
                                                    const std::stop_token& stop) {
  if (delimiter.empty()) return absl::InvalidArgumentError("read_until: the delimiter is empty");
  for (std::size_t searched = 0;;) {
    const std::string_view allowed = buffered().substr(0, limit);
    const std::size_t found = allowed.find(delimiter, searched);
    if (found != std::string_view::npos) return take(found + delimiter.size());
    if (allowed.size() == limit) {
      return absl::ResourceExhaustedError(
          absl::StrCat("read_until: no delimiter within ", limit, " bytes"));
    }
    searched = allowed.size() - std::min(allowed.size(), delimiter.size() - 1);
    if (absl::Status status = fill_before_end(stop); !status.ok()) return status;
  }
}

absl::StatusOr<std::string_view> Reader::read_exactly(std::size_t size,
                                                      const std::stop_token& stop) {
  absl::StatusOr<std::string_view> bytes = peek(size, stop);
  if (bytes.ok()) take(size);
  return bytes;
}

absl::StatusOr<std::string_view> Reader::peek(std::size_t size, const std::stop_token& stop) {
  while (buffered().size() < size) {
    if (absl::Status status = fill_before_end(stop); !status.ok()) return status;
  }
  return buffered().substr(0, size);
}

absl::StatusOr<std::string_view> Reader::read_some(const std::stop_token& stop) {
  if (buffered().empty()) {
    if (const auto count = fill(stop); !count.ok()) return count.status();
  }
  return take(buffered().size());
}

absl::StatusOr<std::size_t> Reader::fill(const std::stop_token& stop) {
  if (read_ == nullptr) return internal::in_context("read", "", internal::closed_status());
  make_room();
  absl::StatusOr<std::size_t> count = read_({buffer_.get() + end_, size_ - end_}, stop);
  if (count.ok()) end_ += *count;
  return count;
}

absl::Status Reader::fill_before_end(const std::stop_token& stop) {
  const absl::StatusOr<std::size_t> count = fill(stop);
  if (!count.ok() || *count != 0) return count.status();
  if (buffered().empty()) return absl::OutOfRangeError("read: the stream has ended");
  return absl::OutOfRangeError(
      absl::StrCat("read: the stream has ended, ", buffered().size(), " bytes into a message"));
}

void Reader::make_room() {
  if (begin_ != 0) {
    std::ranges::copy(buffered(), buffer_.get());
    end_ -= std::exchange(begin_, 0);
  }
  const bool is_overgrown = end_ == 0 && size_ / kMostGrowthKept > usual_size_;
  if (end_ != size_ && !is_overgrown) return;
  const std::size_t size = std::max(2 * end_, usual_size_);
  auto buffer = std::make_unique_for_overwrite<char[]>(size);  // NOLINT(modernize-avoid-c-arrays)
  std::ranges::copy(buffered(), buffer.get());
  buffer_ = std::move(buffer);
  size_ = size;
}

std::string_view Reader::take(std::size_t size) {
  const std::string_view taken = buffered().substr(0, size);
  begin_ += size;
  return taken;
}

}  // namespace weft::net
