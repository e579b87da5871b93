// UDP sockets. socket.h has the forms of an address and the rules for every socket.

#ifndef WEFT_NET_UDP_H_
#define WEFT_NET_UDP_H_

#include <cstddef>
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

class UdpSocket;

// A socket at `address` that exchanges datagrams with anyone.
absl::StatusOr<UdpSocket> listen_udp(std::string_view address);
absl::StatusOr<UdpSocket> listen_udp(std::string_view address, const ListenOptions& options);

// A socket that exchanges datagrams with `address` alone, and learns if nobody is there.
absl::StatusOr<UdpSocket> dial_udp(std::string_view address, TimePoint deadline = kNever,
                                   const std::stop_token& stop = {});

struct Datagram {
  std::size_t size = 0;    // The bytes now in the buffer.
  bool truncated = false;  // The buffer was too small, and the rest is lost.
  std::string from;
};

// Any number of calls may run at once. It may send to a broadcast address.
class UdpSocket : public internal::Socket {
 public:
  UdpSocket() = default;

  absl::StatusOr<Datagram> recv(std::span<char> buffer, const std::stop_token& stop = {}) const;

  // Each sends one whole datagram. send() needs a socket from dial_udp(). send_to() looks a name up
  // every time, which only `stop` can cut short. It sends where listen_udp() would listen, unless
  // this socket cannot reach that address and can reach another of the name's.
  absl::Status send(std::string_view data, const std::stop_token& stop = {}) const;
  absl::Status send_to(std::string_view data, std::string_view address,
                       const std::stop_token& stop = {}) const;

  using Socket::set_read_deadline;
  using Socket::set_write_deadline;

  // Its own, with the port that the kernel chose. Empty once closed.
  std::string address() const { return local_address(); }

 private:
  friend absl::StatusOr<UdpSocket> listen_udp(std::string_view address,
                                              const ListenOptions& options);
  friend absl::StatusOr<UdpSocket> dial_udp(std::string_view address, TimePoint deadline,
                                            const std::stop_token& stop);
  explicit UdpSocket(std::shared_ptr<internal::Descriptor> open) : Socket(std::move(open)) {}
};

}  // namespace weft::net

#endif  // WEFT_NET_UDP_H_
