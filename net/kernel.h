// What is under a socket: Linux, or a simulation's network in memory (sim/network.h).
//
// A call on a descriptor is the system call of that name. It never waits, fails with -1 and errno,
// and raises no SIGPIPE.

#ifndef WEFT_NET_KERNEL_H_
#define WEFT_NET_KERNEL_H_

#include <sys/uio.h>

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "weft/base/wait_queue.h"
#include "weft/net/address.h"
#include "weft/sched/poll/poll_state.h"
#include "weft/sched/poll/poller.h"

namespace weft::internal {

class Kernel {
 public:
  // The one in which the caller's new sockets are made.
  static std::shared_ptr<Kernel> current();

  // That of the caller's runtime, or null on a plain thread.
  virtual absl::StatusOr<Poller*> poller() = 0;

  // As in resolver.h.
  virtual Addresses look_up(const std::string& host, WaitLimit limit) = 0;

  // Whether binding to a Unix path makes a file.
  virtual bool has_files() const = 0;

  // Both give a descriptor that does not block, and is closed on exec.
  virtual int socket(int family, int type) = 0;
  virtual int accept(int fd, SocketAddress& peer) = 0;

  virtual int setsockopt(int fd, int level, int name, int value) = 0;
  virtual int bind(int fd, const SocketAddress& address) = 0;
  virtual int listen(int fd, int backlog) = 0;
  virtual int connect(int fd, const SocketAddress& peer) = 0;
  virtual int getsockname(int fd, SocketAddress& local) = 0;
  virtual int getpeername(int fd, SocketAddress& peer) = 0;
  virtual int shutdown_write(int fd) = 0;
  virtual int reset_on_close(int fd) = 0;  // SO_LINGER, for no time.
  virtual int close(int fd) = 0;

  // Returns 0, or fails as a read or a write would if it would block or `fd` is not open.
  virtual int probe(int fd, Direction direction) = 0;

  // Streams.
  virtual long read(int fd, std::span<char> buffer) = 0;
  virtual long writev(int fd, std::span<const iovec> parts) = 0;

  // Datagrams. The first returns the whole size, which may exceed the buffer's. A null `to` is the
  // peer.
  virtual long recvfrom(int fd, std::span<char> buffer, SocketAddress& from) = 0;
  virtual long sendto(int fd, std::string_view data, const SocketAddress* to) = 0;

 protected:
  ~Kernel() = default;
};

// Linux, for sockets, and for pipes and terminals. Neither pointer counts its copies.
std::shared_ptr<Kernel> linux_sockets();
std::shared_ptr<Kernel> linux_files();

// Net's side of the simulation seam (base/simulator.h). Only while a simulator runs.
[[gnu::weak, gnu::visibility("default")]] std::shared_ptr<Kernel> simulated_kernel();

}  // namespace weft::internal

#endif  // WEFT_NET_KERNEL_H_
