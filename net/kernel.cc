#include "weft/net/kernel.h"

#include <poll.h>
#include <pthread.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <ctime>

#include "weft/base/errno_keeper.h"
#include "weft/base/simulator.h"
#include "weft/net/pollers.h"
#include "weft/net/resolver.h"
#include "weft/sched/poll/event_fd.h"

namespace weft::internal {
namespace {

constexpr int kNewDescriptor = SOCK_NONBLOCK | SOCK_CLOEXEC;

class LinuxSockets : public Kernel {
 public:
  absl::StatusOr<Poller*> poller() override { return current_poller(); }
  Addresses look_up(const std::string& host, WaitLimit limit) override {
    return internal::look_up(host, limit);
  }
  bool has_files() const override { return true; }

  int socket(int family, int type) override { return ::socket(family, type | kNewDescriptor, 0); }
  int accept(int fd, SocketAddress& peer) override {
    return accept4(fd, peer.data(), &peer.size, kNewDescriptor);
  }
  int setsockopt(int fd, int level, int name, int value) override {
    return ::setsockopt(fd, level, name, &value, sizeof value);
  }
  int bind(int fd, const SocketAddress& address) override {
    return ::bind(fd, address.data(), address.size);
  }
  int listen(int fd, int backlog) override { return ::listen(fd, backlog); }
  int connect(int fd, const SocketAddress& peer) override {
    return ::connect(fd, peer.data(), peer.size);
  }
  int getsockname(int fd, SocketAddress& local) override {
    return ::getsockname(fd, local.data(), &local.size);
  }
  int getpeername(int fd, SocketAddress& peer) override {
    return ::getpeername(fd, peer.data(), &peer.size);
  }
  int shutdown_write(int fd) override { return shutdown(fd, SHUT_WR); }
  int reset_on_close(int fd) override {
    const linger none{.l_onoff = 1, .l_linger = 0};
    return ::setsockopt(fd, SOL_SOCKET, SO_LINGER, &none, sizeof none);
  }
  int close(int fd) override { return ::close(fd); }

  int probe(int fd, Direction direction) override {
    pollfd request = poll_request(fd, direction);
    const int ready = poll(&request, 1, 0);
    if (fd < 0 || (request.revents & POLLNVAL) != 0) {
      errno = EBADF;
      return -1;
    }
    if (ready == 0) errno = EAGAIN;
    return ready > 0 ? 0 : -1;
  }

  long read(int fd, std::span<char> buffer) override {
    return recv(fd, buffer.data(), buffer.size(), 0);
  }
  long writev(int fd, std::span<const iovec> parts) override {
    if (parts.size() == 1) return send(fd, parts[0].iov_base, parts[0].iov_len, MSG_NOSIGNAL);
    msghdr message{};
    message.msg_iov = const_cast<iovec*>(parts.data());
    message.msg_iovlen = parts.size();
    return sendmsg(fd, &message, MSG_NOSIGNAL);
  }

  // Not recvfrom(2) itself: TSan would take a whole size for the bytes that were written.
  long recvfrom(int fd, std::span<char> buffer, SocketAddress& from) override {
    iovec part{.iov_base = buffer.data(), .iov_len = buffer.size()};
    msghdr message{};
    message.msg_name = from.data();
    message.msg_namelen = from.size;
    message.msg_iov = &part;
    message.msg_iovlen = 1;
    return recvmsg(fd, &message, MSG_TRUNC);
  }
  long sendto(int fd, std::string_view data, const SocketAddress* to) override {
    return ::sendto(fd, data.data(), data.size(), MSG_NOSIGNAL,
                    to != nullptr ? to->data() : nullptr, to != nullptr ? to->size : 0);
  }
};

// Keeps SIGPIPE from the calling thread while it lives, since a pipe has no MSG_NOSIGNAL.
class SigpipeShield {
 public:
  SigpipeShield() {
    sigemptyset(&sigpipe_);
    sigaddset(&sigpipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe_, &mask_);
    sigset_t pending;
    was_pending_ =
        was_blocked() && sigpending(&pending) == 0 && sigismember(&pending, SIGPIPE) == 1;
  }
  ~SigpipeShield() {
    if (!was_blocked()) pthread_sigmask(SIG_UNBLOCK, &sigpipe_, nullptr);
  }
  SigpipeShield(const SigpipeShield&) = delete;
  SigpipeShield& operator=(const SigpipeShield&) = delete;

  // After EPIPE. One that was pending already is the program's, and ours has merged with it.
  void discard_own() const {
    const ErrnoKeeper keeper;
    const timespec at_once{};
    if (!was_pending_) sigtimedwait(&sigpipe_, nullptr, &at_once);
  }

 private:
  bool was_blocked() const { return sigismember(&mask_, SIGPIPE) == 1; }

  sigset_t sigpipe_{};
  sigset_t mask_{};
  bool was_pending_ = false;
};

class LinuxFiles final : public LinuxSockets {
 public:
  long read(int fd, std::span<char> buffer) override {
    return ::read(fd, buffer.data(), buffer.size());
  }
  long writev(int fd, std::span<const iovec> parts) override {
    const SigpipeShield shield;
    const long written = ::writev(fd, parts.data(), static_cast<int>(parts.size()));
    if (written < 0 && errno == EPIPE) shield.discard_own();
    return written;
  }
};

constinit LinuxSockets sockets;
constinit LinuxFiles files;

}  // namespace

std::shared_ptr<Kernel> linux_sockets() { return {std::shared_ptr<void>(), &sockets}; }
std::shared_ptr<Kernel> linux_files() { return {std::shared_ptr<void>(), &files}; }

std::shared_ptr<Kernel> Kernel::current() {
  return Simulator::current() != nullptr ? simulated_kernel() : linux_sockets();
}

}  // namespace weft::internal
