// The server as it ships, on a network that misbehaves.

#include <array>
#include <string>

#include "weft/examples/http_server/server.h"
#include "weft/sim/test_support.h"

namespace weft::sim {
namespace {

constexpr http_example::Limits kLimits = {.body_bytes = 20, .idle = 30s};
constexpr NetworkOptions kSlow = {.delay = 100ms, .short_writes = 0.3};
constexpr NetworkOptions kHostile = {
    .delay = 2s, .short_writes = 0.3, .resets = 0.03, .refusals = 0.1, .partitions = 0.05};

// It runs on the host "web", and must end when this does.
class Server {
 public:
  Server() {
    go_on("web", [this] {
      const net::Listener listener = net::listen(":80").value();
      events_.send(true);
      net::serve(
          listener, {.stop = stop_.get_token(), .on_error = std::rethrow_exception},
          [](const net::Conn& conn, auto& stop) { http_example::serve(conn, kLimits, stop); });
      events_.send(true);
    });
    events_.recv();
  }
  ~Server() {
    stop_.request_stop();
    events_.recv();
  }

 private:
  std::stop_source stop_;
  const Chan<bool> events_;
};

struct Exchange {
  std::string request;
  std::string response;
};

std::string response(const std::string& status, const std::string& body, const char* connection) {
  return "HTTP/1.1 " + status +
         "\r\nContent-Type: text/plain\r\nContent-Length: " + std::to_string(body.size()) +
         "\r\nConnection: " + connection + "\r\n\r\n" + body;
}

const std::array<Exchange, 3> exchanges = {{
    {"GET / HTTP/1.1\r\n\r\n"
     "POST /echo HTTP/1.1\r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n"
     "Connection: close\r\n\r\n2\r\nab\r\n1\r\nc\r\n0\r\n\r\n",
     response("200 OK", "Hello from weft\n", "keep-alive") + "HTTP/1.1 100 Continue\r\n\r\n" +
         response("200 OK", "abc", "close")},
    {"POST /echo HTTP/1.1\r\nContent-Length: 200\r\n\r\n" + std::string(200, 'x'),
     response("413 Payload Too Large", "", "close")},
    {"GET /none HTTP/1.1\r\nX-Expect: 100-continue\r\n\r\nnonsense\r\n\r\n",
     response("404 Not Found", "Not found\n", "keep-alive") +
         response("400 Bad Request", "", "close")},
}};

// What comes back, until the stream ends in whatever way.
std::string ask(const std::string& request) {
  const absl::StatusOr<net::Conn> conn = net::dial("web:80");
  if (!conn.ok()) return "";
  conn->set_deadline(now() + 1h);
  conn->write(request).IgnoreError();
  net::Reader reader(*conn);
  reader.peek(1 << 20).IgnoreError();
  return std::string(reader.buffered());
}

WEFT_SIM_TEST(HttpServer, AnswersAlikeHoweverTheStreamIsCutAndDelayed,
              {.runs = kSomeRuns, .network = kSlow}) {
  const Server server;
  parallel_for(0U, exchanges.size(), [](std::size_t i) {
    EXPECT_EQ(ask(exchanges.at(i).request), exchanges.at(i).response);
  });
}

WEFT_SIM_TEST(HttpServer, SaysNothingWrongAndLeavesNothingBehindUnderFaults,
              {.runs = kSomeRuns, .network = kHostile}) {
  const Server server;
  parallel_for(0U, exchanges.size(), [](std::size_t i) {
    EXPECT_TRUE(exchanges.at(i).response.starts_with(ask(exchanges.at(i).request)));
  });
  sleep_for(2 * kLimits.idle);
  EXPECT_EQ(stats().goroutines, 2U);
}

WEFT_SIM_TEST(HttpServer, NoTrickleHoldsAConnectionPastItsTime,
              {.runs = kSomeRuns, .network = kSlow}) {
  const Server server;
  const net::Conn conn = net::dial("web:80").value();
  const TimePoint start = now();
  conn.write("POST /echo HTTP/1.1\r\n").IgnoreError();
  for (int i = 0; i < 20 && conn.write("Expect: 100-continue\r\n").ok(); ++i) sleep_for(10s);
  EXPECT_LT(now() - start, 2 * kLimits.idle);
}

}  // namespace
}  // namespace weft::sim
