// What servers need beyond reads and writes: adoption, options, selects and the outer loop.

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <atomic>
#include <cstdlib>
#include <thread>
#include <vector>

#include "weft/channel/select_list.h"
#include "weft/net/test_support.h"
#include "weft/runtime/future.h"

namespace weft::net {
namespace {

using Servers = OnProcs;
INSTANTIATE_TEST_SUITE_P(Procs, Servers, testing::Values(1, 2, 8));

TEST_P(Servers, AnAdoptedPipeIsAConnThatRaisesNoSigpipe) {
  on_goroutine([] {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    const Conn out = must(adopt(ends[0]));
    const Conn in = must(adopt(ends[1]));
    out.set_deadline(now() + 1ms);
    EXPECT_TRUE(fails(read_some(out), Code::kDeadlineExceeded));
    out.set_deadline(kNever);

    const std::string text(1 << 20, 'x');
    Future<absl::Status> writer = async([&] { return in.write_parts({text, "!"}); });
    EXPECT_TRUE(must(Reader(out).read_until('!', 2 << 20)) == text + "!");
    must(writer.get());
    out.close();
    EXPECT_EQ(errno_of(in.write("x")), EPIPE);
  });
}

TEST_P(Servers, AdoptedSocketsAndTerminalsWorkAsOurOwnDo) {
  on_goroutine([] {
    const Listener original = must(listen("127.0.0.1:0"));
    const Listener listener = must(adopt_listener(dup(original.native_handle())));
    original.close();
    EXPECT_EQ(":" + std::to_string(listener.port()), port_of(original.address()));
    const Conn client = must(adopt(dup(must(dial(listener.address())).native_handle())));
    EXPECT_EQ(client.peer_address(), listener.address());
    must(must(listener.accept()).write("hello"));
    EXPECT_EQ(read_to_end(client), "hello");

    const Conn terminal = must(adopt(posix_openpt(O_RDWR | O_NOCTTY)));
    ASSERT_EQ(unlockpt(terminal.native_handle()), 0);
    const Conn program = must(adopt(open(ptsname(terminal.native_handle()), O_RDWR | O_NOCTTY)));
    must(terminal.write("typed\n"));
    EXPECT_EQ(must(read_some(program)), "typed\n");
  });
}

TEST(Adopt, RefusesTheWrongKindAndLeavesItAlone) {
  const Pair pair;
  const Listener listener = must(listen("127.0.0.1:0"));
  const UdpSocket udp = must(listen_udp("127.0.0.1:0"));
  const int file = open("/proc/self/exe", O_RDONLY);
  for (const int fd : {file, listener.native_handle(), udp.native_handle()}) {
    EXPECT_TRUE(fails(adopt(fd), Code::kInvalidArgument, "adopt " + std::to_string(fd)));
  }
  EXPECT_TRUE(fails(adopt_listener(pair.client.native_handle()), Code::kInvalidArgument));
  EXPECT_EQ(fcntl(file, F_GETFL) & O_NONBLOCK, 0);
  EXPECT_EQ(close(file), 0);
  EXPECT_EQ(errno_of(adopt(-1).status()), EBADF);
}

TEST(Listen, SharesAPortOnlyIfAllAskAndSaysWhyNot) {
  const Listener first = must(listen("127.0.0.1:0", {.reuse_port = true}));
  EXPECT_EQ(must(listen(first.address(), {.reuse_port = true})).port(), first.port());
  EXPECT_EQ(errno_of(listen(first.address()).status()), EADDRINUSE);
  const UdpSocket udp = must(listen_udp("127.0.0.1:0", {.reuse_port = true}));
  EXPECT_TRUE(listen_udp(udp.address(), {.reuse_port = true}).ok());
  EXPECT_EQ(must(listen("unix:@" + unique_name(), {.reuse_port = true})).port(), 0);
  const absl::Status refused = listen("127.0.0.1:0", {.backlog = -1}).status();
  EXPECT_TRUE(fails(refused, Code::kInvalidArgument, "backlog") && errno_of(refused) == 0);
}

// A listener whose queue is full leaves a dial unanswered. ":port" tries IPv6 first.
TEST(Dial, GoesOnToIpv4WhileIpv6IsSilent) {
  if (!has_ipv6()) GTEST_SKIP() << "this host has no IPv6";
  const auto check = [] {
    Listener v4;
    absl::StatusOr<Listener> v6;
    while (!v6.ok()) {
      v4 = must(listen("127.0.0.1:0", {.backlog = 1}));
      v6 = listen("[::1]" + port_of(v4.address()), {.backlog = 1});
    }
    const std::array queued{must(dial(v6->address())), must(dial(v6->address()))};
    const std::array winners{must(dial(port_of(v4.address()))), must(dial(v4.address()))};
    EXPECT_EQ(winners[0].peer_address(), v4.address());
    EXPECT_TRUE(fails(dial(port_of(v4.address()), now() + 300ms), Code::kDeadlineExceeded));
  };
  run(check);
  check();
}

TEST_P(Servers, ManyPartsArriveWholeAndInOrder) {
  on_goroutine([] {
    const Pair pair;
    std::vector<std::string> texts;
    std::string all;
    for (int i = 0; i < 3000; ++i) all += texts.emplace_back(i % 7 * 1000, 'a' + i % 26);
    const Future<void> writer = async([&] {
      must(pair.client.write_parts({}));
      must(pair.client.write_parts(std::vector<std::string_view>(texts.begin(), texts.end())));
      must(pair.client.close_write());
    });
    EXPECT_TRUE(read_to_end(pair.server) == all);
  });
}

TEST(Reset, IsAnErrorToTheReaderEvenIfAWriteHasHeardOfItFirst) {
  const Pair pair;
  pair.server.abort();
  must(wait_readable(pair.client.native_handle()));
  EXPECT_EQ(errno_of(pair.client.write("x")), ECONNRESET);
  EXPECT_EQ(errno_of(read_some(pair.client).status()), ECONNRESET);
}

void check_selects() {
  const Pair pair;
  const Listener listener = must(listen("127.0.0.1:0"));
  const auto first = [&](auto... more) {
    return select(on_readable(pair.server, [] { return 'c'; }),
                  on_readable(listener, [] { return 'l'; }), std::move(more)...);
  };
  const auto beside = [&](auto act) {
    const std::jthread other([&] {
      std::this_thread::sleep_for(1ms);  // Mostly after the select has begun to wait.
      act();
    });
    return first();
  };
  EXPECT_EQ(first(on_timeout(1ms, [] { return 't'; })), 't');
  EXPECT_EQ(first(on_writable(pair.server, [] { return 'w'; })), 'w');
  EXPECT_EQ(beside([&] { must(pair.client.write("x")); }), 'c');
  EXPECT_EQ(first(otherwise([] { return 'o'; })), 'c');
  EXPECT_EQ(must(read_some(pair.server)), "x");
  EXPECT_EQ(beside([&] { must(dial(listener.address())); }), 'l');
  must(listener.accept());
  EXPECT_EQ(beside([&] { listener.set_deadline(now() + 1ms); }), 'l');
  listener.set_deadline(kNever);
  EXPECT_EQ(beside([&] { pair.server.close(); }), 'c');
}

TEST_P(Servers, ASelectSeesDataAClientADeadlineAndAClose) { on_goroutine(check_selects); }

TEST(SocketSelect, WorksOnAPlainThread) { check_selects(); }

TEST_P(Servers, ASelectListMissesNoByteOfManySockets) {
  on_goroutine([] {
    const std::array<Pair, 4> pairs;
    constexpr int kRounds = 200;
    int left = kRounds * pairs.size();
    SelectList<> list;
    TaskGroup clients;
    for (const Pair& pair : pairs) {
      list.add(on_readable(pair.server, [&] {
        must(pair.server.write(must(read_some(pair.server))));
        --left;
      }));
      clients.go([&] {
        for (int i = 0; i < kRounds; ++i)
          must(pair.client.write("x")), must(read_some(pair.client));
      });
    }
    while (left != 0) select(list);
    clients.wait();
  });
}

TEST_P(Servers, OneBadRequestEndsOneConnectionAndTheDrainIsBounded) {
  on_goroutine([] {
    const Listener listener = must(listen("127.0.0.1:0"));
    std::stop_source stop;
    std::atomic<int> errors = 0;
    const auto handler = [](const Conn& conn, const std::stop_token& cut_off) {
      if (must(read_some(conn)) == "bad") throw std::runtime_error("bad");
      must(conn.write("ok"));
      EXPECT_TRUE(fails(read_some(conn, cut_off), Code::kCancelled));
    };
    const ServeOptions options{.stop = stop.get_token(),
                               .max_connections = 1,
                               .drain = 1ms,
                               .on_error = [&](const std::exception_ptr&) { ++errors; }};
    Future<bool> drained = async([&] { return serve(listener, options, handler); });
    const std::array clients{must(dial(listener.address())), must(dial(listener.address()))};
    must(clients[1].write("good"));
    must(clients[0].write("bad"));
    EXPECT_EQ(read_to_end(clients[0]), "");
    EXPECT_EQ(must(read_some(clients[1])), "ok");
    stop.request_stop();
    EXPECT_FALSE(drained.get());
    EXPECT_EQ(errors, 1);
    EXPECT_EQ(listener.native_handle(), -1);
    EXPECT_TRUE(serve(listener, {}, handler));
  });
}

// Calls `end(listener)` while the server is full and a client is queued.
void check_end_of_full_server(void (*end)(const Listener&)) {
  const Listener listener = must(listen("127.0.0.1:0"));
  const std::array clients{must(dial(listener.address())), must(dial(listener.address()))};
  const TimePoint give_up = now() + std::chrono::seconds(20);
  const Chan<bool> served(2);
  const auto handler = [&](const Conn& /*conn*/, const std::stop_token& cut_off) {
    served.send(true);
    sleep_until(give_up, cut_off);
  };
  Future<bool> drained = async([&] { return serve(listener, {.max_connections = 1}, handler); });
  served.recv();
  // A server that ignores its listener never waits on the poller.
  while (!must(internal::current_poller())->has_waiters() && now() < give_up) sleep_for(50us);
  end(listener);
  EXPECT_FALSE(drained.get());
  EXPECT_EQ(served.size(), 0U);
}

TEST_P(Servers, AFullServerEndsAtItsListenersCloseOrDeadline) {
  on_goroutine([] {
    check_end_of_full_server([](const Listener& listener) { listener.close(); });
    check_end_of_full_server([](const Listener& listener) { listener.set_deadline(now()); });
    check_end_of_full_server([](const Listener& listener) { listener.set_deadline(now() + 5ms); });
  });
}

}  // namespace
}  // namespace weft::net
