// A TCP proxy. On SIGINT or SIGTERM it stops accepting, and gives open connections time to finish.
//
// Exits with 0, or 1 if it could not listen or had to cut connections off, or 2 for bad flags.

#include <iostream>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/time/time.h"
#include "weft/examples/tcp_proxy/relay.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:8000", "The address to serve.");
ABSL_FLAG(std::string, upstream, "", "The address to connect each client to. Required.");
ABSL_FLAG(int, max_connections, 256, "Clients beyond this many wait in the listener's queue.");
ABSL_FLAG(absl::Duration, idle_timeout, absl::Minutes(1),
          "Ends a connection on which nothing has moved, either way, for this long.");
ABSL_FLAG(absl::Duration, drain_timeout, absl::Seconds(30),
          "The time that open connections get after SIGINT or SIGTERM.");

namespace {

int report(const absl::Status& status) {
  if (status.ok() || absl::IsCancelled(status)) return 0;  // Our own doing.
  std::cerr << "tcp_proxy: " + std::string(status.message()) + "\n";
  return 1;
}

int run_proxy() {
  const weft::net::SignalWatch signals({SIGINT, SIGTERM});
  const auto listener = weft::net::listen(absl::GetFlag(FLAGS_listen));
  if (!listener.ok()) return report(listener.status());
  std::cout << "listening on " << listener->address() << std::endl;
  const weft::Future<void> announcer = weft::async([&] {
    signals.chan().recv();
    listener->close();
    std::cout << "draining" << std::endl;
  });

  const auto handler = [](weft::net::Conn client, const std::stop_token& stop) {
    const auto idle = absl::ToChronoNanoseconds(absl::GetFlag(FLAGS_idle_timeout));
    report(proxy_example::relay(client, absl::GetFlag(FLAGS_upstream), idle, stop));
  };
  const weft::net::ServeOptions options{
      .stop = signals.token(),
      .max_connections = absl::GetFlag(FLAGS_max_connections),
      .drain = absl::ToChronoNanoseconds(absl::GetFlag(FLAGS_drain_timeout))};
  if (weft::net::serve(*listener, options, handler)) return 0;
  return report(absl::DeadlineExceededError("cut off the connections that were still open"));
}

}  // namespace

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage("a TCP proxy; try --upstream=127.0.0.1:8080");
  const bool only_flags = absl::ParseCommandLine(argc, argv).size() == 1;
  const absl::Duration idle_timeout = absl::GetFlag(FLAGS_idle_timeout);
  if (!only_flags || absl::GetFlag(FLAGS_upstream).empty() ||
      absl::GetFlag(FLAGS_max_connections) < 1 || idle_timeout <= absl::ZeroDuration() ||
      idle_timeout > absl::Hours(24)) {
    std::cerr << "usage: tcp_proxy --upstream=ADDRESS [--listen=ADDRESS] [--max_connections=1...]"
                 " [--idle_timeout=1ms...24h] [--drain_timeout=TIME]\n";
    return 2;
  }
  return weft::run(run_proxy);
}
