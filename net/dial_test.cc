// How dial chooses among several addresses. The linker sends weft's calls of connect(2) here, so a
// test decides how each family fails.

#include <sys/socket.h>

#include <cerrno>
#include <map>
#include <string>

#include "weft/net/test_support.h"

namespace {
std::map<int, int> error_of_family;
}  // namespace

int real_connect(int fd, const sockaddr* address, socklen_t size) __asm__("__real_connect");
int wrap_connect(int fd, const sockaddr* address, socklen_t size) __asm__("__wrap_connect");

int wrap_connect(int fd, const sockaddr* address, socklen_t size) {
  const auto failure = error_of_family.find(address->sa_family);
  if (failure == error_of_family.end()) return real_connect(fd, address, size);
  errno = failure->second;
  return -1;
}

namespace weft::net {
namespace {

constexpr int kFamilyIsOff = EADDRNOTAVAIL;  // What Linux says under disable_ipv6.

TEST(Dial, Ipv6WildcardReachesAHostWithIpv6TurnedOff) {
  error_of_family = {{AF_INET6, kFamilyIsOff}};
  const Listener listener = must(listen("127.0.0.1:0"));
  const auto conn = dial("[::]" + listener.address().substr(listener.address().rfind(':')));
  ASSERT_TRUE(conn.ok()) << conn.status();
  EXPECT_EQ(conn->peer_address(), listener.address());
}

// An empty host stands for both wildcards, IPv6 first.

TEST(Dial, ReportsARefusalThatFollowsALackingFamily) {
  error_of_family = {{AF_INET6, kFamilyIsOff}, {AF_INET, ECONNREFUSED}};
  EXPECT_TRUE(fails(dial(":1"), Code::kUnavailable, "refused"));
}

TEST(Dial, ReportsARefusalThatPrecedesALackingFamily) {
  if (!listen("[::1]:0").ok()) GTEST_SKIP() << "this host has no IPv6";
  error_of_family = {{AF_INET6, ECONNREFUSED}, {AF_INET, kFamilyIsOff}};
  EXPECT_TRUE(fails(dial(":1"), Code::kUnavailable, "refused"));
}

}  // namespace
}  // namespace weft::net
