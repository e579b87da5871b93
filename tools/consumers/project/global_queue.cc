#include "weft/queues/global_queue.h"

#include <thread>

int main() {
  weft::GlobalQueue<int> queue;
  std::jthread producer([&] {
    for (int item = 0; item < 1000; ++item) queue.push(item);
  });
  for (int expected = 0; expected < 1000;) {
    if (const auto item = queue.pop(); item && *item != expected++) return 1;
  }
}
