// Look-ups that take long or fail. The linker sends weft's calls of getaddrinfo(3) here, so no test
// asks a real resolver.

#include <netdb.h>

#include <atomic>
#include <chrono>
#include <functional>
#include <latch>
#include <stop_token>

#include "weft/net/test_support.h"

namespace {
std::function<int()> resolver;
}  // namespace

int wrap_getaddrinfo(const char* host, const char* port, const addrinfo* hints,
                     addrinfo** found) __asm__("__wrap_getaddrinfo");

int wrap_getaddrinfo(const char* /*host*/, const char* /*port*/, const addrinfo* /*hints*/,
                     addrinfo** /*found*/) {
  return resolver();
}

namespace weft::net {
namespace {

constexpr const char* kAddress = "name.invalid:80";

// With one P, whatever runs during a look-up shows that the look-up holds none.
class Resolver : public testing::Test {
 protected:
  template <typename Main>
  void run_with_a_stuck_resolver(Main main) {
    resolver = [this] {
      asked_ = true;
      answer_.wait();
      return EAI_NONAME;
    };
    const auto main_then_answer = [&] {
      main();
      answer_.count_down();
    };
    run(main_then_answer, {.procs = 1});
  }

  std::atomic<bool> asked_ = false;
  std::latch answer_{1};
};

TEST_F(Resolver, ADeadlineEndsADialWhoseLookUpGoesOn) {
  run_with_a_stuck_resolver([&] {
    // A deadline that passes before the call has begun starts no look-up.
    while (!asked_) {
      const TimePoint deadline = std::chrono::steady_clock::now() + std::chrono::milliseconds(20);
      EXPECT_EQ(dial(kAddress, deadline).status().code(), Code::kDeadlineExceeded);
    }
  });
}

TEST_F(Resolver, AStopEndsADialWhoseLookUpGoesOn) {
  std::stop_source stop;
  run_with_a_stuck_resolver([&] {
    go([&] {
      while (!asked_) yield();
      stop.request_stop();
    });
    EXPECT_EQ(dial(kAddress, stop.get_token()).status().code(), Code::kCancelled);
  });
}

TEST_F(Resolver, AFailureNamesTheAddressAndSaysWhetherToTryAgain) {
  run([] {
    resolver = [] { return EAI_NONAME; };
    EXPECT_TRUE(fails(dial(kAddress), Code::kNotFound, kAddress));
    resolver = [] { return EAI_AGAIN; };
    EXPECT_TRUE(fails(dial(kAddress), Code::kUnavailable, kAddress));
  });
}

}  // namespace
}  // namespace weft::net
