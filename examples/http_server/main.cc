// An HTTP/1.1 server with a goroutine for each connection. SIGINT or SIGTERM ends it.

#include <iostream>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/time/time.h"
#include "weft/examples/http_server/server.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:8080", "The address to serve.");
ABSL_FLAG(std::uint32_t, max_header_bytes, 8 << 10, "The limit on a request's line and headers.");
ABSL_FLAG(std::uint32_t, max_body_bytes, 1 << 20, "The limit on a request's body.");
ABSL_FLAG(absl::Duration, idle_timeout, absl::Seconds(30),
          "The time that a client has to take a response and send its whole next request.");

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("an HTTP/1.1 server; try --listen=127.0.0.1:8080");
  const bool only_flags = absl::ParseCommandLine(argc, argv).size() == 1;
  const absl::Duration idle_timeout = absl::GetFlag(FLAGS_idle_timeout);
  if (!only_flags || idle_timeout <= absl::ZeroDuration() || idle_timeout > absl::Hours(24)) {
    std::cerr << "http_server: takes only flags, and an --idle_timeout above 0 and up to 24h\n";
    return 2;
  }
  http_parser_set_max_header_size(absl::GetFlag(FLAGS_max_header_bytes));
  const http_example::Limits limits{absl::GetFlag(FLAGS_max_body_bytes),
                                    absl::ToChronoNanoseconds(idle_timeout)};

  const weft::net::SignalWatch signals({SIGINT, SIGTERM});
  const auto listener = weft::net::listen(absl::GetFlag(FLAGS_listen));
  if (!listener.ok()) {
    std::cerr << "http_server: " << listener.status().message() << "\n";
    return 1;
  }
  std::cout << "listening on " << listener->address() << std::endl;
  const auto handler = [&](auto conn, auto& stop) { http_example::serve(conn, limits, stop); };
  weft::run([&] { weft::net::serve(*listener, {.stop = signals.token()}, handler); });
}
