// HTTP/1.1 on one connection. It greets at /, returns the request's body at /echo, and shows the
// runtime's counters at /metrics.

#ifndef WEFT_EXAMPLES_HTTP_SERVER_SERVER_H_
#define WEFT_EXAMPLES_HTTP_SERVER_SERVER_H_

#include <http_parser.h>

#include <string>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "weft/weft.h"

namespace http_example {

struct Limits {
  std::size_t body_bytes;
  weft::Duration idle;  // To take a response, and send the whole next request.
};

struct Request {
  std::string url;
  std::string headers;  // Each as "\nname:value".
  std::string body;
  bool in_value = true;
};

inline std::pair<http_status, std::string> handle(Request request) {
  const std::string path = request.url.substr(0, request.url.find('?'));
  if (path == "/") return {HTTP_STATUS_OK, "Hello from weft\n"};
  if (path == "/echo") return {HTTP_STATUS_OK, std::move(request.body)};
  if (path == "/metrics") return {HTTP_STATUS_OK, weft::to_prometheus(weft::stats())};
  return {HTTP_STATUS_NOT_FOUND, "Not found\n"};
}

// Turns the bytes of one connection's requests into the bytes of their responses.
class Session : private http_parser {
 public:
  explicit Session(const Limits& limits) : limits_(limits) { http_parser_init(this, HTTP_REQUEST); }

  std::string feed(std::string_view input) {
    static const http_parser_settings settings = callbacks();
    http_parser_execute(this, &settings, input.data(), input.size());
    if (open && http_errno != HPE_OK) respond({rejection(), ""}, /*keep_alive=*/false);
    return std::exchange(output_, {});
  }

  bool open = true;

 private:
  static Session& of(http_parser* parser) { return *static_cast<Session*>(parser); }

  // A callback that returns -1 stops the parser. One item may come in several pieces.
  static http_parser_settings callbacks() {
    http_parser_settings on{};
    on.on_url = [](http_parser* parser, const char* at, std::size_t size) {
      of(parser).request_.url.append(at, size);
      return 0;
    };
    on.on_header_field = add_to_header</*InValue=*/false>;
    on.on_header_value = add_to_header</*InValue=*/true>;
    on.on_headers_complete = [](http_parser* parser) {
      if (absl::StrContains(absl::AsciiStrToLower(of(parser).request_.headers), "\nexpect:100-")) {
        of(parser).output_ += "HTTP/1.1 100 Continue\r\n\r\n";
      }
      return 0;
    };
    on.on_body = [](http_parser* parser, const char* at, std::size_t size) {
      return of(parser).request_.body.append(at, size).size() <= of(parser).limits_.body_bytes ? 0
                                                                                               : -1;
    };
    on.on_message_complete = [](http_parser* parser) {
      const bool keep_alive = http_should_keep_alive(parser) != 0 && parser->upgrade == 0;
      of(parser).respond(handle(std::exchange(of(parser).request_, {})), keep_alive);
      return keep_alive ? 0 : -1;
    };
    return on;
  }

  template <bool InValue>
  static int add_to_header(http_parser* parser, const char* at, std::size_t size) {
    Request& request = of(parser).request_;
    if (std::exchange(request.in_value, InValue) != InValue)
      request.headers += InValue ? ':' : '\n';
    request.headers.append(at, size);
    return 0;
  }

  http_status rejection() const {
    if (http_errno == HPE_CB_body) return HTTP_STATUS_PAYLOAD_TOO_LARGE;
    if (http_errno != HPE_HEADER_OVERFLOW) return HTTP_STATUS_BAD_REQUEST;
    return HTTP_STATUS_REQUEST_HEADER_FIELDS_TOO_LARGE;
  }

  void respond(const std::pair<http_status, std::string>& response, bool keep_alive) {
    const auto& [status, body] = response;
    absl::StrAppend(&output_, "HTTP/1.1 ", static_cast<int>(status), " ", http_status_str(status),
                    "\r\nContent-Type: text/plain\r\nContent-Length: ", body.size(),
                    "\r\nConnection: ", keep_alive ? "keep-alive" : "close", "\r\n\r\n",
                    method != HTTP_HEAD ? body : "");
    open = keep_alive;
  }

  const Limits limits_;
  Request request_;
  std::string output_;
};

inline void serve(const weft::net::Conn& conn, const Limits& limits, const std::stop_token& stop) {
  weft::net::Reader reader(conn);
  conn.set_deadline(weft::TimePoint::clock::now() + limits.idle);
  for (Session session(limits); session.open;) {
    const std::string_view input = reader.read_some(stop).value_or("");
    if (input.empty()) return;
    const std::string output = session.feed(input);
    if (output.empty()) continue;  // The deadline stays, so a trickle of bytes cannot hold us.
    conn.set_deadline(weft::TimePoint::clock::now() + limits.idle);
    if (!conn.write(output, stop).ok()) return;
  }
  // To close with input unread would reset the connection, and might cost the client our answer.
  conn.close_write().IgnoreError();
  const weft::Timeout linger(std::chrono::milliseconds(500), stop);
  while (!reader.read_some(linger.token()).value_or("").empty()) {
  }
}

}  // namespace http_example

#endif  // WEFT_EXAMPLES_HTTP_SERVER_SERVER_H_
