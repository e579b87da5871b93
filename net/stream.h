// TCP and Unix stream sockets. socket.h has the forms of an address and the rules for every socket.
//
// A stop request ends a call with kCancelled, and leaves the socket usable.

#ifndef WEFT_NET_STREAM_H_
#define WEFT_NET_STREAM_H_

#include <chrono>
#include <cstddef>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"    // IWYU pragma: export
#include "absl/status/statusor.h"  // IWYU pragma: export
#include "weft/net/socket.h"       // IWYU pragma: export

namespace weft::net {

class Conn;
class Listener;

// A Unix listener makes its file, and removes it when closed, but no other that has taken its name.
absl::StatusOr<Listener> listen(std::string_view address);

// The deadline and the token cover the name's look-up too, and not the connection's later use.
absl::StatusOr<Conn> dial(std::string_view address, const std::stop_token& stop = {});
absl::StatusOr<Conn> dial(std::string_view address, TimePoint deadline,
                          const std::stop_token& stop = {});

// One reader and one writer may run at once. More are safe, but their bytes may interleave.
class Conn : public internal::Socket {
 public:
  Conn() = default;

  // Waits for at least one byte. Returns 0 at the end of the stream, or for an empty buffer.
  absl::StatusOr<std::size_t> read(std::span<char> buffer, const std::stop_token& stop = {}) const;

  // Writes all of `data`. After an error, any part of it may have been sent.
  absl::Status write(std::string_view data, const std::stop_token& stop = {}) const;

  // Waits until it can write some of `data`, and returns how much. After an error, none was sent.
  absl::StatusOr<std::size_t> write_some(std::string_view data,
                                         const std::stop_token& stop = {}) const;

  // Ends the stream that the peer reads. Reading goes on.
  absl::Status close_write() const;

  using Socket::set_read_deadline;
  using Socket::set_write_deadline;

  using Socket::local_address;       // Empty once closed.
  std::string peer_address() const;  // It outlasts a reset, and close().

  // TCP only. TCP_NODELAY starts on. Keep-alive probes start off, and a period of 0 ends them.
  absl::Status set_no_delay(bool on) const;
  absl::Status set_keep_alive(std::chrono::seconds period) const;

 private:
  friend class Listener;
  friend absl::StatusOr<Conn> dial(std::string_view address, TimePoint deadline,
                                   const std::stop_token& stop);
  explicit Conn(std::shared_ptr<internal::Descriptor> open) : Socket(std::move(open)) {}
};

class Listener : public internal::Socket {
 public:
  Listener() = default;

  // Any number of callers may wait. Only close() ends a listener: after kResourceExhausted, say,
  // the connection is still queued, so pause and call again.
  absl::StatusOr<Conn> accept(const std::stop_token& stop = {}) const;

  // With the port that the kernel chose, in the form that dial() takes.
  std::string address() const;

 private:
  friend absl::StatusOr<Listener> listen(std::string_view address);
  explicit Listener(std::shared_ptr<internal::Descriptor> open) : Socket(std::move(open)) {}
};

}  // namespace weft::net

#endif  // WEFT_NET_STREAM_H_
