#include "weft/queues/chase_lev_deque.h"

#include <array>
#include <thread>

// The items point to plain data, so under TSan a push must be seen to publish it.
int main() {
  std::array<int, 1000> values{};
  weft::ChaseLevDeque<const int*> deque;
  int stolen = 0;
  std::thread thief([&] {
    while (stolen == 0) {
      while (const auto item = deque.steal()) stolen += **item;
    }
  });
  for (int& value : values) {
    value = 1;
    deque.push(&value);
  }
  int popped = 0;
  while (deque.size() > 1) {
    if (const auto item = deque.pop()) popped += **item;
  }
  thief.join();
  while (const auto item = deque.pop()) popped += **item;
  return popped + stolen == 1000 ? 0 : 1;
}
