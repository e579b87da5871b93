// A Network's stream sockets.

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <utility>

#include "absl/strings/str_cat.h"
#include "weft/sim/network.h"
#include "weft/sim/run.h"

namespace weft::internal::simulation {
namespace {

// About how long Linux goes on sending, by default, before it gives ETIMEDOUT.
constexpr Duration kDialPatience = std::chrono::seconds(127);
constexpr Duration kStreamPatience = std::chrono::minutes(15);

constexpr double kSplitOdds = 0.5;

}  // namespace

int Network::listen(int fd, int /*backlog*/) {
  socket_of(fd).state = Socket::State::kListening;
  return 0;
}

int Network::accept(int fd, SocketAddress& peer) {
  std::list<Socket*>& backlog = socket_of(fd).backlog;
  if (backlog.empty()) return fail_with(EAGAIN);
  const Socket& accepted = *backlog.front();
  backlog.pop_front();
  peer = accepted.remote;
  return accepted.fd;
}

int Network::connect_stream(Socket& socket) {
  if (socket.state == Socket::State::kFresh) {
    const std::optional<Host> host = links_.host_at(socket.remote, socket.host);
    const bool refused = happens(Decision::kRefusal, options_.refusals);
    if (refused) run_.note([&] { return "is refused by " + socket.remote.text(); });
    const auto arrive = [this, &socket, host, refused] {
      Socket* const listener =
          host ? find_bound(SOCK_STREAM, *host, socket.remote, socket.local->port()) : nullptr;
      if (listener != nullptr && !refused) return establish(socket, *listener);
      break_off(socket, refused || socket.remote.path().empty() ? ECONNREFUSED : ENOENT);
    };
    socket.state = Socket::State::kConnecting;
    socket.wire.from = socket.host;
    socket.wire.to = host.value_or(socket.host);
    socket.wire.patience = kDialPatience;
    socket.wire.give_up = [&socket] { break_off(socket, ETIMEDOUT); };
    const bool is_local = socket.family == AF_UNIX;  // Such a connect is never in progress.
    links_.send(socket.wire,
                is_local ? Duration() : links_.draw_passage(socket.host, socket.wire.to), arrive);
  }
  if (socket.state == Socket::State::kConnecting) return fail_with(EINPROGRESS);
  return socket.error != 0 ? socket.take_error() : 0;
}

void Network::establish(Socket& client, Socket& listener) {
  Socket& server = add_socket(listener.family, SOCK_STREAM, listener.host);
  server.local = client.remote;
  server.remote = *client.local;
  server.wire.from = server.host;
  server.wire.to = client.host;
  server.wire.give_up = [&server] { break_off(server, ETIMEDOUT); };
  server.wire.patience = client.wire.patience = kStreamPatience;
  server.state = client.state = Socket::State::kConnected;
  server.peer = &client;
  client.peer = &server;
  listener.backlog.push_back(&server);
  listener.raise(kReadable);
  client.raise(kWritable);
}

long Network::read(int fd, std::span<char> buffer) {
  Socket& socket = socket_of(fd);
  const std::size_t most = std::min(socket.inbox.size() - socket.inbox_read, buffer.size());
  if (most == 0) {
    if (socket.read_ended) return 0;
    if (socket.error != 0) return socket.take_error();
    return socket.state == Socket::State::kBroken ? 0 : fail_with(EAGAIN);
  }
  const std::size_t size =
      draw_part(Decision::kSplit, most, options_.split_streams ? kSplitOdds : 0);
  if (size != most)
    run_.note([&] { return absl::StrCat("gets only ", size, " of ", most, " bytes"); });
  socket.inbox_read += socket.inbox.copy(buffer.data(), size, socket.inbox_read);
  if (2 * socket.inbox_read >= socket.inbox.size()) {
    socket.inbox.erase(0, std::exchange(socket.inbox_read, 0));
  }
  if (std::exchange(socket.peer->unread, socket.peer->unread - size) >= kWindow) {
    socket.peer->raise(kWritable);
  }
  return static_cast<long>(size);
}

long Network::writev(int fd, std::span<const iovec> parts) {
  Socket& socket = socket_of(fd);
  if (socket.error != 0) return socket.take_error();
  if (socket.state != Socket::State::kConnected || socket.write_ended) return fail_with(EPIPE);
  if (socket.family == AF_UNIX && !socket.peer->open) return fail_with(EPIPE);
  if (socket.unread >= kWindow) return fail_with(EAGAIN);
  if (happens(Decision::kReset, options_.resets)) {
    run_.note([] { return "has its connection reset"; });
    abort(socket);
    return fail_with(ECONNRESET);
  }

  std::string data;
  for (const iovec& part : parts) {
    const std::size_t room = kWindow - socket.unread - data.size();
    data += std::string_view(static_cast<const char*>(part.iov_base), std::min(part.iov_len, room));
  }
  if (data.empty()) return 0;
  const std::size_t size = draw_part(Decision::kShortWrite, data.size(), options_.short_writes);
  if (size != data.size()) {
    run_.note([&] { return absl::StrCat("sends only ", size, " of ", data.size(), " bytes"); });
  }
  data.resize(size);
  socket.unread += size;
  links_.send(socket.wire, links_.draw_passage(socket.wire.from, socket.wire.to),
              [this, &socket, data = std::move(data)] { hand_over(socket, data); });
  return static_cast<long>(size);
}

void Network::hand_over(Socket& sender, const std::string& data) {
  Socket& receiver = *sender.peer;
  if (!receiver.open || receiver.state == Socket::State::kBroken) return abort(receiver);
  receiver.inbox += data;
  receiver.raise(kReadable);
}

int Network::shutdown_write(int fd) {
  Socket& socket = socket_of(fd);
  if (ended_ || socket.state != Socket::State::kConnected) return fail_with(ENOTCONN);
  if (std::exchange(socket.write_ended, true)) return 0;
  links_.send(socket.wire, links_.draw_passage(socket.wire.from, socket.wire.to),
              [&peer = *socket.peer] {
                peer.read_ended |= peer.state != Socket::State::kBroken;
                peer.raise(kReadable);
              });
  socket.raise(kWritable);
  return 0;
}

int Network::reset_on_close(int fd) {
  Socket& socket = socket_of(fd);
  socket.resets_on_close = socket.family != AF_UNIX;
  return 0;
}

void Network::close_stream(Socket& socket) {
  for (Socket* unaccepted : std::exchange(socket.backlog, {})) abort(*unaccepted);
  if (socket.state == Socket::State::kConnecting) socket.wire.parcels.clear();
  if (socket.state != Socket::State::kConnected) return;
  if (socket.resets_on_close) {
    abort(socket);
  } else if (socket.inbox_read == socket.inbox.size()) {
    shutdown_write(socket.fd);
  } else {
    run_.note([] { return "closes with input unread, which resets the connection"; });
    abort(socket);
  }
  socket.inbox = std::string();
  socket.inbox_read = 0;
}

// Drops what is on its way from here, and resets the peer.
void Network::abort(Socket& socket) {
  break_off(socket, /*error=*/0);
  links_.send(socket.wire, {},
              [&peer = *socket.peer] { break_off(peer, peer.read_ended ? EPIPE : ECONNRESET); });
}

void Network::break_off(Socket& socket, int error) {
  socket.wire.parcels.clear();
  if (std::exchange(socket.state, Socket::State::kBroken) == Socket::State::kBroken) return;
  socket.error = error;
  socket.raise(kReadable | kWritable);
}

}  // namespace weft::internal::simulation
