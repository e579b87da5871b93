// Endless loops that are suspended at arbitrary points inside malloc, the unwinder, stdio, the
// loader and a std::mutex. It runs for a moment by default; WEFT_SOAK_SECONDS makes it a soak.

#include <dlfcn.h>
#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "weft/runtime/runtime.h"
#include "weft/runtime/tests/test_support.h"
#include "weft/sync/sleep.h"

namespace weft::internal {
namespace {

using std::chrono::steady_clock;

void take_every_kind_of_lock(std::uint64_t step, std::FILE* file, std::mutex& mutex,
                             std::uint64_t& guarded) {
  const std::vector<std::string> strings(step % 50 + 1, std::string(step % 3000, 'x'));
  try {
    throw std::runtime_error(strings[0]);
  } catch (const std::exception& error) {
    std::fprintf(file, "%.20s\n", error.what());
  }
  // TSan cannot see the loader's lock, and reports dlopen on any two threads as a race.
  if (step % 16 == 0 && !kTsan) {
    void* library = dlopen("libresolv.so.2", RTLD_NOW);
    check(library != nullptr, "dlopen failed");
    dlclose(library);
  }
  const std::lock_guard guard(mutex);
  ++guarded;
}

TEST(Soak, EightLoopsOnOneProcessorAllAdvanceWhateverLocksTheyHold) {
  const char* setting = std::getenv("WEFT_SOAK_SECONDS");  // NOLINT(concurrency-mt-unsafe)
  const std::chrono::seconds length(setting != nullptr ? std::stoi(setting) : 1);
  std::FILE* file = std::fopen("/dev/null", "we");
  ASSERT_NE(file, nullptr);
  std::mutex mutex;
  std::uint64_t guarded = 0;
  std::array<std::atomic<std::uint64_t>, 9> steps{};
  std::atomic<bool> done = false;

  const auto start = steady_clock::now();
  Stats stats;
  {
    Runtime runtime({.procs = 1, .idle_release = std::chrono::milliseconds(100)});
    for (auto& own : std::span(steps).first(8)) {
      runtime.go([&] {
        while (!done) take_every_kind_of_lock(own++, file, mutex, guarded);
      });
    }
    runtime.go([&] {  // Keeps the scheduler, and the making of threads, in the mix.
      for (; !done; ++steps[8]) go_and_wait(3, [](int) { usleep(1000); });
    });
    while (steady_clock::now() - start < length) {
      for (const auto& each : steps) {
        const std::uint64_t before = each;
        check(eventually([&] { return each != before; }), "a goroutine has stalled");
      }
    }
    stats = runtime.stats();
    done = true;
  }
  std::fclose(file);

  std::uint64_t total = 0;
  for (const auto& each : std::span(steps).first(8)) total += each;
  EXPECT_EQ(guarded, total);
  const double cores = std::chrono::duration<double>(cpu_time()) / (steady_clock::now() - start);
  std::printf("%lu steps, %.2f cores, %lu preemptions, %lu hand-offs, %d threads\n", total, cores,
              stats.preemptions, stats.handoffs, stats.threads);
}

}  // namespace
}  // namespace weft::internal
