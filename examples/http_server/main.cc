// An HTTP/1.1 server with a goroutine for each connection. It greets at /, and /echo returns the
// request's body. SIGINT or SIGTERM ends it.

#include <http_parser.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <iostream>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "weft/weft.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:8080", "The address to serve.");
ABSL_FLAG(std::uint32_t, max_header_bytes, 8 << 10, "The limit on a request's line and headers.");
ABSL_FLAG(std::uint32_t, max_body_bytes, 1 << 20, "The limit on a request's body.");
ABSL_FLAG(absl::Duration, idle_timeout, absl::Seconds(30),
          "The time that a client has to take a response and send its whole next request.");

namespace {

using std::chrono_literals::operator""ms;
using Clock = std::chrono::steady_clock;

struct Request {
  std::string url;
  std::string headers;  // Each as "\nname:value".
  std::string body;
};

struct Response {
  http_status status;
  std::string body;
};

Response handle(Request request) {
  const std::string path = request.url.substr(0, request.url.find('?'));
  if (path == "/") return {HTTP_STATUS_OK, "Hello from weft\n"};
  if (path == "/echo") return {HTTP_STATUS_OK, std::move(request.body)};
  return {HTTP_STATUS_NOT_FOUND, "Not found\n"};
}

// Turns the bytes of one connection's requests into the bytes of their responses.
class Session {
 public:
  Session() {
    http_parser_init(&parser_, HTTP_REQUEST);
    parser_.data = this;
  }

  std::string feed(std::string_view input) {
    static const http_parser_settings settings = callbacks();
    http_parser_execute(&parser_, &settings, input.data(), input.size());
    if (open_ && parser_.http_errno != HPE_OK) respond({rejection(), ""}, /*keep_alive=*/false);
    return std::exchange(output_, {});
  }

  bool open() const { return open_; }

 private:
  static Session& of(http_parser* parser) { return *static_cast<Session*>(parser->data); }

  // A callback that returns -1 stops the parser. One item may come in several pieces.
  static http_parser_settings callbacks() {
    http_parser_settings on{};
    on.on_url = [](http_parser* parser, const char* at, std::size_t size) {
      of(parser).request_.url.append(at, size);
      return 0;
    };
    on.on_header_field = [](http_parser* parser, const char* at, std::size_t size) {
      return of(parser).add_to_header(/*in_value=*/false, {at, size});
    };
    on.on_header_value = [](http_parser* parser, const char* at, std::size_t size) {
      return of(parser).add_to_header(/*in_value=*/true, {at, size});
    };
    on.on_headers_complete = [](http_parser* parser) {
      if (absl::StrContains(absl::AsciiStrToLower(of(parser).request_.headers), "\nexpect:100-")) {
        of(parser).output_ += "HTTP/1.1 100 Continue\r\n\r\n";
      }
      return 0;
    };
    on.on_body = [](http_parser* parser, const char* at, std::size_t size) {
      const std::string& body = of(parser).request_.body.append(at, size);
      return body.size() <= absl::GetFlag(FLAGS_max_body_bytes) ? 0 : -1;
    };
    on.on_message_complete = [](http_parser* parser) {
      const bool keep_alive = http_should_keep_alive(parser) != 0 && parser->upgrade == 0;
      of(parser).respond(handle(std::exchange(of(parser).request_, {})), keep_alive);
      return keep_alive ? 0 : -1;
    };
    return on;
  }

  int add_to_header(bool in_value, std::string_view piece) {
    if (std::exchange(in_value_, in_value) != in_value) request_.headers += in_value ? ':' : '\n';
    request_.headers += piece;
    return 0;
  }

  http_status rejection() const {
    if (parser_.http_errno == HPE_CB_body) return HTTP_STATUS_PAYLOAD_TOO_LARGE;
    if (parser_.http_errno != HPE_HEADER_OVERFLOW) return HTTP_STATUS_BAD_REQUEST;
    return HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE;
  }

  void respond(const Response& response, bool keep_alive) {
    absl::StrAppend(&output_, "HTTP/1.1 ", static_cast<int>(response.status), " ",
                    http_status_str(response.status),
                    "\r\nContent-Type: text/plain\r\nContent-Length: ", response.body.size(),
                    "\r\nConnection: ", keep_alive ? "keep-alive" : "close", "\r\n\r\n");
    if (parser_.method != HTTP_HEAD) output_ += response.body;
    open_ = keep_alive;
  }

  http_parser parser_{};
  Request request_;
  bool in_value_ = true;
  std::string output_;
  bool open_ = true;
};

void serve(const weft::net::Conn& conn, const std::stop_token& stop) {
  const auto idle_timeout = absl::ToChronoNanoseconds(absl::GetFlag(FLAGS_idle_timeout));
  std::array<char, 4096> buffer{};
  conn.set_deadline(Clock::now() + idle_timeout);
  for (Session session; session.open();) {
    const absl::StatusOr<std::size_t> count = conn.read(buffer, stop);
    if (!count.ok() || *count == 0) return;
    const std::string output = session.feed({buffer.data(), *count});
    if (output.empty()) continue;  // The deadline stays, so a trickle of bytes cannot hold us.
    conn.set_deadline(Clock::now() + idle_timeout);
    if (!conn.write(output, stop).ok()) return;
  }
  // To close with input unread would reset the connection, and might cost the client our answer.
  conn.close_write().IgnoreError();
  conn.set_deadline(Clock::now() + 500ms);
  while (conn.read(buffer, stop).value_or(0) != 0) {
  }
}

int run_server() {
  const weft::net::SignalWatch signals({SIGINT, SIGTERM});
  const absl::StatusOr<weft::net::Listener> listener =
      weft::net::listen(absl::GetFlag(FLAGS_listen));
  if (!listener.ok()) {
    std::cerr << "http_server: " << listener.status().message() << "\n";
    return 1;
  }
  std::cout << "listening on " << listener->address() << std::endl;

  weft::TaskGroup group;
  group.go([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      absl::StatusOr<weft::net::Conn> conn = listener->accept(stop);
      if (conn.ok()) {
        group.go([conn = *std::move(conn), stop] { serve(conn, stop); });
      } else if (!stop.stop_requested()) {
        std::cerr << "http_server: " << conn.status().message() << "\n";
        weft::sleep_for(100ms, stop);
      }
    }
  });
  signals.chan().recv();
  return 0;  // The group stops its tasks, and waits for them.
}

}  // namespace

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("an HTTP/1.1 server; try --listen=127.0.0.1:8080");
  const bool only_flags = absl::ParseCommandLine(argc, argv).size() == 1;
  const absl::Duration idle_timeout = absl::GetFlag(FLAGS_idle_timeout);
  if (!only_flags || idle_timeout <= absl::ZeroDuration() || idle_timeout > absl::Hours(24)) {
    std::cerr << "http_server: takes only flags, and an --idle_timeout above 0 and up to 24h\n";
    return 2;
  }
  http_parser_set_max_header_size(absl::GetFlag(FLAGS_max_header_bytes));
  return weft::run(run_server);
}
