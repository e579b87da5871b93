// Lines and frames from a stream, which may cut them anywhere.
//
//   weft::net::Reader reader(conn);
//   while (true) {
//     const absl::StatusOr<std::string_view> line = reader.read_until('\n', 1024);
//     if (!line.ok()) break;
//     ...
//   }
//
// One caller at a time. A view lasts until the next call that reads. A call that fails takes
// nothing: after a deadline or a stop the same call may be made again, and after any error
// buffered() has what had come. What is buffered is served even then.

#ifndef WEFT_NET_READER_H_
#define WEFT_NET_READER_H_

#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <string_view>
#include <utility>

#include "absl/status/status.h"    // IWYU pragma: export
#include "absl/status/statusor.h"  // IWYU pragma: export
#include "weft/base/config.h"

namespace weft::net {

class Reader {
 public:
  // `stream` is a Conn, a tls::Conn, or anything else with their read(), and must outlive this. The
  // buffer starts with `size` bytes, and grows only with what arrives of a longer message.
  template <typename Stream>
    requires(!std::same_as<Stream, Reader>)
  explicit Reader(Stream& stream, std::size_t size = 4096)
      : read_([&stream](std::span<char> room, const std::stop_token& stop) {
          return stream.read(room, stop);
        }),
        usual_size_(size != 0 ? size : 1) {}

  // A moved-from one has nothing buffered, and reads as from a closed stream.
  Reader(Reader&& other) noexcept { *this = std::move(other); }
  Reader& operator=(Reader&& other) noexcept;

  // Up to and with the delimiter. If that would be more than `limit` bytes: kResourceExhausted. For
  // all but read_some(), a stream that ends first gives kOutOfRange.
  absl::StatusOr<std::string_view> read_until(std::string_view delimiter, std::size_t limit,
                                              const std::stop_token& stop = {});
  absl::StatusOr<std::string_view> read_until(char delimiter, std::size_t limit,
                                              const std::stop_token& stop = {}) {
    return read_until({&delimiter, 1}, limit, stop);
  }
  absl::StatusOr<std::string_view> read_exactly(std::size_t size, const std::stop_token& stop = {});

  // As read_exactly(), but it leaves the bytes for the next call.
  absl::StatusOr<std::string_view> peek(std::size_t size, const std::stop_token& stop = {});

  // All that is buffered, or else what one read gives. Empty at the end of the stream.
  absl::StatusOr<std::string_view> read_some(const std::stop_token& stop = {});

  // What has been read from the stream, and not yet taken.
  std::string_view buffered() const { return {buffer_.get() + begin_, end_ - begin_}; }

 private:
  absl::StatusOr<std::size_t> fill(const std::stop_token& stop);
  absl::Status fill_before_end(const std::stop_token& stop);
  void make_room();
  std::string_view take(std::size_t size);

  std::function<absl::StatusOr<std::size_t>(std::span<char>, const std::stop_token&)> read_;
  std::size_t usual_size_ = 1;
  // Not a vector, whose zeros would cost an idle connection all of its pages.
  std::unique_ptr<char[]> buffer_;  // NOLINT(modernize-avoid-c-arrays)
  std::size_t size_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
};

}  // namespace weft::net

#endif  // WEFT_NET_READER_H_
