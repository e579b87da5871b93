// TCP and Unix stream sockets. socket.h has the forms of an address and the rules for every socket.
//
// A stop request ends a call with kCancelled, and leaves the socket usable.

#ifndef WEFT_NET_STREAM_H_
#define WEFT_NET_STREAM_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"       // IWYU pragma: export
#include "absl/status/statusor.h"     // IWYU pragma: export
#include "weft/net/errors.h"          // IWYU pragma: export
#include "weft/net/listen_options.h"  // IWYU pragma: export
#include "weft/net/socket.h"          // IWYU pragma: export

namespace weft::net {

class Conn;
class Listener;

// A Unix listener makes its file, and removes it when closed, but no other that has taken its name.
absl::StatusOr<Listener> listen(std::string_view address);
absl::StatusOr<Listener> listen(std::string_view address, const ListenOptions& options);

// A name's IPv6 and IPv4 addresses race. The deadline and the token cover its look-up too, and not
// the connection's later use.
absl::StatusOr<Conn> dial(std::string_view address, const std::stop_token& stop = {});
absl::StatusOr<Conn> dial(std::string_view address, TimePoint deadline,
                          const std::stop_token& stop = {});

// These take a descriptor over, and will close it: a stream socket, a pipe or a terminal for the
// first, and a listening socket for the second, whose Unix file stays. After an error it is still
// the caller's. They make it non-blocking, which its duplicates in any process see too.
absl::StatusOr<Conn> adopt(int fd);
absl::StatusOr<Listener> adopt_listener(int fd);

// One reader and one writer may run at once. More are safe, but their bytes may interleave.
class Conn : public internal::Socket {
 public:
  Conn() = default;

  // Waits for at least one byte. Returns 0 at the end of the stream, or for an empty buffer.
  absl::StatusOr<std::size_t> read(std::span<char> buffer, const std::stop_token& stop = {}) const;

  // Writes all of `data`. After an error, any part of it may have been sent.
  absl::Status write(std::string_view data, const std::stop_token& stop = {}) const;

  // The same for several buffers in a row, with no copy, and with one system call for each 64.
  absl::Status write_parts(std::span<const std::string_view> parts,
                           const std::stop_token& stop = {}) const;
  absl::Status write_parts(std::initializer_list<std::string_view> parts,
                           const std::stop_token& stop = {}) const {
    return write_parts(std::span(parts), stop);
  }

  // Waits until it can write some of `data`, and returns how much. After an error, none was sent.
  absl::StatusOr<std::size_t> write_some(std::string_view data,
                                         const std::stop_token& stop = {}) const;

  // Ends the stream that the peer reads. Reading goes on. A pipe has only close().
  absl::Status close_write() const;

  // Closes it so that a TCP peer finds it reset, and does not take what it has read for the whole.
  // What has yet to be sent is lost.
  void abort() const;

  using Socket::set_read_deadline;
  using Socket::set_write_deadline;

  using Socket::local_address;       // Empty once closed.
  std::string peer_address() const;  // It outlasts a reset, and close().

  // TCP only. TCP_NODELAY starts on. Keep-alive probes start off, and a period of 0 ends them.
  absl::Status set_no_delay(bool on) const;
  absl::Status set_keep_alive(std::chrono::seconds period) const;

 private:
  friend class Listener;
  friend absl::StatusOr<Conn> adopt(int fd);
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
  std::uint16_t port() const;  // 0 for a Unix socket.

 private:
  friend absl::StatusOr<Listener> listen(std::string_view address, const ListenOptions& options);
  friend absl::StatusOr<Listener> adopt_listener(int fd);
  explicit Listener(std::shared_ptr<internal::Descriptor> open) : Socket(std::move(open)) {}
};

}  // namespace weft::net

#endif  // WEFT_NET_STREAM_H_
