#include <gtest/gtest.h>

#include <chrono>
#include <string>

#include "weft/examples/http_server/test_process.h"

namespace example_test {
namespace {

using std::chrono_literals::operator""ms;
using weft::net::Conn;

constexpr const char* kProxy = "examples/tcp_proxy/tcp_proxy";

// The test is both the client and the upstream server.
struct Rig {
  explicit Rig(const std::string& flag = "--idle_timeout=1h")
      : proxy({kProxy, "--upstream=" + upstream.address(), flag}) {}

  weft::net::Listener upstream = weft::net::listen("127.0.0.1:0").value();
  Server proxy;
  Conn client = proxy.dial();
  Conn server = upstream.accept().value();
};

TEST(TcpProxy, CarriesCurlAndWrk) {
  const Server http({"examples/http_server/http_server"});
  Server proxy({kProxy, "--upstream=" + http.address});
  const std::string body(100'000, 'x');
  EXPECT_TRUE(curl({"-d", body, proxy.url("/echo")}) == body);
  EXPECT_TRUE(survives_wrk(proxy.url("/")));
  EXPECT_EQ(proxy.terminate(), 0);
}

TEST(TcpProxy, PassesAHalfCloseOnAndStillCarriesTheAnswer) {
  const Rig rig;
  EXPECT_TRUE(rig.client.write("question").ok() && rig.client.close_write().ok());
  EXPECT_EQ(read_to_end(rig.server), "question");
  EXPECT_TRUE(rig.server.write("answer").ok());
  rig.server.close();
  EXPECT_EQ(read_to_end(rig.client), "answer");
}

TEST(TcpProxy, ClientOverTheLimitWaitsForAVacancy) {
  const Rig rig("--max_connections=1");
  const Conn second = rig.proxy.dial();
  EXPECT_TRUE(second.write("second").ok());
  rig.upstream.set_deadline(std::chrono::steady_clock::now() + 50ms);
  EXPECT_TRUE(absl::IsDeadlineExceeded(rig.upstream.accept().status()));
  rig.upstream.set_deadline(weft::kNever);
  rig.client.close();
  rig.server.close();
  EXPECT_EQ(read_some(rig.upstream.accept().value()), "second");
}

TEST(TcpProxy, EndsAnIdleConnection) {
  const weft::net::Listener upstream = weft::net::listen("127.0.0.1:0").value();
  const Server proxy({kProxy, "--upstream=" + upstream.address(), "--idle_timeout=50ms"});
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(read_to_end(proxy.dial()), "");
  EXPECT_GE(std::chrono::steady_clock::now() - start, 50ms);
}

TEST(TcpProxy, SigtermRefusesNewClientsAndLetsOpenOnesFinish) {
  Rig rig;
  rig.proxy.signal(SIGTERM);
  EXPECT_EQ(rig.proxy.read('\n'), "draining");
  EXPECT_TRUE(absl::IsUnavailable(weft::net::dial(rig.proxy.address).status()));
  EXPECT_TRUE(rig.server.write("last words").ok());
  rig.server.close();
  EXPECT_EQ(read_to_end(rig.client), "last words");
  rig.client.close();
  EXPECT_EQ(rig.proxy.wait(), 0);
}

TEST(TcpProxy, CutsOffWhatOutlastsTheDrain) {
  Rig rig("--drain_timeout=10ms");
  EXPECT_EQ(rig.proxy.terminate(), 1);
  EXPECT_EQ(read_to_end(rig.client), "");
}

}  // namespace
}  // namespace example_test
