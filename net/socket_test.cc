// What each kind of socket does.

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "weft/net/errors.h"
#include "weft/net/test_support.h"

namespace weft::net {
namespace {

using Sockets = OnProcs;
INSTANTIATE_TEST_SUITE_P(Procs, Sockets, testing::Values(1, 2, 8));

int option_of(const internal::Socket& socket, int level, int name) {
  int value = -1;
  socklen_t size = sizeof value;
  getsockopt(socket.native_handle(), level, name, &value, &size);
  return value;
}

void shrink_send_buffer(const Conn& conn) {
  const int size = 32 << 10;
  setsockopt(conn.native_handle(), SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
}

std::vector<std::string> loopbacks() {
  if (has_ipv6()) return {"127.0.0.1:0", "[::1]:0"};
  return {"127.0.0.1:0"};
}

void expect_echo_after_half_close(const std::string& address, const std::string& data) {
  const Pair pair(address);
  shrink_send_buffer(pair.client);
  TaskGroup group;
  group.go([&] {
    must(pair.client.write(data));
    must(pair.client.close_write());
  });
  group.go([&] {
    must(pair.server.write(read_to_end(pair.server)));
    pair.server.close();
  });
  EXPECT_TRUE(read_to_end(pair.client) == data) << address;
  group.wait();
}

TEST_P(Sockets, EveryKindOfStreamCarriesMoreThanItsBuffersAndHalfCloses) {
  on_goroutine([] {
    std::string data;
    for (int i = 0; data.size() < 400'000; ++i) data += std::to_string(i);
    for (const std::string& address : loopbacks()) expect_echo_after_half_close(address, data);
    expect_echo_after_half_close("unix:@" + unique_name(), data);
  });
}

TEST_P(Sockets, ManyConnectionsAndAcceptorsKeepTheirOwnBytes) {
  on_goroutine([] {
    const Listener listener = must(listen("127.0.0.1:0"));
    TaskGroup server;
    const auto accept_all = [&](const std::stop_token& stop) {
      for (auto conn = listener.accept(stop); conn.ok(); conn = listener.accept(stop)) {
        server.go([conn = *std::move(conn)] {
          for (std::string got; !(got = must(read_some(conn))).empty();) must(conn.write(got));
        });
      }
    };
    server.go(accept_all);
    server.go(accept_all);
    TaskGroup clients;
    for (int client = 0; client < 20; ++client) {
      clients.go([&, mark = std::string(1, static_cast<char>('a' + client))] {
        const Conn conn = must(dial(listener.address()));
        for (int round = 0; round < 20; ++round) {
          must(conn.write(mark));
          ASSERT_EQ(must(read_some(conn)), mark);
        }
      });
    }
    clients.wait();
  });
}

// After a short read the next one waits for an edge first. In these cases none would come.
TEST_P(Sockets, AShortReadHidesNeitherTheEndNorWhatFollowsUrgentData) {
  on_goroutine([] {
    const auto read_what_came_together = [](const auto& send_all) {
      const Pair pair;
      TaskGroup group;
      group.go([&] {
        until_someone_waits();
        send_all(pair.client);
      });
      std::string got;
      while (got.size() < 2) got += must(read_some(pair.server));
      group.wait();
      pair.client.close_write().IgnoreError();
      return got + read_to_end(pair.server);
    };
    const auto data_and_end = [](const Conn& conn) {
      must(conn.write("ab"));
      must(conn.close_write());
    };
    const auto data_around_urgent = [](const Conn& conn) {
      must(conn.write("a"));
      EXPECT_EQ(send(conn.native_handle(), "!", 1, MSG_OOB), 1);
      must(conn.write("b"));
    };
    EXPECT_EQ(read_what_came_together(data_and_end), "ab");
    EXPECT_EQ(read_what_came_together(data_around_urgent), "ab");
  });
}

TEST_P(Sockets, ReadIntoAnEmptyBufferDoesNotWait) {
  on_goroutine([] {
    const Pair pair;
    TaskGroup group;
    group.go([&] {
      until_someone_waits();
      must(pair.client.write("short"));
    });
    EXPECT_EQ(must(read_some(pair.server)), "short");
    EXPECT_EQ(must(pair.server.read({})), 0U);
    pair.server.close();
    EXPECT_TRUE(fails(pair.server.read({}), Code::kCancelled));
  });
}

TEST_P(Sockets, DeadlineIsNeverEarlyReachesWaitingCallsAndCanBeSetAgain) {
  on_goroutine([] {
    const Pair pair;
    const TimePoint deadline = now() + 2ms;
    pair.server.set_read_deadline(deadline);
    EXPECT_TRUE(fails(read_some(pair.server), Code::kDeadlineExceeded, "read 127.0.0.1:"));
    EXPECT_GE(now(), deadline);
    must(pair.server.write("the other direction is free"));

    pair.server.set_deadline(now() + 1h);
    TaskGroup group;
    group.go([&] { EXPECT_TRUE(fails(read_some(pair.server), Code::kDeadlineExceeded)); });
    until_someone_waits();
    pair.server.set_deadline(TimePoint::min());
    group.wait();

    must(pair.client.write("x"));
    EXPECT_TRUE(fails(read_some(pair.server), Code::kDeadlineExceeded));
    pair.server.set_deadline(kNever);
    EXPECT_EQ(must(read_some(pair.server)), "x");
  });
}

TEST_P(Sockets, WriteSomeCountsEveryByteSentBeforeTheDeadline) {
  on_goroutine([] {
    const Pair pair;
    shrink_send_buffer(pair.client);
    const std::string chunk(1 << 20, 'x');
    std::size_t sent = must(pair.client.write_some(chunk));
    pair.client.set_write_deadline(now() + 5ms);
    auto more = pair.client.write_some(chunk);
    for (; more.ok(); more = pair.client.write_some(chunk)) sent += *more;
    EXPECT_TRUE(fails(more, Code::kDeadlineExceeded));
    pair.client.close();
    EXPECT_EQ(read_to_end(pair.server).size(), sent);
  });
}

TEST_P(Sockets, StopEndsTheCallAndNotTheSocket) {
  on_goroutine([] {
    const Pair pair;
    TaskGroup group;
    group.go([&](const std::stop_token& stop) {
      EXPECT_TRUE(fails(read_some(pair.server, stop), Code::kCancelled, "stop"));
    });
    until_someone_waits();
    group.request_stop();
    group.wait();
    must(pair.client.write("x"));
    EXPECT_EQ(must(read_some(pair.server)), "x");

    const Listener listener = must(listen("127.0.0.1:0"));
    EXPECT_TRUE(fails(listener.accept(group.stop_token()), Code::kCancelled));
    EXPECT_TRUE(fails(dial(listener.address(), group.stop_token()), Code::kCancelled));
    EXPECT_TRUE(fails(dial("localhost:1", group.stop_token()), Code::kCancelled));
  });
}

TEST_P(Sockets, CloseWakesAWaitingCallAndFreesThePortAtOnce) {
  on_goroutine([] {
    const Listener listener = must(listen("127.0.0.1:0"));
    const std::string address = listener.address();
    TaskGroup group;
    group.go([&] { EXPECT_TRUE(fails(listener.accept(), Code::kCancelled, "closed")); });
    until_someone_waits();
    listener.close();
    EXPECT_TRUE(listen(address).ok());
    listener.close();
    EXPECT_EQ(listener.native_handle(), -1);
    group.wait();
  });
}

TEST_P(Sockets, DataDeadlineAndCloseRaceWhileNumbersAreReused) {
  on_goroutine([] {
    const Listener listener = must(listen("127.0.0.1:0"));
    TaskGroup rounds({.limit = 4});
    for (int round = 0; round < 100; ++round) {
      const std::string mark = std::to_string(round);
      Conn client = must(dial(listener.address()));
      rounds.go([mark, client = std::move(client), server = must(listener.accept())] {
        TaskGroup racers;
        racers.go([&] { server.close(); });
        racers.go([&] { server.set_deadline(now() + 20us); });
        racers.go([&] { client.write(mark).IgnoreError(); });
        const auto got = read_some(server);
        EXPECT_TRUE(got.ok() ? *got == mark
                             : fails(got, Code::kCancelled) || fails(got, Code::kDeadlineExceeded));
      });
      yield();
    }
    rounds.wait();
  });
}

TEST_P(Sockets, DialWaitsForAFullBacklogUntilItsDeadline) {
  on_goroutine([] {
    for (const std::string& address : {std::string("127.0.0.1:0"), "unix:@" + unique_name()}) {
      const Listener listener = must(listen(address));
      ASSERT_EQ(::listen(listener.native_handle(), 1), 0);
      const std::array queued{must(dial(listener.address())), must(dial(listener.address()))};
      must(wait_readable(listener.native_handle()));
      auto extra = dial(listener.address(), now() + 10ms);
      while (extra.ok()) extra = dial(listener.address(), now() + 10ms);
      EXPECT_TRUE(fails(extra, Code::kDeadlineExceeded, "dial " + listener.address()));
    }
  });
}

TEST_P(Sockets, DatagramsKeepTheirBoundsAndNameTheirSender) {
  on_goroutine([] {
    for (const std::string& address : loopbacks()) {
      const UdpSocket server = must(listen_udp(address));
      const UdpSocket client = must(dial_udp(server.address()));
      TaskGroup group;
      group.go([&] {
        until_someone_waits();
        for (const char* text : {"", "too long"}) must(client.send(text));
      });
      std::array<char, 3> buffer{};
      EXPECT_EQ(must(server.recv(buffer)).size, 0U);
      const Datagram cut = must(server.recv(buffer));
      EXPECT_TRUE(cut.truncated);
      EXPECT_EQ(cut.from, client.address());
      must(server.send_to({buffer.data(), cut.size}, cut.from));
      const Datagram reply = must(client.recv(buffer));
      EXPECT_EQ(std::string(buffer.data(), reply.size), "too");
      EXPECT_FALSE(reply.truncated);
      EXPECT_TRUE(fails(client.send(std::string(70'000, 'x')), Code::kInvalidArgument, "too long"));

      server.close();
      must(client.send("anyone?"));
      EXPECT_TRUE(fails(client.recv(buffer), Code::kUnavailable, "refused"));
    }
  });
}

TEST_P(Sockets, ListenerOutlivesAShortageOfDescriptors) {
  on_goroutine([] {
    const Listener listener = must(listen("127.0.0.1:0"));
    const Conn client = must(dial(listener.address()));
    must(client.write("x"));
    EXPECT_TRUE(fails(listen(listener.address()), Code::kFailedPrecondition, "in use"));

    rlimit limit{};
    getrlimit(RLIMIT_NOFILE, &limit);
    const rlimit none{.rlim_cur = 3, .rlim_max = limit.rlim_max};
    setrlimit(RLIMIT_NOFILE, &none);
    const absl::Status accepted = listener.accept().status();
    setrlimit(RLIMIT_NOFILE, &limit);
    EXPECT_TRUE(fails(accepted, Code::kResourceExhausted, "Too many open files"));
    EXPECT_EQ(must(read_some(must(listener.accept()))), "x");
  });
}

TEST_P(Sockets, NamesAndWildcardsReachAListener) {
  on_goroutine([] {
    for (const char* address : {"localhost:0", ":0"}) {
      const Listener listener = must(listen(address));
      const std::string port = port_of(listener.address());
      for (const std::string& name : {"localhost" + port, "127.0.0.1" + port, listener.address()}) {
        const Conn client = must(dial(name, now() + 1h));
        const Conn server = must(listener.accept());
        EXPECT_EQ(server.peer_address(), client.local_address());
        EXPECT_EQ(client.peer_address(), server.local_address());
      }
    }
  });
}

TEST(Socket, ResetAndRefusalAreNamedAndRaiseNoSignal) {
  const Pair pair;
  const std::string peer = pair.client.local_address();
  const linger abort{.l_onoff = 1, .l_linger = 0};
  setsockopt(pair.client.native_handle(), SOL_SOCKET, SO_LINGER, &abort, sizeof abort);
  pair.client.close();
  EXPECT_TRUE(fails(read_some(pair.server), Code::kUnavailable, peer + ": Connection reset"));
  EXPECT_TRUE(fails(pair.server.write("x"), Code::kUnavailable, "Broken pipe"));
  // Our own end holds the port, so no other program can be listening there.
  const Pair other;
  EXPECT_TRUE(fails(dial(other.client.local_address()), Code::kUnavailable, "refused"));
}

TEST(Socket, MalformedAddressesAreNamed) {
  for (const std::string& address : std::vector<std::string>{
           "", "127.0.0.1", "127.0.0.1:", "127.0.0.1:65536", "127.0.0.1:-1", "127.0.0.1:8x",
           "127.0.0.256:1", "::1:80", "[::1]", "[::1:80", "[::g]:80", "[127.0.0.1]:80",
           "http://localhost:80", "unix:", "unix:" + std::string(108, 'x')}) {
    EXPECT_TRUE(fails(listen(address), Code::kInvalidArgument, address)) << address;
    EXPECT_TRUE(fails(dial(address), Code::kInvalidArgument, address)) << address;
  }
  EXPECT_TRUE(fails(listen(std::string_view("127.0.0.1\0x:0", 13)), Code::kInvalidArgument));
  EXPECT_TRUE(fails(listen_udp("unix:@udp"), Code::kInvalidArgument));
}

// Whether a bind gives this error depends on the host's settings, so the mapping is tested alone.
TEST(Socket, AnAddressThatTheHostLacksIsAFailedPrecondition) {
  EXPECT_TRUE(fails(internal::errno_status(EADDRNOTAVAIL), Code::kFailedPrecondition));
}

TEST(Socket, OptionsHoldAtBothEnds) {
  const Pair pair;
  for (const Conn* conn : {&pair.client, &pair.server}) {
    EXPECT_EQ(option_of(*conn, IPPROTO_TCP, TCP_NODELAY), 1);
    must(conn->set_no_delay(false));
    EXPECT_EQ(option_of(*conn, IPPROTO_TCP, TCP_NODELAY), 0);
    must(conn->set_keep_alive(std::chrono::seconds(15)));
    EXPECT_EQ(option_of(*conn, SOL_SOCKET, SO_KEEPALIVE), 1);
    EXPECT_TRUE(fails(conn->set_keep_alive(std::chrono::seconds(-1)), Code::kInvalidArgument));
  }
}

TEST(Socket, EveryUdpSocketMayBroadcast) {
  for (const std::string& address : loopbacks()) {
    const UdpSocket server = must(listen_udp(address));
    EXPECT_EQ(option_of(server, SOL_SOCKET, SO_BROADCAST), 1);
    EXPECT_EQ(option_of(must(dial_udp(server.address())), SOL_SOCKET, SO_BROADCAST), 1);
  }
}

TEST(Socket, UnixListenerRemovesOnlyItsOwnFile) {
  const std::string path = "/tmp/" + unique_name();  // Bazel's directory is too long for a socket.
  const Listener listener = must(listen("unix:" + path));
  EXPECT_EQ(listener.address(), "unix:" + path);
  EXPECT_TRUE(fails(listen("unix:" + path), Code::kFailedPrecondition, "in use"));
  EXPECT_TRUE(dial("unix:" + path).ok());
  listener.close();
  EXPECT_TRUE(fails(dial("unix:" + path), Code::kNotFound));
}

namespace fs = std::filesystem;

// Each test starts in the directory "a", which has "b" beside it.
class UnixFile : public testing::Test {
 protected:
  void SetUp() override {
    for (const char* name : {"a", "b"}) fs::create_directories(root_ / name);
    fs::current_path(root_ / "a");
  }
  void TearDown() override {
    fs::current_path(home_);
    fs::remove_all(root_);
  }

  const fs::path home_ = fs::current_path();
  const fs::path root_ = "/tmp/" + unique_name();
};

TEST_F(UnixFile, WhateverTookItsNameIsSpared) {
  const Listener first = must(listen("unix:s"));
  fs::remove("s");
  const Listener second = must(listen("unix:s"));
  first.close();
  EXPECT_TRUE(dial("unix:s").ok());
  fs::remove("s");
  std::ofstream("s") << "data";
  second.close();
  EXPECT_TRUE(fs::exists("s"));
}

TEST_F(UnixFile, IsFoundFromAnotherDirectoryWithNoDescriptorHeld) {
  const int descriptors = open_descriptors();
  const Listener in_a = must(listen("unix:s"));
  EXPECT_EQ(open_descriptors(), descriptors + 1);
  fs::current_path("../b");
  const Listener in_b = must(listen("unix:s"));
  in_a.close();
  EXPECT_FALSE(fs::exists("../a/s"));
  EXPECT_TRUE(fs::exists("s"));
}

TEST_F(UnixFile, IsFoundAfterALinkOrTheDirectoryIsRenamed) {
  fs::create_directory_symlink("../b", "link");
  const Listener linked = must(listen("unix:link/s"));
  const Listener here = must(listen("unix:s"));
  fs::rename("link", "other");
  fs::rename(root_ / "a", root_ / "c");
  linked.close();
  here.close();
  EXPECT_FALSE(fs::exists("../b/s"));
  EXPECT_FALSE(fs::exists("s"));
}

TEST_F(UnixFile, OutlastsTheCloseOfAForkedChild) {
  const Listener listener = must(listen("unix:s"));
  const pid_t child = fork();
  if (child == 0) {
    listener.close();
    _exit(0);
  }
  ASSERT_EQ(waitpid(child, nullptr, 0), child);
  EXPECT_TRUE(dial("unix:s").ok());
}

TEST(Socket, AssignmentClosesTheOldOneAndAnEmptyOneIsClosed) {
  Pair pair;
  pair.client = Conn();
  EXPECT_EQ(read_to_end(pair.server), "");
  EXPECT_TRUE(fails(pair.client.write("x"), Code::kCancelled, "closed"));
  EXPECT_TRUE(fails(Listener().accept(), Code::kCancelled, "closed"));
}

}  // namespace
}  // namespace weft::net
