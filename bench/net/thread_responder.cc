// The keep-alive responder with a thread for each connection. It prints its address.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <cstdio>
#include <iostream>
#include <limits>
#include <thread>

#include "weft/bench/net/protocol.h"

namespace net_bench {
namespace {

int must(int result, const char* call) {
  if (result >= 0) return result;
  std::perror(call);
  std::_Exit(1);
}

void serve(int fd, std::chrono::milliseconds delay) {
  std::array<char, kBufferSize> buffer{};
  RequestCounter counter;
  for (ssize_t count = 0; (count = recv(fd, buffer.data(), buffer.size(), 0)) > 0;) {
    const std::string_view bytes(buffer.data(), static_cast<std::size_t>(count));
    for (int left = counter.feed(bytes); left > 0; --left) {
      if (delay.count() != 0) std::this_thread::sleep_for(delay);
      if (send(fd, kResponse.data(), kResponse.size(), MSG_NOSIGNAL) < 0) return;
    }
  }
}

void accept_all(std::chrono::milliseconds delay) {
  const int listener = must(socket(AF_INET, SOCK_STREAM, 0), "socket");
  const int on = 1;
  must(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on), "setsockopt");
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  socklen_t size = sizeof address;
  must(bind(listener, reinterpret_cast<sockaddr*>(&address), size), "bind");
  must(listen(listener, std::numeric_limits<int>::max()), "listen");
  must(getsockname(listener, reinterpret_cast<sockaddr*>(&address), &size), "getsockname");
  std::cout << "127.0.0.1:" << ntohs(address.sin_port) << std::endl;
  while (true) {
    std::thread([fd = must(accept(listener, nullptr, nullptr), "accept"), delay] {
      serve(fd, delay);
      close(fd);
    }).detach();
  }
}

}  // namespace
}  // namespace net_bench

int main(int argc, char** argv) { net_bench::accept_all(net_bench::parse_delay(argc, argv)); }
