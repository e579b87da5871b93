// How late a probe is beside a load, and how late a plain thread is meanwhile.
//
//   prompt LOAD PROBE MILLISECONDS      on weft, with default options
//   {"delay": 0.4, "floor": 2.1, "rate": 19000}     is what it prints: ms, ms, and steps a second
//
// ../workloads/go/prompt.go is its twin.

#include <algorithm>
#include <array>
#include <chrono>
#include <exception>
#include <future>
#include <iostream>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <thread>

#include "absl/strings/numbers.h"
#include "weft/bench/prompt/delays.h"
#include "weft/bench/prompt/loads.h"
#include "weft/weft.h"

namespace weft::bench {
namespace {

// The probes start first, as a server is there before its work.
constexpr std::chrono::milliseconds kHeadStart{20};
constexpr std::chrono::milliseconds kWarmUp{100};

template <typename Call>
Clock::duration time_of(Call call) {
  const Clock::time_point start = Clock::now();
  call();
  return Clock::now() - start;
}

template <typename Round>
double time_after_pauses(Window window, Round round) {
  return time_rounds(window, [&] {
    std::this_thread::sleep_for(kPause);
    return round();
  });
}

// --- Each probe is called on a plain thread.

double no_probe(Runtime& /*runtime*/, Window /*window*/) { return 0; }

double timer(Runtime& runtime, Window window) {
  return runtime.run([&] {
    return time_rounds(window, [] { return time_of([] { sleep_for(kPause); }) - kPause; });
  });
}

double wake(Runtime& runtime, Window window) {
  const Chan<Clock::time_point> sent(1);
  const Chan<Clock::duration> delays(1);
  runtime.go([sent, delays] {
    while (const auto time = sent.recv()) delays.send(Clock::now() - *time);
  });
  const double delay = time_after_pauses(window, [&] {
    sent.send(Clock::now());
    return delays.recv().value_or(Clock::duration::max());
  });
  sent.close();
  return delay;
}

double start(Runtime& runtime, Window window) {
  const Chan<Clock::duration> delays(1);
  return time_after_pauses(window, [&] {
    runtime.go([delays, time = Clock::now()] { delays.send(Clock::now() - time); });
    return delays.recv().value_or(Clock::duration::max());
  });
}

void echo(const net::Conn& conn) {
  std::array<char, 1> byte{};
  while (conn.read(byte).value_or(0) == 1 && conn.write({byte.data(), 1}).ok()) {
  }
}

void exchange_a_byte(const net::Conn& conn) {
  std::array<char, 1> byte{};
  if (!conn.write("x").ok() || conn.read(byte).value_or(0) != 1) {
    throw std::runtime_error("the server did not echo");
  }
}

// The client is a plain thread, which needs nothing of the runtime.
template <bool Reconnect>
double client(Runtime& runtime, Window window) {
  net::Listener listener = net::listen("127.0.0.1:0").value();
  WaitGroup accepting;
  accepting.add(1);
  runtime.go([&] {
    for (auto conn = listener.accept(); conn.ok(); conn = listener.accept()) {
      go([accepted = *std::move(conn)] { echo(accepted); });
    }
    accepting.done();
  });
  const auto dial = [&] { return net::dial(listener.address()).value(); };
  const net::Conn kept = dial();
  const double delay = time_after_pauses(window, [&] {
    return time_of([&] { Reconnect ? exchange_a_byte(dial()) : exchange_a_byte(kept); });
  });
  listener.close();
  accepting.wait();
  return delay;
}

struct Probe {
  std::string_view name;
  double (*run)(Runtime&, Window);
};

constexpr std::array<Probe, 6> kProbes = {{
    {"none", no_probe},
    {"timer", timer},
    {"socket", client<false>},
    {"connection", client<true>},
    {"wake", wake},
    {"go", start},
}};

void measure(const Load& load, const Probe& probe, std::chrono::milliseconds length) {
  LoadState state;
  Runtime runtime;
  const Clock::time_point load_at = Clock::now() + kHeadStart;
  const Window window{load_at + kWarmUp, load_at + kWarmUp + length};
  auto delay = std::async(std::launch::async, [&] { return probe.run(runtime, window); });
  auto floor = std::async(std::launch::async, [&] {
    return time_rounds(
        window, [] { return time_of([] { std::this_thread::sleep_for(kPause); }) - kPause; });
  });

  std::this_thread::sleep_until(load_at);
  runtime.go([&] { load.start(state); });
  std::this_thread::sleep_until(window.start);
  std::int64_t steps = -state.steps;
  const std::chrono::duration<double> took =
      time_of([&] { std::this_thread::sleep_until(window.end); });
  steps += state.steps;
  state.stop = true;

  const double delay_ms = delay.get();
  std::cout << R"({"delay": )" << delay_ms << R"(, "floor": )" << floor.get() << R"(, "rate": )"
            << static_cast<double>(steps) / took.count() << "}\n";
}

int bad_usage() {
  std::cerr << "arguments: LOAD PROBE MILLISECONDS\n  LOAD is one of";
  for (const Load& load : loads()) std::cerr << ' ' << load.name;
  std::cerr << "\n  PROBE is one of";
  for (const Probe& probe : kProbes) std::cerr << ' ' << probe.name;
  std::cerr << '\n';
  return 2;
}

int prompt_main(std::span<char* const> arguments) {
  if (arguments.size() != 4) return bad_usage();
  const std::span<const Load> all = loads();
  const auto load = std::ranges::find(all, arguments[1], &Load::name);
  const auto* const probe = std::ranges::find(kProbes, arguments[2], &Probe::name);
  int length = 0;
  if (load == all.end() || probe == kProbes.end() || !absl::SimpleAtoi(arguments[3], &length) ||
      length < 1) {
    return bad_usage();
  }
  try {
    measure(*load, *probe, std::chrono::milliseconds(length));
    return 0;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  return weft::bench::prompt_main({argv, static_cast<std::size_t>(argc)});
}
