#include <array>
#include <cerrno>
#include <set>

#include "weft/net/test_support.h"
#include "weft/sim/test_support.h"

namespace weft::sim {
namespace {

using net::Conn;
using net::Pair;
using net::read_some;

absl::StatusOr<std::string> read_all(const Conn& conn) {
  for (std::string all;;) {
    const absl::StatusOr<std::string> part = read_some(conn);
    if (!part.ok() || part->empty()) return part.ok() ? absl::StatusOr<std::string>(all) : part;
    all += *part;
  }
}

// What arrives of the datagrams "a", "b" and "c", over all the runs.
std::set<std::string> arrivals(const NetworkOptions& network) {
  std::set<std::string> seen;
  const auto main = [&] {
    const net::UdpSocket server = net::listen_udp(":53").value();
    const net::UdpSocket client = net::dial_udp("localhost:53").value();
    for (const char* data : {"a", "b", "c"}) require(client.send(data).ok());
    server.set_deadline(now() + 1h);
    std::string got;
    for (char byte = 0; server.recv({&byte, 1}).ok();) got += byte;
    seen.insert(got);
  };
  WEFT_EXPECT_SIM(main, {.runs = 150, .network = network});
  return seen;
}

TEST(Streams, AreCutAnywhereUnlessToldOtherwise) {
  std::set<std::string> firsts;
  const auto main = [&] {
    const Pair pair;
    require(pair.client.write("hello").ok());
    firsts.insert(read_some(pair.server).value());
  };
  WEFT_EXPECT_SIM(main, {.runs = 20, .network = {.split_streams = false}});
  EXPECT_EQ(firsts, std::set<std::string>{"hello"});
  WEFT_EXPECT_SIM(main, {.runs = 100});
  EXPECT_EQ(firsts, (std::set<std::string>{"h", "he", "hel", "hell", "hello"}));
}

WEFT_SIM_TEST(Streams, KeepEveryByteInOrderUnderDelaysAndShortWrites,
              {.runs = 5, .network = {.delay = 50ms, .short_writes = 0.5}}) {
  for (const char* address : {"127.0.0.1:80", "[::1]:80", ":80", "unix:/no/such/folder/socket"}) {
    const Pair pair(address);
    std::string sent;
    for (int i = 0; sent.size() < 600'000; ++i) sent += std::to_string(i) + std::string(500, '.');
    const Future<void> writer =
        async([&] { EXPECT_TRUE(pair.client.write(sent).ok() && pair.client.close_write().ok()); });
    EXPECT_TRUE(read_all(pair.server).value() == sent);
  }
}

TEST(Streams, HoldOnlySoMuchSoTwoWritersCanDeadlock) {
  const auto main = [] {
    const Pair pair;
    parallel_for(0, 2, [&](int i) {
      (i == 0 ? pair.client : pair.server).write(std::string(1 << 20, 'x')).IgnoreError();
    });
  };
  EXPECT_TRUE(fails_with(main, {"deadlock", "socket write"}));
}

WEFT_SIM_TEST(Streams, FailAsOnLinux, {.runs = 10}) {
  EXPECT_EQ(net::errno_of(net::dial("127.0.0.1:1").status()), ECONNREFUSED);
  EXPECT_EQ(net::errno_of(net::dial("unix:/nobody").status()), ENOENT);
  EXPECT_TRUE(absl::IsNotFound(net::dial("nobody.invalid:1").status()));
  net::Listener listener = net::listen(":80").value();
  EXPECT_EQ(net::errno_of(net::listen("127.0.0.1:80").status()), EADDRINUSE);
  const Conn unaccepted = net::dial("localhost:80").value();
  listener = {};
  EXPECT_EQ(net::errno_of(read_some(unaccepted).status()), ECONNRESET);

  const Pair closed;
  closed.server.close();
  EXPECT_EQ(read_all(closed.client).value(), "");
  EXPECT_TRUE(closed.client.write("x").ok());
  EXPECT_EQ(net::errno_of(closed.client.write("x")), EPIPE);

  const Pair unread;
  EXPECT_TRUE(unread.client.write("x").ok());
  unread.server.close();
  EXPECT_EQ(net::errno_of(read_some(unread.client).status()), ECONNRESET);
}

WEFT_SIM_TEST(Streams, WorkWithDeadlinesTokensAndSelects, {.runs = kSomeRuns}) {
  const Pair pair;
  const TimePoint start = now();
  pair.server.set_read_deadline(start + 1h);
  EXPECT_TRUE(absl::IsDeadlineExceeded(read_some(pair.server).status()));
  pair.server.set_read_deadline(kNever);
  char byte = 0;
  const Timeout limit(1h);
  EXPECT_TRUE(absl::IsCancelled(pair.server.read({&byte, 1}, limit.token()).status()));
  const Future<void> writer = async([&] { EXPECT_TRUE(pair.client.write("x").ok()); });
  select(net::on_readable(pair.server, [] {}));
  EXPECT_EQ(read_some(pair.server).value(), "x");
  EXPECT_EQ(now() - start, 2h);
}

TEST(Faults, EachIsFoundShrunkToOneAndReplayedWithNoOptions) {
  const auto main = [] {
    const Pair pair;
    for (int i = 0; i < 5; ++i) require(pair.client.write_some("hello").value() == 5, "short");
    pair.server.set_deadline(now() + 1ms);
    require(read_some(pair.server).ok(), "late");
  };
  WEFT_EXPECT_SIM(main, {.runs = kSomeRuns});
  EXPECT_TRUE(fails_with(main, {"short"}, {.network = {.short_writes = 0.1}}));
  EXPECT_TRUE(fails_with(main, {"late"}, {.network = {.delay = 1s}}));
  EXPECT_TRUE(fails_with(main, {"Connection reset"}, {.network = {.resets = 0.1}}));
  EXPECT_TRUE(fails_with(main, {"Connection refused"}, {.network = {.refusals = 0.1}}));
  const std::string trace =
      explore(main, {.network = {.delay = 1ms / 2, .short_writes = 0.1}}).trace;
  EXPECT_TRUE(says(trace, {"sends only"}));
}

TEST(Datagrams, AreLostOrReorderedOnlyIfAsked) {
  EXPECT_EQ(arrivals({.delay = 1s}), std::set<std::string>{"abc"});
  EXPECT_EQ(arrivals({.lost_datagrams = 0.5}),
            (std::set<std::string>{"", "a", "ab", "abc", "ac", "b", "bc", "c"}));
  EXPECT_EQ(arrivals({.reordered_datagrams = 0.7}),
            (std::set<std::string>{"abc", "acb", "bac", "bca", "cab", "cba"}));
}

WEFT_SIM_TEST(Datagrams, KeepTheirBoundsAndSenders, {.runs = 5}) {
  const net::UdpSocket server = net::listen_udp("127.0.0.1:0").value();
  const net::UdpSocket client = net::dial_udp(server.address()).value();
  EXPECT_TRUE(absl::IsInvalidArgument(client.send(std::string(70'000, 'x'))));
  EXPECT_TRUE(client.send("hello").ok());
  std::array<char, 2> buffer{};
  const net::Datagram got = server.recv(buffer).value();
  EXPECT_TRUE(got.size == 2 && got.truncated && got.from == client.address());
  EXPECT_TRUE(server.send_to("", got.from).ok());
  EXPECT_EQ(client.recv(buffer).value().size, 0U);
  server.close();
  EXPECT_TRUE(client.send("x").ok());
  EXPECT_EQ(net::errno_of(client.recv(buffer).status()), ECONNREFUSED);
}

// A host "db" that echoes what one client sends.
void start_db() {
  const Chan<bool> listening;
  go_on("db", [listening] {
    const net::Listener listener = net::listen(":5432").value();
    listening.close();
    listener.set_deadline(now() + 1h);
    const Conn conn = listener.accept().value();
    conn.set_deadline(now() + 1h);
    conn.write(read_all(conn).value_or("")).IgnoreError();
  });
  listening.recv();
}

WEFT_SIM_TEST(Hosts, APartitionHoldsStreamsUpUntilItHealsOrTheyGiveUp, {.runs = 20}) {
  start_db();
  EXPECT_EQ(net::errno_of(net::dial("localhost:5432").status()), ECONNREFUSED);
  EXPECT_TRUE(net::listen(":5432").ok());
  EXPECT_THROW(partition("main", "bd"), std::invalid_argument);
  partition("main", "db");
  EXPECT_EQ(net::errno_of(net::dial("db:5432").status()), ETIMEDOUT);
  heal("db", "main");

  const Conn conn = net::dial("db:5432").value();
  EXPECT_EQ(conn.peer_address(), "10.0.0.2:5432");
  partition("main", "db");
  const TimePoint start = now();
  const Timer repair(1min, [] { heal("main", "db"); });
  EXPECT_TRUE(conn.write("hello").ok() && conn.close_write().ok());
  EXPECT_EQ(read_all(conn).value(), "hello");
  EXPECT_EQ(now() - start, 1min);
}

TEST(Hosts, PartitionsAlsoComeByChance) {
  const auto main = [] {
    start_db();
    const TimePoint start = now();
    const Conn conn = net::dial("db:5432").value();
    require(conn.write("hello").ok() && conn.close_write().ok() &&
            read_all(conn).value() == "hello");
    require(now() - start < 1s, "held up");
  };
  WEFT_EXPECT_SIM(main, {.runs = 20});
  EXPECT_TRUE(fails_with(main, {"held up"}, {.network = {.partitions = 0.1}}));
}

TEST(Hosts, ShrinkingInventsNoFaultThatTheOptionsForbid) {
  const auto main = [] {
    const net::Listener listener = net::listen(":80").value();
    const Conn client = net::dial("localhost:80").value();
    const Conn server = listener.accept().value();
    std::array<char, 8> buffer{};
    for (int trip = 0; trip < 4; ++trip) {
      require(client.write("12345678").ok());
      std::size_t size = server.read(buffer).value();
      require(trip < 3 || size == 8, "a part");
      while (size < 8) size += server.read(buffer).value();
    }
  };
  for (std::uint64_t seed = 1; seed <= 10; ++seed) {
    const Result found = explore(main, {.seed = seed});
    EXPECT_TRUE(says(found.failure, {"a part"}));
    EXPECT_FALSE(says(found.trace, {"connection reset"}) || says(found.trace, {"sends only"}));
  }
}

WEFT_SIM_TEST(Hosts, AFullServerKeepsItsLimitAndEndsAtItsDeadline, {.runs = kSomeRuns}) {
  const net::Listener listener = net::listen(":80").value();
  const Conn first = net::dial("localhost:80").value();
  const Conn second = net::dial("localhost:80").value();
  listener.set_deadline(now() + 1s);
  int served = 0;
  EXPECT_FALSE(net::serve(listener, {.max_connections = 1},
                          [&](const Conn& /*conn*/, const std::stop_token& stop) {
                            ++served;
                            sleep_for(1h, stop);
                          }));
  EXPECT_EQ(served, 1);
}

// "localhost" has an address of each family, and only the second is served.
WEFT_SIM_TEST(Hosts, ADialRacesSlowAddresses, {.runs = kSomeRuns, .network = {.delay = 1s}}) {
  const net::Listener listener = net::listen("[::1]:80").value();
  const TimePoint start = now();
  EXPECT_EQ(net::dial("localhost:80").value().peer_address(), "[::1]:80");
  EXPECT_LE(now() - start, 1250ms);
}

}  // namespace
}  // namespace weft::sim
