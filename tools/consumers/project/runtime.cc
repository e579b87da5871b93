#include <array>

#include "weft/weft.h"

// A byte goes through a socket and then through a channel.
int main() {
  return weft::run([] {
    const auto listener = weft::net::listen("127.0.0.1:0").value();
    const weft::Chan<char> received(1);
    weft::TaskGroup group;
    group.go([&] {
      std::array<char, 1> byte{};
      listener.accept().value().read(byte).value();
      received.send(byte[0]);
    });
    const bool sent = weft::net::dial(listener.address()).value().write("w").ok();
    group.wait();
    return sent && received.recv() == 'w' ? 0 : 1;
  });
}
