// The keep-alive responder with a goroutine for each connection. It prints its address.

#include <array>
#include <chrono>
#include <iostream>
#include <utility>

#include "weft/bench/net/protocol.h"
#include "weft/weft.h"

namespace net_bench {
namespace {

void serve(const weft::net::Conn& conn, std::chrono::milliseconds delay) {
  std::array<char, kBufferSize> buffer{};
  RequestCounter counter;
  while (const std::size_t count = conn.read(buffer).value_or(0)) {
    for (int left = counter.feed({buffer.data(), count}); left > 0; --left) {
      if (delay.count() != 0) weft::sleep_for(delay);
      if (!conn.write(kResponse).ok()) return;
    }
  }
}

[[noreturn]] void fail(const absl::Status& status) {
  std::cerr << status << "\n";
  std::_Exit(1);
}

void accept_all(std::chrono::milliseconds delay) {
  const absl::StatusOr<weft::net::Listener> listener = weft::net::listen("127.0.0.1:0");
  if (!listener.ok()) fail(listener.status());
  std::cout << listener->address() << std::endl;
  while (true) {
    absl::StatusOr<weft::net::Conn> conn = listener->accept();
    if (!conn.ok()) fail(conn.status());
    weft::go([conn = *std::move(conn), delay] { serve(conn, delay); });
  }
}

}  // namespace
}  // namespace net_bench

int main(int argc, char** argv) {
  weft::run([delay = net_bench::parse_delay(argc, argv)] { net_bench::accept_all(delay); });
}
