// A TCP proxy. On SIGINT or SIGTERM it stops accepting, and gives open connections time to finish.
//
// Exits with 0, or 1 if it could not listen or had to cut connections off, or 2 for bad flags.

#include <array>
#include <chrono>
#include <cstddef>
#include <iostream>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/time/time.h"
#include "weft/weft.h"

ABSL_FLAG(std::string, listen, "127.0.0.1:8000", "The address to serve.");
ABSL_FLAG(std::string, upstream, "", "The address to connect each client to. Required.");
ABSL_FLAG(int, max_connections, 256, "Clients beyond this many wait in the listener's queue.");
ABSL_FLAG(absl::Duration, idle_timeout, absl::Minutes(1),
          "Ends a connection on which nothing has moved, either way, for this long.");
ABSL_FLAG(absl::Duration, drain_timeout, absl::Seconds(30),
          "The time that open connections get after SIGINT or SIGTERM.");

namespace {

using std::chrono_literals::operator""ms;
using weft::net::Conn;

void report(const absl::Status& status) {
  if (absl::IsCancelled(status)) return;  // Our own doing.
  std::cerr << "tcp_proxy: " + std::string(status.message()) + "\n";
}

weft::TimePoint idle_deadline() {
  return std::chrono::steady_clock::now() +
         absl::ToChronoNanoseconds(absl::GetFlag(FLAGS_idle_timeout));
}

// The deadlines also reach the calls on which the opposite direction is waiting.
void note_activity(const Conn& one, const Conn& other) {
  const weft::TimePoint deadline = idle_deadline();
  one.set_deadline(deadline);
  other.set_deadline(deadline);
}

// Copies a stream, and then its end.
absl::Status copy(const Conn& from, const Conn& to, const std::stop_token& stop) {
  std::array<char, 16 << 10> buffer;  // NOLINT(*-member-init): untouched stack costs no memory.
  std::string_view unsent;
  while (true) {
    note_activity(from, to);
    if (unsent.empty()) {
      const absl::StatusOr<std::size_t> count = from.read(buffer, stop);
      if (!count.ok()) return count.status();
      if (*count == 0) return to.close_write();
      unsent = {buffer.data(), *count};
    } else {
      const absl::StatusOr<std::size_t> count = to.write_some(unsent, stop);
      if (!count.ok()) return count.status();
      unsent.remove_prefix(*count);
    }
  }
}

void relay(const Conn& client, const std::stop_token& stop) {
  const absl::StatusOr<Conn> upstream =
      weft::net::dial(absl::GetFlag(FLAGS_upstream), idle_deadline(), stop);
  if (!upstream.ok()) return report(upstream.status());

  weft::TaskGroup directions({.parent = stop});
  const auto pump = [&](const Conn& from, const Conn& to) {
    const absl::Status status = copy(from, to, directions.stop_token());
    if (status.ok()) return;
    report(status);
    directions.request_stop();
  };
  directions.go([&] { pump(client, *upstream); });
  pump(*upstream, client);
  directions.wait();
}

int run_proxy() {
  const weft::net::SignalWatch signals({SIGINT, SIGTERM});
  const absl::StatusOr<weft::net::Listener> listener =
      weft::net::listen(absl::GetFlag(FLAGS_listen));
  if (!listener.ok()) {
    report(listener.status());
    return 1;
  }
  std::cout << "listening on " << listener->address() << std::endl;

  weft::Semaphore vacancies(absl::GetFlag(FLAGS_max_connections));
  weft::TaskGroup connections;
  {
    weft::TaskGroup acceptor;
    acceptor.go([&](const std::stop_token& stop) {
      while (!stop.stop_requested() && vacancies.acquire(stop)) {
        absl::StatusOr<Conn> client = listener->accept(stop);
        if (!client.ok()) {
          report(client.status());
          vacancies.release();
          weft::sleep_for(100ms, stop);
          continue;
        }
        connections.go([&, client = *std::move(client)](const std::stop_token& cut_off) {
          relay(client, cut_off);
          vacancies.release();
        });
      }
    });
    signals.chan().recv();
  }
  listener->close();
  std::cout << "draining" << std::endl;
  if (connections.wait_for(absl::ToChronoNanoseconds(absl::GetFlag(FLAGS_drain_timeout)))) return 0;
  report(absl::DeadlineExceededError("cutting off the connections that are still open"));
  return 1;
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
