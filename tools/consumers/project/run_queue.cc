#include "weft/queues/run_queue.h"

#include <span>
#include <thread>

struct Overflow {
  void push_batch(std::span<const int> items) {
    for (int item : items) sum += item;
  }
  int sum = 0;
};

int main() {
  weft::RunQueue<int> queue;
  Overflow overflow;
  int stolen = 0;
  std::thread thief([&] {
    weft::RunQueue<int> mine;
    for (int attempt = 0; attempt < 1000; ++attempt) {
      for (auto item = queue.steal_into(mine); item; item = mine.pop()) stolen += *item;
    }
  });
  for (int item = 1; item <= 1000; ++item) queue.push_next(item, overflow);
  int popped = 0;
  while (const auto item = queue.pop()) popped += *item;
  thief.join();
  return popped + stolen + overflow.sum == 500'500 ? 0 : 1;
}
