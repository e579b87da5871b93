// The server as it ships, under many schedules and on a network that misbehaves.

#include <string>

#include "weft/examples/kv_server/session.h"
#include "weft/sim/test_support.h"

namespace weft::sim {
namespace {

constexpr Options kSlow = {.runs = kSomeRuns, .network = {.delay = 10ms, .short_writes = 0.3}};
constexpr Options kUnsplit = {.runs = kSomeRuns, .network = {.split_streams = false}};
constexpr Duration kDrain = 5s;

class Server {
 public:
  ~Server() { stop.request_stop(); }

  const std::shared_ptr<kv_example::Store> store = std::make_shared<kv_example::Store>();
  const net::Listener listener = net::listen(":6380").value();
  std::stop_source stop;
  Future<bool> drained = async([this] {
    const net::ServeOptions options{
        .stop = stop.get_token(), .drain = kDrain, .on_error = std::rethrow_exception};
    return net::serve(
        listener, options, [&](const net::Conn& conn, const std::stop_token& cut_off) {
          kv_example::Session(*store, conn, /*limit=*/100'000, options.stop, cut_off).run();
        });
  });
};

struct Client {
  void send(std::string_view request) const { require(conn.write(request).ok(), "a write failed"); }
  void expect(std::string_view answer) {
    EXPECT_EQ(reader.read_exactly(answer.size()).value(), answer);
  }
  void ask(std::string_view request, std::string_view answer) { send(request), expect(answer); }

  // With kUnsplit both come in one read, so PING's answer shows that the client is in line.
  void block(const std::string& arguments) {
    ask("PING\r\nBLPOP " + arguments + "\r\n", "+PONG\r\n");
  }
  void expect_job(const std::string& letter) {
    expect("*2\r\n$4\r\njobs\r\n$1\r\n" + letter + "\r\n");
  }
  void subscribe() { ask("SUBSCRIBE n\r\n", "*3\r\n$9\r\nsubscribe\r\n$1\r\nn\r\n:1\r\n"); }

  const net::Conn conn = net::dial("localhost:6380").value();
  net::Reader reader{conn};
};

WEFT_SIM_TEST(KvServer, AnswersAPipelineInOrderUntilItIsMalformed, kSlow) {
  const Server server;
  Client client;
  client.ask(
      "*3\r\n$3\r\nset\r\n$1\r\nk\r\n$4\r\na\r\nb\r\nGET k\r\n\r\nLPOP k\r\nDEL k\r\nGET k\r\n"
      "*1\r\n$x\r\nPING\r\n",
      "+OK\r\n$4\r\na\r\nb\r\n-WRONGTYPE the key holds another kind of value\r\n:1\r\n$-1\r\n"
      "-ERR Protocol error: the request is malformed\r\n");
  EXPECT_TRUE(absl::IsOutOfRange(client.reader.peek(1).status()));
  Client().ask("*2\r\n$3\r\nGET\r\n$100001\r\n",
               "-ERR Protocol error: the request is too large\r\n");
}

WEFT_SIM_TEST(KvServer, EchoesPingsAndDeletesAsRedisDoes, {.runs = 2}) {
  const Server server;
  Client client;
  client.ask("ECHO a\r\nPING b\r\nPING\r\n", "$1\r\na\r\n$1\r\nb\r\n+PONG\r\n");
  client.ask("SET a 1\r\nRPUSH b 1\r\nDEL a b c a\r\nLPOP b\r\n", "+OK\r\n:1\r\n:2\r\n$-1\r\n");
  client.subscribe();
  client.ask("PING\r\nPING b\r\nGET a\r\n",
             "*2\r\n$4\r\npong\r\n$0\r\n\r\n*2\r\n$4\r\npong\r\n$1\r\nb\r\n-ERR a subscriber");
}

WEFT_SIM_TEST(KvServer, AKeyExpiresUnlessItIsSetAgainAsItDoes, {.runs = kSomeRuns}) {
  const Server server;
  Client client;
  client.ask("SET gone v EX 3600\r\nSET kept v PX 1000\r\n", "+OK\r\n+OK\r\n");
  sleep_for(1s);
  client.ask("GET kept\r\nSET kept w\r\n", "$-1\r\n+OK\r\n");
  sleep_for(24h);
  EXPECT_EQ(server.store->values.size(), 1U);
  client.ask("GET kept\r\n", "$1\r\nw\r\n");
}

WEFT_SIM_TEST(KvServer, TheLongestWaiterIsServedFirstAndOnce, kUnsplit) {
  const Server server;
  std::array<Client, 3> waiters;
  for (Client& waiter : waiters) waiter.block("jobs other jobs 0");
  Client pusher;
  pusher.ask("RPUSH jobs a\r\nLPOP jobs\r\n", ":1\r\n$-1\r\n");
  pusher.ask("RPUSH jobs b c\r\nRPUSH other d\r\nLPOP other\r\n", ":2\r\n:1\r\n$1\r\nd\r\n");
  waiters[0].expect_job("a");
  waiters[1].expect_job("b");
  waiters[2].expect_job("c");
}

// Under some schedules the server hands the item over before it has seen the close.
WEFT_SIM_TEST(KvServer, AnItemForAClientThatHasJustLeftGoesToTheNext, kUnsplit) {
  const Server server;
  Client gone;
  Client next;
  Client pusher;
  gone.block("jobs 0");
  next.block("jobs 60");
  gone.conn.close();
  pusher.ask("RPUSH jobs x\r\n", ":1\r\n");
  next.expect_job("x");
}

WEFT_SIM_TEST(KvServer, AnItemPushedAsTheServerStopsIsDeliveredOrStays, kUnsplit) {
  Server server;
  Client waiter;
  Client pusher;
  waiter.block("jobs 0");
  pusher.send("RPUSH jobs x\r\n");
  server.stop.request_stop();
  const bool pushed = pusher.reader.peek(1).ok();
  const bool delivered = waiter.reader.read_until('\n', 9).value() == "*2\r\n";
  EXPECT_TRUE(server.drained.get());
  EXPECT_EQ(server.store->values.size() + delivered, pushed ? 1U : 0U);
}

WEFT_SIM_TEST(KvServer, APushAsOneWaitTimesOutDoesNotEndTheNext, kUnsplit) {
  const Server server;
  Client waiter;
  Client pusher;
  waiter.block("other 1");
  sleep_for(1s);
  pusher.ask("RPUSH other x\r\n", ":1\r\n");
  if (waiter.reader.read_until('\n', 9).value() != "*-1\r\n")
    waiter.expect("$5\r\nother\r\n$1\r\nx\r\n");
  waiter.block("jobs 0");
  pusher.ask("RPUSH jobs y\r\n", ":1\r\n");
  waiter.expect_job("y");
}

// The push comes just as both time out.
WEFT_SIM_TEST(KvServer, AnItemGoesToOneBlockedClientOrStays, {.runs = kSomeRuns}) {
  const Server server;
  int taken = 0;
  const auto pop = [&] {
    Client client;
    client.send("BLPOP other jobs 1\r\n");
    if (client.reader.read_until('\n', 9).value() == "*-1\r\n") return;
    client.expect("$4\r\njobs\r\n$1\r\nx\r\n");
    ++taken;
  };
  Client pusher;
  {
    const std::array poppers{async(pop), async(pop)};
    sleep_for(1s);
    pusher.ask("RPUSH jobs x\r\n", ":1\r\n");
  }
  EXPECT_LE(taken, 1);
  pusher.ask("LPOP jobs\r\n", taken == 0 ? "$1\r\nx\r\n" : "$-1\r\n");
}

WEFT_SIM_TEST(KvServer, AClientThatLeavesWhileBlockedTakesNothing, kSlow) {
  const Server server;
  Client().send("BLPOP jobs 0\r\nPING\r\n");
  sleep_for(1min);
  Client().ask("LPUSH jobs x\r\nLPOP jobs\r\n", ":1\r\n$1\r\nx\r\n");
  EXPECT_TRUE(server.store->blocked.empty());
}

WEFT_SIM_TEST(KvServer, SubscribersGetEachMessageInOrder, kSlow) {
  const Server server;
  std::array<Client, 2> readers;
  for (Client& reader : readers) reader.subscribe();
  Client().ask("PUBLISH n a\r\nPUBLISH m b\r\nPUBLISH n c\r\n", ":2\r\n:0\r\n:2\r\n");
  for (Client& reader : readers) {
    for (const std::string text : {"a", "c"}) {
      reader.expect("*3\r\n$7\r\nmessage\r\n$1\r\nn\r\n$1\r\n" + text + "\r\n");
    }
  }
}

WEFT_SIM_TEST(KvServer, ASubscriberOutlastsAPublishersLongPipeline, {.runs = 2}) {
  const Server server;
  Client subscriber;
  Client publisher;
  subscriber.subscribe();
  std::string requests;
  std::string answers;
  std::string messages;
  for (int i = 0; i < 5000; ++i) {
    requests += "PUBLISH n x\r\n";
    answers += ":1\r\n";
    messages += "*3\r\n$7\r\nmessage\r\n$1\r\nn\r\n$1\r\nx\r\n";
  }
  publisher.ask(requests, answers);
  subscriber.expect(messages);
}

WEFT_SIM_TEST(KvServer, ASubscriberThatReadsNothingIsDroppedAtTheLimitInBytes, {.runs = 2}) {
  constexpr std::size_t kSize = 90'000;
  constexpr std::size_t kLimit = kv_example::Store::kMostBacklogBytes;
  const Server server;
  Client deaf;
  Client publisher;
  deaf.subscribe();
  std::size_t sent = 0;
  do {
    ASSERT_LT(sent += kSize, 2 * kLimit);
    publisher.send("PUBLISH n " + std::string(kSize, 'x') + "\r\n");
  } while (publisher.reader.read_until('\n', 9).value() == ":1\r\n");
  EXPECT_GT(sent, kLimit);
}

WEFT_SIM_TEST(KvServer, TheEndIsPromptForMostAndBoundedForAClientThatReadsNothing, {.runs = 20}) {
  for (const bool with_deaf_client : {false, true}) {
    Server server;
    std::array<Client, 4> clients;
    clients[0].send("BLPOP jobs 0\r\n");
    clients[1].send("SUBSCRIBE n\r\n");
    clients[2].ask("SET k " + std::string(90'000, 'x') + "\r\n", "+OK\r\n");
    if (with_deaf_client) clients[2].send("GET k\r\nGET k\r\nGET k\r\nGET k\r\n");
    sleep_for(1s);
    const TimePoint start = now();
    server.stop.request_stop();
    EXPECT_EQ(server.drained.get(), !with_deaf_client);
    EXPECT_LE(now() - start, with_deaf_client ? kDrain : 1s);
    clients[0].expect("*-1\r\n");
  }
}

WEFT_SIM_TEST(KvServer, ResetsLeaveNoClientBehind,
              {.runs = kSomeRuns, .network = {.delay = 10ms, .short_writes = 0.3, .resets = 0.1}}) {
  const Server server;
  const std::array requests{"SUBSCRIBE n\r\n", "BLPOP jobs 0\r\n",
                            "PUBLISH n x\r\nRPUSH jobs y\r\n"};
  parallel_for(0U, requests.size(), [&](std::size_t i) {
    const Client client;
    client.conn.write(requests.at(i)).IgnoreError();
    sleep_for(20ms);
  });
  sleep_for(1s);
  EXPECT_TRUE(server.store->subscribers.empty() && server.store->blocked.empty());
  EXPECT_EQ(stats().goroutines, 2U);
}

}  // namespace
}  // namespace weft::sim
