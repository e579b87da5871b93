// The proxy as it ships, between hosts on a network that misbehaves.

#include <string>

#include "weft/examples/tcp_proxy/relay.h"
#include "weft/sim/test_support.h"

namespace weft::sim {
namespace {

using net::Conn;

constexpr Duration kIdle = 20min;  // Longer than any partition.
constexpr NetworkOptions kSlow = {.delay = 100ms, .short_writes = 0.3};
constexpr NetworkOptions kHostile = {.delay = 1s,
                                     .short_writes = 0.3,
                                     .resets = 0.05,
                                     .refusals = 0.1,
                                     .partitions = 0.05,
                                     .longest_partition = 2min};
constexpr std::string_view kQuestion = "a question of some length";
constexpr std::string_view kAnswer = "an answer, and then its end";

// The proxy, in front of a server on "upstream". Both must end when this does.
class Rig {
 public:
  explicit Rig(void (*upstream)(const Conn&), Duration drain = 1h) : drain_(drain) {
    start("upstream", [upstream](const Conn& conn, const std::stop_token& /*stop*/) {
      conn.set_deadline(now() + 30min);
      upstream(conn);
    });
    start("proxy", [](const Conn& conn, const std::stop_token& stop) {
      proxy_example::relay(conn, "upstream:80", kIdle, stop).IgnoreError();
    });
  }
  ~Rig() {
    stop.request_stop();
    running_.wait();
  }

  std::stop_source stop;

 private:
  void start(std::string_view host, std::function<void(Conn, const std::stop_token&)> handler) {
    const Chan<bool> listening;
    running_.add();
    go_on(host, [=, this] {
      const net::Listener listener = net::listen(":80").value();
      listening.close();
      net::serve(listener, {stop.get_token(), 2, drain_, std::rethrow_exception}, handler);
      running_.done();
    });
    listening.recv();
  }

  const Duration drain_;
  WaitGroup running_;
};

// Nothing, unless the stream has ended properly.
std::optional<std::string> read_all(const Conn& conn) {
  net::Reader reader(conn);
  if (!absl::IsOutOfRange(reader.peek(1000).status())) return std::nullopt;
  return std::string(reader.buffered());
}

// It writes while it reads.
std::optional<std::string> ask() {
  const absl::StatusOr<Conn> conn = net::dial("proxy:80");
  if (!conn.ok()) return std::nullopt;
  conn->set_deadline(now() + 30min);
  const Future<void> writer = async([&] {
    if (conn->write(kQuestion).ok()) conn->close_write().IgnoreError();
  });
  return read_all(*conn);
}

void send_answer(const Conn& conn) {
  if (!conn.write(kAnswer).ok()) conn.abort();
}

void answer_at_the_end(const Conn& conn) {
  const std::optional<std::string> question = read_all(conn);
  if (!question) return conn.abort();
  EXPECT_EQ(*question, kQuestion);
  send_answer(conn);
}

void answer_at_once(const Conn& conn) {
  send_answer(conn);
  EXPECT_EQ(read_all(conn).value_or(std::string(kQuestion)), kQuestion);
}

WEFT_SIM_TEST(Proxy, CarriesEveryByteAndBothEnds, {.runs = kSomeRuns, .network = kSlow}) {
  const Rig rig(answer_at_the_end);
  parallel_for(0, 3, [](int /*i*/) { EXPECT_EQ(ask(), kAnswer); });
}

TEST(Proxy, NeverPassesABrokenStreamOffAsAWholeOne) {
  for (const auto upstream : {answer_at_the_end, answer_at_once}) {
    const auto main = [&] {
      const Rig rig(upstream);
      parallel_for(0, 2,
                   [](int /*i*/) { EXPECT_EQ(ask().value_or(std::string(kAnswer)), kAnswer); });
    };
    WEFT_EXPECT_SIM(main, {.runs = 3 * kSomeRuns, .network = kHostile});
  }
}

WEFT_SIM_TEST(Proxy, CutsOffWhatOutlastsItsDrain, {.runs = kSomeRuns, .network = kSlow}) {
  Rig rig([](const Conn& conn) { read_all(conn), sleep_for(1min); }, /*drain=*/100ms);
  const TimePoint start = now();
  const Timer signal(1s, [&] { rig.stop.request_stop(); });
  EXPECT_EQ(ask().value_or(""), "");
  EXPECT_LE(now() - start, 2s);
}

}  // namespace
}  // namespace weft::sim
