#include <gtest/gtest.h>

#include <chrono>
#include <string>

#include "weft/examples/http_server/test_process.h"

namespace example_test {
namespace {

constexpr const char* kServer = "examples/http_server/http_server";

std::string answer_to(const Server& server, const std::string& requests) {
  const weft::net::Conn conn = server.dial();
  EXPECT_TRUE(conn.write(requests).ok());
  return read_to_end(conn);
}

TEST(HttpServer, CurlMakesTwoRequestsOnOneConnection) {
  Server server({kServer});
  EXPECT_EQ(curl({"-w", "%{http_code} %{num_connects}\n", server.url("/"), server.url("/none")}),
            "Hello from weft\n200 1\nNot found\n404 0\n");
  const std::string body(100'000, 'x');
  EXPECT_TRUE(curl({"-H", "Transfer-Encoding: chunked", "-H", "Expect: 100-continue",
                    "--expect100-timeout", "100", "-d", body, server.url("/echo")}) == body);
  EXPECT_EQ(server.terminate(), 0);
}

TEST(HttpServer, ServesWrkAndEndsWithAConnectionOpen) {
  Server server({kServer, "--idle_timeout=1h"});
  const weft::net::Conn idle = server.dial();
  EXPECT_TRUE(survives_wrk(server.url("/")));
  EXPECT_EQ(server.terminate(), 0);
}

TEST(HttpServer, AnswersPipelinedRequestsInOrderUntilOneCloses) {
  const Server server({kServer});
  const std::string answers =
      answer_to(server,
                "HEAD / HTTP/1.1\r\n\r\n"
                "POST /echo HTTP/1.1\r\nConnection: close\r\nContent-Length: 4\r\n\r\nlast"
                "GET / HTTP/1.1\r\n\r\n");
  EXPECT_NE(answers.find("keep-alive\r\n\r\nHTTP/1.1 200 OK"), std::string::npos) << answers;
  EXPECT_TRUE(answers.ends_with("close\r\n\r\nlast")) << answers;
}

TEST(HttpServer, RejectsWhatIsMalformedOrTooLarge) {
  const Server server({kServer, "--max_header_bytes=500", "--max_body_bytes=5"});
  EXPECT_TRUE(answer_to(server, "nonsense\r\n\r\n").starts_with("HTTP/1.1 400"));
  EXPECT_EQ(curl({"-w", "%{http_code}", "-H", "X: " + std::string(500, 'x'), server.url("/")}),
            "431");
  EXPECT_EQ(curl({"-w", "%{http_code}", "-d", "123456", server.url("/echo")}), "413");
}

TEST(HttpServer, DropsAClientThatNeverFinishesItsRequest) {
  const Server server({kServer, "--idle_timeout=50ms"});
  const auto start = std::chrono::steady_clock::now();
  const weft::net::Conn conn = server.dial();
  EXPECT_TRUE(conn.write("GET / HT").ok());
  std::array<char, 1> byte{};
  EXPECT_EQ(conn.read(byte).value_or(0), 0U);
  EXPECT_GE(std::chrono::steady_clock::now() - start, std::chrono::milliseconds(50));
}

TEST(HttpServer, FailsOnAPortInUse) {
  const Server server({kServer});
  EXPECT_EQ(Process({kServer, "--listen=" + server.address}).wait(), 1);
}

}  // namespace
}  // namespace example_test
