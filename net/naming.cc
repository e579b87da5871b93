#include "weft/net/naming.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "weft/net/kernel.h"
#include "weft/net/resolver.h"

namespace weft::internal {
namespace {

Addresses parse_unix(std::string_view name) {
  sockaddr_un un{.sun_family = AF_UNIX, .sun_path = {}};
  if (name.empty() || name.size() >= sizeof un.sun_path) {
    return absl::InvalidArgumentError("a Unix socket's path must have 1 to 107 bytes");
  }
  name.copy(un.sun_path, name.size());
  if (name.front() == '@') un.sun_path[0] = '\0';
  return std::vector{SocketAddress::from(&un, offsetof(sockaddr_un, sun_path) + name.size())};
}

std::optional<SocketAddress> parse_numeric(const std::string& host) {
  if (sockaddr_in v4{}; inet_pton(AF_INET, host.c_str(), &v4.sin_addr) == 1) {
    v4.sin_family = AF_INET;
    return SocketAddress::from(&v4, sizeof v4);
  }
  if (sockaddr_in6 v6{}; inet_pton(AF_INET6, host.c_str(), &v6.sin6_addr) == 1) {
    v6.sin6_family = AF_INET6;
    return SocketAddress::from(&v6, sizeof v6);
  }
  return std::nullopt;
}

Addresses resolve_host(std::string_view host, WaitLimit limit) {
  if (host.empty() || host == "[::]") {
    return std::vector{*parse_numeric("::"), *parse_numeric("0.0.0.0")};
  }
  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string name(bracketed ? host.substr(1, host.size() - 2) : host);
  if (bracketed != (name.find(':') != std::string::npos) ||
      name.find_first_of("[]/ ") != std::string::npos) {
    return absl::InvalidArgumentError("expected host:port, with [] around an IPv6 host only");
  }
  if (const auto numeric = parse_numeric(name)) return std::vector{*numeric};
  if (bracketed) {
    Addresses with_zone = look_up_numeric(name);
    return with_zone.ok() ? with_zone : absl::InvalidArgumentError("malformed IPv6 address");
  }
  if (name.find_first_not_of("0123456789.") == std::string::npos) {
    return absl::InvalidArgumentError("malformed IPv4 address");
  }
  return Kernel::current()->look_up(name, limit);
}

bool prefers_ipv4(std::string_view host, Purpose purpose) {
  if (purpose == Purpose::kDialStream || host == "[::]") return false;
  return purpose == Purpose::kSendDatagrams || !host.empty();
}

void put_ipv4_first(std::vector<SocketAddress>& addresses) {
  const auto v4 = std::ranges::find(addresses, AF_INET, &SocketAddress::family);
  if (v4 != addresses.end()) std::rotate(addresses.begin(), v4, v4 + 1);
}

}  // namespace

Addresses resolve_address(std::string_view text, Purpose purpose, WaitLimit limit) {
  if (text.find('\0') != std::string_view::npos) {
    return absl::InvalidArgumentError("the address holds a zero byte");
  }
  if (text.starts_with(kUnixPrefix)) return parse_unix(text.substr(kUnixPrefix.size()));

  const std::size_t colon = text.rfind(':');
  if (colon == std::string_view::npos || text.ends_with(']')) {
    return absl::InvalidArgumentError("the address has no port: expected host:port or unix:path");
  }
  std::uint16_t port = 0;
  const char* const end = std::to_address(text.end());
  const auto parsed = std::from_chars(&text[colon] + 1, end, port);
  if (parsed.ec != std::errc() || parsed.ptr != end) {
    return absl::InvalidArgumentError("the port must be a number from 0 to 65535");
  }

  const std::string_view host = text.substr(0, colon);
  Addresses found = resolve_host(host, limit);
  if (!found.ok()) return found;
  for (SocketAddress& address : *found) address.set_port(port);
  if (prefers_ipv4(host, purpose)) put_ipv4_first(*found);
  return found;
}

}  // namespace weft::internal
