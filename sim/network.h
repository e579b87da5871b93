// A run's network in memory: what stands under weft::net in place of Linux (net/kernel.h).
//
// It answers as Linux does where programs can tell: a reset is reported once, a close with unread
// input resets, and a write to a peer that has closed succeeds before the next one fails. Every
// mishap is a draw of the calling goroutine's. A call makes the same draws whatever the options
// are, so a replay needs none.

#ifndef WEFT_SIM_NETWORK_H_
#define WEFT_SIM_NETWORK_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <list>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "weft/net/kernel.h"
#include "weft/sim/links.h"
#include "weft/sim/sim.h"

namespace weft::internal::simulation {

class Network final : public Kernel, private Poller {
 public:
  Network(Run& run, const sim::NetworkOptions& options);

  Links& links() { return links_; }
  TimePoint next_event() const { return links_.next_event(); }
  void deliver_due() { links_.run_due(); }

  // The run is over. A socket that outlives it can only be closed.
  void end();

  absl::StatusOr<Poller*> poller() override;
  Addresses look_up(const std::string& host, WaitLimit limit) override;
  bool has_files() const override { return false; }

  int socket(int family, int type) override;
  int accept(int fd, SocketAddress& peer) override;
  int setsockopt(int fd, int level, int name, int value) override;
  int bind(int fd, const SocketAddress& address) override;
  int listen(int fd, int backlog) override;
  int connect(int fd, const SocketAddress& peer) override;
  int getsockname(int fd, SocketAddress& local) override;
  int getpeername(int fd, SocketAddress& peer) override;
  int shutdown_write(int fd) override;
  int reset_on_close(int fd) override;
  int close(int fd) override;
  int probe(int fd, Direction direction) override;
  long read(int fd, std::span<char> buffer) override;
  long writev(int fd, std::span<const iovec> parts) override;
  long recvfrom(int fd, std::span<char> buffer, SocketAddress& from) override;
  long sendto(int fd, std::string_view data, const SocketAddress* to) override;

 private:
  // Far above any real descriptor, so that a system call on one fails and touches nothing.
  static constexpr int kFirstDescriptor = 1 << 30;

  // What a stream's peer, or a datagram socket, holds unread before writes wait or datagrams drop.
  static constexpr std::size_t kWindow = 256 << 10;

  struct Socket {
    enum class State : std::uint8_t { kFresh, kListening, kConnecting, kConnected, kBroken };

    struct Datagram {
      std::string data;
      SocketAddress from;
    };

    // Whether what is sent to `address` on its host, at its port, comes here.
    bool covers(const SocketAddress& address) const;
    bool is_ready(Direction direction) const;
    void raise(std::uint32_t flags) const;
    int take_error();

    int fd;
    int family;
    int type;
    Host host;
    State state = State::kFresh;
    bool open = true;
    bool reuse_port = false;
    bool ipv6_only = false;
    std::optional<SocketAddress> local = {};
    SocketAddress remote = {};
    int error = 0;
    std::uint64_t key = 0;  // For its events, once somebody has waited on it.

    std::list<Socket*> backlog = {};

    Socket* peer = nullptr;
    Wire wire = {};          // To the peer.
    std::size_t unread = 0;  // Of what it has written, or of its datagrams.
    std::string inbox = {};
    std::size_t inbox_read = 0;
    bool resets_on_close = false;
    bool write_ended = false;
    bool read_ended = false;

    std::list<Datagram> datagrams = {};
    TimePoint last_arrival = {};  // Of those that it has sent.
  };

  static int fail_with(int error);

  // Events are raised as they happen, so the poller has none to collect, and never sleeps.
  int subscribe(int fd, std::uint64_t key) override;
  void collect(EventBatch& /*batch*/, TimePoint /*deadline*/) override {}
  void interrupt() override {}

  Socket& socket_of(int fd) { return sockets_[static_cast<std::size_t>(fd - kFirstDescriptor)]; }
  Socket& add_socket(int family, int type, Host host);
  Socket* find_bound(int type, Host host, const SocketAddress& address, std::size_t spread);
  std::uint16_t free_port(std::uint16_t other_than);
  SocketAddress source_for(const Socket& socket, const SocketAddress& to);
  bool happens(Decision kind, double probability);
  std::size_t draw_part(Decision kind, std::size_t size, double probability);

  // In streams.cc.
  int connect_stream(Socket& socket);
  void establish(Socket& client, Socket& listener);
  void hand_over(Socket& sender, const std::string& data);
  void close_stream(Socket& socket);
  void abort(Socket& socket);
  static void break_off(Socket& socket, int error);

  // In datagrams.cc.
  void hand_over(Socket& sender, Host host, const SocketAddress& to, Socket::Datagram datagram);

  Run& run_;
  const sim::NetworkOptions options_;
  Links links_;
  bool ended_ = false;
  std::deque<Socket> sockets_;                   // By descriptor. None is reused.
  std::multimap<std::uint16_t, Socket*> bound_;  // By port, which is 0 for a Unix socket.
  std::uint16_t last_port_ = 0;
};

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_NETWORK_H_
