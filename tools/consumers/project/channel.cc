#include <optional>
#include <thread>

#include "weft/channel/chan.h"
#include "weft/channel/select.h"

int main() {
  const weft::Chan<int> numbers;
  const std::jthread sender([numbers] { numbers.send(7); });
  return weft::select(weft::on_recv(numbers, [](std::optional<int> n) { return n == 7 ? 0 : 1; }));
}
