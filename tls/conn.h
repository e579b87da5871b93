// A stream under TLS. Client and Server (tls.h) make one by a handshake.

#ifndef WEFT_TLS_CONN_H_
#define WEFT_TLS_CONN_H_

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "weft/net/stream.h"  // IWYU pragma: export

namespace weft::internal {
class TlsSession;
}  // namespace weft::internal

namespace weft::tls {

// As net::Conn, with its deadlines and tokens, for one reader and one writer at once. After a
// deadline or a stop it is still usable. After an error of the protocol (kAborted), every read,
// write and close_write() gives that error, until the close.
class Conn {
 public:
  Conn() = default;  // Acts as a closed one.
  Conn(Conn&&) noexcept = default;
  Conn& operator=(Conn&& other) noexcept;
  ~Conn() { close(); }

  // Returns 0 only once the peer has ended its stream. One that is merely cut short: kDataLoss.
  absl::StatusOr<std::size_t> read(std::span<char> buffer, const std::stop_token& stop = {}) const;

  absl::Status write(std::string_view data, const std::stop_token& stop = {}) const {
    return write_parts({data}, stop);
  }

  // Small parts share a record.
  absl::Status write_parts(std::span<const std::string_view> parts,
                           const std::stop_token& stop = {}) const;
  absl::Status write_parts(std::initializer_list<std::string_view> parts,
                           const std::stop_token& stop = {}) const {
    return write_parts(std::span(parts), stop);
  }

  // A record cannot be taken back. So if a deadline or a stop comes when it has made one, it
  // returns that record's count, and the next write or close_write() sends what is left of it.
  absl::StatusOr<std::size_t> write_some(std::string_view data,
                                         const std::stop_token& stop = {}) const;

  // Ends the stream that the peer reads. It may have to wait, as a write does.
  absl::Status close_write(const std::stop_token& stop = {}) const;

  // Never waits. It ends the stream properly only if there is room to say so, and the last write
  // has ended well. Otherwise the peer finds it cut short.
  void close() const;

  void set_deadline(TimePoint deadline) const { transport().set_deadline(deadline); }
  void set_read_deadline(TimePoint deadline) const { transport().set_read_deadline(deadline); }
  void set_write_deadline(TimePoint deadline) const { transport().set_write_deadline(deadline); }

  std::string local_address() const { return transport().local_address(); }
  std::string peer_address() const { return transport().peer_address(); }

  // The subject of the peer's certificate, such as "CN=billing", if that was verified. Else empty.
  std::string peer_subject() const;

  // For socket options. Do not read or write it.
  const net::Conn& transport() const;

 private:
  friend class Client;
  friend class Server;
  explicit Conn(std::shared_ptr<internal::TlsSession> session) : session_(std::move(session)) {}

  std::shared_ptr<internal::TlsSession> session_;  // A call keeps a share to its end.
};

}  // namespace weft::tls

#endif  // WEFT_TLS_CONN_H_
