// The least of HTTP that wrk needs: each blank line ends a request, and gets the same response.
// go/main.go is the same, step for step.

#ifndef WEFT_BENCH_NET_PROTOCOL_H_
#define WEFT_BENCH_NET_PROTOCOL_H_

#include <charconv>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <string_view>

namespace net_bench {

inline constexpr std::size_t kBufferSize = 1024;
inline constexpr std::string_view kResponse =
    "HTTP/1.1 200 OK\r\nContent-Length: 13\r\n\r\nHello, world!";

class RequestCounter {
 public:
  // The requests that end in `bytes`.
  int feed(std::string_view bytes) {
    int requests = 0;
    for (const char byte : bytes) {
      if (byte == '\n') {
        if (line_is_blank_) ++requests;
        line_is_blank_ = true;
      } else if (byte != '\r') {
        line_is_blank_ = false;
      }
    }
    return requests;
  }

 private:
  bool line_is_blank_ = false;
};

// A responder's one argument: how long its handler waits.
inline std::chrono::milliseconds parse_delay(int argc, char** argv) {
  const std::string_view text = argc == 2 ? argv[1] : "";
  unsigned delay = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), delay);
  if (error == std::errc() && end == text.end()) return std::chrono::milliseconds(delay);
  std::cerr << "usage: " << argv[0] << " DELAY_MS\n";
  std::exit(2);
}

}  // namespace net_bench

#endif  // WEFT_BENCH_NET_PROTOCOL_H_
