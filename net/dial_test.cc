// How opening a socket fails, and how dial chooses among several addresses. The linker sends weft's
// calls of connect(2) and bind(2) here, so a test decides how each family fails.

#include <sys/socket.h>

#include <cerrno>
#include <chrono>
#include <map>
#include <string>

#include "weft/net/test_support.h"

namespace {
std::map<int, int> error_of_family;
bool ports_ran_out = false;
int connects = 0;

int fail_with(int error) {
  errno = error;
  return -1;
}

bool is_stream(int fd) {
  int type = 0;
  socklen_t size = sizeof type;
  getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &size);
  return type == SOCK_STREAM;
}
}  // namespace

int real_connect(int fd, const sockaddr* address, socklen_t size) __asm__("__real_connect");
int wrap_connect(int fd, const sockaddr* address, socklen_t size) __asm__("__wrap_connect");
int real_bind(int fd, const sockaddr* address, socklen_t size) __asm__("__real_bind");
int wrap_bind(int fd, const sockaddr* address, socklen_t size) __asm__("__wrap_bind");

int wrap_connect(int fd, const sockaddr* address, socklen_t size) {
  ++connects;
  const auto failure = error_of_family.find(address->sa_family);
  if (failure != error_of_family.end()) return fail_with(failure->second);
  if (ports_ran_out) return fail_with(is_stream(fd) ? EADDRNOTAVAIL : EAGAIN);
  return real_connect(fd, address, size);
}

int wrap_bind(int fd, const sockaddr* address, socklen_t size) {
  return ports_ran_out ? fail_with(EADDRINUSE) : real_bind(fd, address, size);
}

namespace weft::net {
namespace {

constexpr int kFamilyIsOff = EADDRNOTAVAIL;  // What Linux says under disable_ipv6.

TEST(Dial, Ipv6WildcardReachesAHostWithIpv6TurnedOff) {
  error_of_family = {{AF_INET6, kFamilyIsOff}};
  const Listener listener = must(listen("127.0.0.1:0"));
  const auto conn = dial("[::]" + port_of(listener.address()));
  ASSERT_TRUE(conn.ok()) << conn.status();
  EXPECT_EQ(conn->peer_address(), listener.address());
}

// An empty host stands for both wildcards, IPv6 first.

TEST(Dial, ReportsARefusalThatFollowsALackingFamily) {
  error_of_family = {{AF_INET6, kFamilyIsOff}, {AF_INET, ECONNREFUSED}};
  EXPECT_TRUE(fails(dial(":1"), Code::kUnavailable, "refused"));
}

TEST(Dial, ReportsARefusalThatPrecedesALackingFamily) {
  if (!has_ipv6()) GTEST_SKIP() << "this host has no IPv6";
  error_of_family = {{AF_INET6, ECONNREFUSED}, {AF_INET, kFamilyIsOff}};
  EXPECT_TRUE(fails(dial(":1"), Code::kUnavailable, "refused"));
}

class NoPorts : public testing::Test {
 protected:
  void SetUp() override {
    error_of_family.clear();
    ports_ran_out = true;
  }
  void TearDown() override { ports_ran_out = false; }

  const bool ipv6_ = has_ipv6();
};

TEST_F(NoPorts, EveryCallThatNeedsOneSaysSoAndDoesNotTryAgain) {
  const auto check = [](const std::string& host) {
    const TimePoint deadline = now() + std::chrono::seconds(5);
    connects = 0;
    EXPECT_TRUE(fails(dial_udp(host + ":1", deadline), Code::kResourceExhausted, "port"));
    EXPECT_TRUE(fails(dial(host + ":1", deadline), Code::kResourceExhausted, "port"));
    EXPECT_LE(connects, 4);  // An attempt and a probe for each.
    EXPECT_TRUE(fails(listen(host + ":0"), Code::kResourceExhausted, "port"));
    EXPECT_TRUE(fails(listen_udp(host + ":0"), Code::kResourceExhausted, "port"));
    EXPECT_TRUE(fails(listen(host + ":1"), Code::kFailedPrecondition, "in use"));
  };
  check("127.0.0.1");
  run([&] { check(ipv6_ ? "[::1]" : "127.0.0.1"); });
}

TEST_F(NoPorts, IsToldFromALackingFamilyAndHiddenByNoOtherError) {
  error_of_family = {{AF_INET, kFamilyIsOff}};
  EXPECT_TRUE(fails(dial("127.0.0.1:1"), Code::kFailedPrecondition));
  for (const int error : {kFamilyIsOff, ECONNREFUSED}) {
    error_of_family = {{AF_INET6, error}};
    EXPECT_TRUE(fails(dial(":1"), Code::kResourceExhausted));
    EXPECT_TRUE(fails(dial_udp(":1", now() + std::chrono::seconds(5)), Code::kResourceExhausted));
  }
}

}  // namespace
}  // namespace weft::net
