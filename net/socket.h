// What Conn, Listener and UdpSocket have in common.
//
// An address is "127.0.0.1:80", "[::1]:80", "name:80", ":80" (every interface), "unix:/a/path" or
// "unix:@abstract". Port 0 lets the kernel choose.
//
// A socket belongs to no runtime: goroutines of any runtime and plain threads may use it. A call
// that could wait may return on another thread. None raises SIGPIPE or fails with EINTR. An error
// names the call, the address and the cause; docs/net.md lists the codes.

#ifndef WEFT_NET_SOCKET_H_
#define WEFT_NET_SOCKET_H_

#include <memory>
#include <string>
#include <utility>

#include "weft/base/seam_types.h"  // IWYU pragma: export

namespace weft::internal {

class Descriptor;

// Move-only, and closes when destroyed. An empty or moved-from one acts as a closed one.
class Socket {
 public:
  // Ends waiting and later calls with kCancelled. The descriptor is free when the first close
  // returns. Safe twice and from any thread, and never changes threads.
  void close() const;

  // From `deadline` on, calls end with kDeadlineExceeded, those that already wait too. It can be
  // set again at any time, from any thread; kNever removes it.
  void set_deadline(TimePoint deadline) const;

  // The non-blocking descriptor, which the socket still owns, or -1 once closed.
  int native_handle() const;

 protected:
  Socket() = default;
  explicit Socket(std::shared_ptr<Descriptor> descriptor) : descriptor_(std::move(descriptor)) {}
  Socket(Socket&&) noexcept = default;
  Socket& operator=(Socket&& other) noexcept;
  ~Socket() { close(); }

  void set_read_deadline(TimePoint deadline) const;
  void set_write_deadline(TimePoint deadline) const;
  std::string local_address() const;

  // Never null. A call keeps its share to the end, and does not touch `this` again.
  std::shared_ptr<Descriptor> share() const;

 private:
  friend std::shared_ptr<Descriptor> descriptor_of(const Socket& socket);

  std::shared_ptr<Descriptor> descriptor_;
};

inline std::shared_ptr<Descriptor> descriptor_of(const Socket& socket) { return socket.share(); }

}  // namespace weft::internal

#endif  // WEFT_NET_SOCKET_H_
