// What a name means, and look-ups that take long or fail. The linker sends weft's calls of
// getaddrinfo(3) here, so no test asks a real resolver.

#include "weft/net/resolver.h"

#include <netdb.h>

#include <array>
#include <atomic>
#include <chrono>
#include <functional>
#include <latch>
#include <stop_token>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include "weft/net/test_support.h"

namespace {
// Gives the error for a name, or 0 for one that is ::1 and then 127.0.0.1.
std::function<int(std::string_view)> resolver;
std::atomic<std::size_t> calls = 0;
std::atomic<std::size_t> returns = 0;
}  // namespace

int real_getaddrinfo(const char* host, const char* port, const addrinfo* hints,
                     addrinfo** found) __asm__("__real_getaddrinfo");
int wrap_getaddrinfo(const char* host, const char* port, const addrinfo* hints,
                     addrinfo** found) __asm__("__wrap_getaddrinfo");

int wrap_getaddrinfo(const char* host, const char* port, const addrinfo* hints, addrinfo** found) {
  ++calls;
  int error = resolver(host);
  if (error == 0) error = real_getaddrinfo("::1", port, hints, found);
  if (error == 0) error = real_getaddrinfo("127.0.0.1", port, hints, &(*found)->ai_next);
  ++returns;
  return error;
}

namespace weft::net {
namespace {

constexpr const char* kAddress = "name.invalid:80";

// With one P, whatever runs during a look-up shows that the look-up holds none.
class Resolver : public testing::Test {
 protected:
  template <typename Main>
  void run_with_a_stuck_resolver(Main main) {
    resolver = [this](std::string_view) {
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
    resolver = [](std::string_view) { return EAI_NONAME; };
    EXPECT_TRUE(fails(dial(kAddress), Code::kNotFound, kAddress));
    resolver = [](std::string_view) { return EAI_AGAIN; };
    EXPECT_TRUE(fails(dial(kAddress), Code::kUnavailable, kAddress));
  });
}

// Empty if nothing comes.
std::string sender_of_next(const UdpSocket& socket) {
  std::array<char, 1> buffer{};
  socket.set_read_deadline(now() + std::chrono::seconds(5));
  return socket.recv(buffer).value_or(Datagram()).from;
}

void until_calls_reach(std::size_t count) {
  while (calls < count) sleep_for(50us);
}

// Names that begin with "slow" get no answer until the gate opens.
class Names : public testing::Test {
 protected:
  void SetUp() override {
    calls = returns = 0;
    resolver = [this](std::string_view host) {
      if (host.starts_with("slow")) gate_.wait();
      return 0;
    };
  }
  void TearDown() override {
    while (returns != calls) sleep_for(50us);
  }

  std::latch gate_{1};
};

TEST_F(Names, EverySenderReachesWhoListensOnTheSameTextAndIsAnswered) {
  for (const std::string host : {"name.invalid", "", "[::ffff:127.0.0.1]", "0.0.0.0"}) {
    const UdpSocket server = must(listen_udp(host + ":0"));
    for (const std::string& text : {host + port_of(server.address()), server.address()}) {
      for (const char* own : {"127.0.0.1:0", "0.0.0.0:0", ":0"}) {
        SCOPED_TRACE(text + " from " + own);
        const UdpSocket client = must(listen_udp(own));
        ASSERT_EQ(client.send_to("x", text), absl::OkStatus());
        ASSERT_EQ(server.send_to("y", sender_of_next(server)), absl::OkStatus());
        EXPECT_NE(sender_of_next(client), "");
      }
      const UdpSocket dialled = must(dial_udp(text));
      must(dialled.send("x"));
      EXPECT_EQ(sender_of_next(server), dialled.address());
    }
  }
}

TEST_F(Names, ASenderWithIpv6AloneTakesTheAddressThatItCanReach) {
  if (!has_ipv6()) GTEST_SKIP() << "this host has no IPv6";
  const UdpSocket server = must(listen_udp(":0"));
  const UdpSocket client = must(listen_udp("[::1]:0"));
  const std::string port = port_of(server.address());
  for (const std::string& text : {"name.invalid" + port, port, server.address()}) {
    ASSERT_EQ(client.send_to("x", text), absl::OkStatus());
    EXPECT_EQ(sender_of_next(server), client.address());
  }
  EXPECT_TRUE(fails(client.send_to("x", "127.0.0.1" + port), Code::kUnavailable));
}

TEST_F(Names, CallersOfOneSlowNameShareOneCallAndKeepTheirOwnPorts) {
  const std::array servers{must(listen("127.0.0.1:0")), must(listen("127.0.0.1:0"))};
  const auto main = [&] {
    std::atomic<std::size_t> started = 0;
    TaskGroup group;
    for (std::size_t i = 0; i < 20; ++i) {
      group.go([&, address = servers.at(i % 2).address()] {
        ++started;
        const UdpSocket socket = must(dial_udp("slow.invalid" + port_of(address)));
        internal::SocketAddress peer;
        getpeername(socket.native_handle(), peer.data(), &peer.size);
        EXPECT_EQ(peer.text(), address);
      });
    }
    while (started < 20) yield();
    until_calls_reach(1);
    EXPECT_TRUE(listen("quick.invalid:0").ok());
    EXPECT_EQ(calls, 2U);
    gate_.count_down();
  };
  run(main, {.procs = 1});
}

TEST_F(Names, AbandonedLookUpsKeepTheirPlacesAndThoseNotBegunAreDropped) {
  const auto main = [&] {
    std::stop_source stop;
    const auto call = [&](std::size_t i) {
      const std::string address = "slow" + std::to_string(i) + ".invalid:1";
      EXPECT_TRUE(fails(dial_udp(address, kNever, stop.get_token()), Code::kCancelled));
    };
    TaskGroup goroutines;
    std::vector<std::jthread> threads;
    constexpr std::size_t kThreads = 20;
    for (std::size_t i = 0; i < kThreads; ++i) threads.emplace_back(call, i);
    until_calls_reach(kThreads);
    for (std::size_t i = 0; i < internal::kMostLookUps; ++i) {
      goroutines.go([&, i] { call(kThreads + i); });
    }
    until_calls_reach(internal::kMostLookUps);
    stop.request_stop();
    goroutines.wait();
    blocking([&] { threads.clear(); });
    EXPECT_TRUE(fails(dial_udp("quick.invalid:1", now() + 20ms), Code::kDeadlineExceeded));

    goroutines.go([] { EXPECT_TRUE(listen("patient.invalid:0").ok()); });
    yield();
    EXPECT_EQ(calls, internal::kMostLookUps);
    gate_.count_down();
    goroutines.wait();
  };
  run(main, {.procs = 1});
  EXPECT_EQ(calls, internal::kMostLookUps + 1);
}

TEST_F(Names, ALookUpOutlastsTheCallerAndTheRuntimeThatBeganIt) {
  std::stop_source stop;
  std::latch left(1);
  const std::jthread first([&] {
    run([&] {
      EXPECT_TRUE(fails(dial("slow.invalid:1", stop.get_token()), Code::kCancelled));
      left.count_down();
    });
  });
  until_calls_reach(1);
  const auto second = [&] {
    go([&] {
      stop.request_stop();
      blocking([&] { left.wait(); });
      EXPECT_EQ(calls, 1U);
      gate_.count_down();
    });
    EXPECT_TRUE(listen("slow.invalid:0").ok());
  };
  run(second, {.procs = 1});
}

}  // namespace
}  // namespace weft::net
