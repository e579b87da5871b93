// Goroutines change threads while they handle exceptions. If the optimiser kept the address of one
// of weft's thread-locals across a switch, or ASan lost track of a stack, this is where it shows.

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <string>

#include "weft/weft.h"

namespace {

// Waits while another goroutine takes this thread for itself. Says whether the caller moved.
bool change_threads() {
  const pid_t before = gettid();
  const weft::Chan<bool> pinned;
  const weft::Chan<bool> release;
  weft::go([pinned, release] {
    const weft::PinThread pin;
    pinned.send(true);
    release.recv();
  });
  pinned.recv();
  release.close();
  return gettid() != before;
}

// Says whether the goroutine still had its own exception after each move.
bool keeps_its_exception(const std::string& name) {
  for (int moves = 0; moves < 20;) {
    try {
      try {
        throw std::string(name);
      } catch (...) {
        moves += change_threads() ? 1 : 0;
        weft::sleep_for(std::chrono::microseconds(10));
        weft::blocking([] { usleep(10); });
        weft::yield();
        throw;
      }
    } catch (const std::string& thrown) {
      if (thrown != name) return false;
    }
  }
  return true;
}

}  // namespace

// Returns how many goroutines failed.
extern "C" [[gnu::visibility("default")]] int migrate() {
  std::atomic<int> failures = 0;
  const auto start_goroutines = [&] {
    for (int i = 0; i < 8; ++i) {
      weft::go([&failures, i] { failures += keeps_its_exception(std::to_string(i)) ? 0 : 1; });
    }
  };
  weft::run(start_goroutines, {.procs = 2});
  return failures;
}

#ifdef AS_PROGRAM
int main() { return migrate(); }
#endif
