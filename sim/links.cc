#include "weft/sim/links.h"

#include <netinet/in.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <stdexcept>

#include "absl/strings/str_cat.h"
#include "weft/base/clock.h"
#include "weft/sim/report.h"
#include "weft/sim/run.h"

namespace weft::internal::simulation {
namespace {

constexpr std::uint32_t kFirstHostAddress = 0x0a000001;

SocketAddress ipv4(std::uint32_t number) {
  sockaddr_in v4{};
  v4.sin_family = AF_INET;
  v4.sin_addr.s_addr = htonl(number);
  return SocketAddress::from(&v4, sizeof v4);
}

std::pair<Host, Host> link_between(Host one, Host other) { return std::minmax(one, other); }

}  // namespace

std::string ip_of(const SocketAddress& address) {
  const std::string text = address.text();
  return address.family() == AF_UNIX ? text : text.substr(0, text.rfind(':'));
}

bool is_wildcard(const SocketAddress& address) {
  const std::string ip = ip_of(address);
  return ip == "0.0.0.0" || ip == "[::]";
}

bool is_loopback(const SocketAddress& address) {
  const std::string ip = ip_of(address);
  return ip.starts_with("127.") || ip == "[::1]";
}

SocketAddress loopback(int family) {
  if (family == AF_INET) return ipv4(INADDR_LOOPBACK);
  sockaddr_in6 v6{};
  v6.sin6_family = AF_INET6;
  v6.sin6_addr = in6addr_loopback;
  return SocketAddress::from(&v6, sizeof v6);
}

SocketAddress as_destination(const SocketAddress& address) {
  if (!is_wildcard(address)) return address;
  SocketAddress destination = loopback(address.family());
  destination.set_port(address.port());
  return destination;
}

Links::Links(Run& run, const sim::NetworkOptions& options) : run_(run), options_(options) {
  add_host("main");
}

// --- Hosts.

Host Links::add_host(std::string_view name) {
  if (name.find_first_not_of("0123456789.") == name.npos ||
      name.find_first_of(":[]/ ") != name.npos || name == "localhost" || name == "unix") {
    throw std::invalid_argument(
        absl::StrCat("weft::sim: \"", std::string(name), "\" cannot name a host"));
  }
  if (const std::optional<Host> known = host_named(name)) return *known;
  const auto host = static_cast<Host>(names_.size());
  names_.emplace_back(name);
  owners_[ip_of(address_of(host))] = host;
  return host;
}

Host Links::find_host(std::string_view name) const {
  if (const std::optional<Host> known = host_named(name)) return *known;
  throw std::invalid_argument(
      absl::StrCat("weft::sim: there is no host \"", std::string(name), "\""));
}

std::optional<Host> Links::host_named(std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  return found != names_.end() ? std::optional(static_cast<Host>(found - names_.begin()))
                               : std::nullopt;
}

SocketAddress Links::address_of(Host host) {
  return ipv4(kFirstHostAddress + static_cast<std::uint32_t>(host));
}

std::optional<Host> Links::host_at(const SocketAddress& address, Host asker) const {
  if (address.family() == AF_UNIX || is_loopback(address) || is_wildcard(address)) return asker;
  const auto found = owners_.find(ip_of(address));
  return found != owners_.end() ? std::optional(found->second) : std::nullopt;
}

bool Links::claim(const SocketAddress& address, Host host) {
  if (!host_at(address, host)) owners_[ip_of(address)] = host;
  return host_at(address, host) == host;
}

// --- Partitions.

bool Links::is_cut(Host one, Host other) const {
  const auto found = cut_until_.find(link_between(one, other));
  return one != other && found != cut_until_.end() && run_.now() < found->second;
}

void Links::cut_until(Host one, Host other, TimePoint end) {
  cut_until_[link_between(one, other)] = end;
  if (end == kNever) return;
  at(end, [this] {
    for (Wire* wire : std::vector(stalled_)) pump(*wire);
  });
}

Duration Links::draw_passage(Host from, Host to) {
  const Duration cut =
      draw_time(Decision::kPartition, options_.partitions, options_.longest_partition);
  if (cut != Duration::zero() && from != to && !is_cut(from, to)) {
    run_.note([&] {
      return absl::StrCat("meets a partition of ", names_[from], " from ", names_[to], " for ",
                          describe(cut));
    });
    cut_until(from, to, deadline_after(cut));
  }
  return draw_time(Decision::kDelay, 1, options_.delay);
}

Duration Links::draw_time(Decision kind, double probability, Duration longest) {
  const auto most =
      static_cast<std::uint32_t>(std::chrono::ceil<std::chrono::microseconds>(longest).count());
  return std::chrono::microseconds(
      run_.choose(kind, std::numeric_limits<std::uint32_t>::max(), [&](Dice& dice) {
        return most != 0 && dice.chance(probability) ? 1 + dice.below(most) : 0;
      }));
}

// --- Delivery.

void Links::send(Wire& wire, Duration delay, Action arrive) {
  const TimePoint due = deadline_after(delay);
  wire.parcels.push_back({due, std::move(arrive)});
  if (delay == Duration::zero()) return pump(wire);
  at(due, [this, &wire] { pump(wire); });
}

void Links::pump(Wire& wire) {
  while (!wire.parcels.empty() && wire.parcels.front().due <= run_.now()) {
    if (is_cut(wire.from, wire.to)) return stall(wire);
    const Action arrive = std::move(wire.parcels.front().arrive);
    wire.parcels.pop_front();
    arrive();
  }
  if (std::exchange(wire.stalled_since, std::nullopt)) std::erase(stalled_, &wire);
}

void Links::stall(Wire& wire) {
  if (wire.stalled_since) return;
  const TimePoint since = run_.now();
  wire.stalled_since = since;
  stalled_.push_back(&wire);
  at(deadline_after(wire.patience), [&wire, since] {
    if (wire.stalled_since == since && !wire.parcels.empty()) wire.give_up();
  });
}

void Links::run_due() {
  while (next_event() <= run_.now()) agenda_.extract(agenda_.begin()).mapped()();
}

}  // namespace weft::internal::simulation
