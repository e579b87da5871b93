// A key-value server for Redis's clients. SIGINT or SIGTERM ends it, after answers to what it read.

#include <iostream>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/time/time.h"
#include "weft/examples/kv_server/session.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:6380", "The address to serve.");
ABSL_FLAG(std::uint32_t, max_request_bytes, 1 << 20, "The limit on a request's arguments.");
ABSL_FLAG(std::uint16_t, max_clients, 10'000, "Those beyond this wait. 0: no limit.");
ABSL_FLAG(absl::Duration, drain_timeout, absl::Seconds(5), "The time that clients get at the end.");

int main(int argc, char** argv) {
  const bool only_flags = absl::ParseCommandLine(argc, argv).size() == 1;
  const weft::net::SignalWatch signals({SIGINT, SIGTERM});
  const auto listener = only_flags
                            ? weft::net::listen(absl::GetFlag(FLAGS_listen))
                            : absl::InvalidArgumentError("it takes only flags; try --helpfull");
  if (!listener.ok()) {
    std::cerr << "kv_server: " << listener.status().message() << "\n";
    return 1;
  }
  std::cout << "listening on " << listener->address() << std::endl;

  const auto store = std::make_shared<kv_example::Store>();
  const weft::net::ServeOptions options{
      .stop = signals.token(),
      .max_connections = absl::GetFlag(FLAGS_max_clients),
      .drain = absl::ToChronoNanoseconds(absl::GetFlag(FLAGS_drain_timeout))};
  const auto handler = [&](weft::net::Conn conn, const std::stop_token& cut_off) {
    kv_example::Session(*store, conn, absl::GetFlag(FLAGS_max_request_bytes), options.stop, cut_off)
        .run();
  };
  return weft::run([&] { return weft::net::serve(*listener, options, handler) ? 0 : 1; });
}
