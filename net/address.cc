#include "weft/net/address.h"

#include <arpa/inet.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <array>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <thread>

#include "absl/strings/str_cat.h"
#include "weft/channel/chan.h"
#include "weft/channel/select.h"
#include "weft/net/errors.h"
#include "weft/runtime/runtime.h"

namespace weft::internal {
namespace {

using Addresses = absl::StatusOr<std::vector<SocketAddress>>;

constexpr std::string_view kUnixPrefix = "unix:";
constexpr std::size_t kPathOffset = offsetof(sockaddr_un, sun_path);
constexpr std::size_t kResolverStack = std::size_t{1} << 20;  // NSS modules expect a thread's.

SocketAddress address_from(const void* bytes, std::size_t size) {
  SocketAddress address;
  std::memcpy(&address.storage, bytes, size);
  address.size = static_cast<socklen_t>(size);
  return address;
}

template <typename Kind>
Kind view_as(const SocketAddress& address) {
  Kind kind;
  std::memcpy(&kind, &address.storage, sizeof kind);
  return kind;
}

// With a leading zero byte for an abstract name.
std::string_view unix_name(const SocketAddress& address) {
  if (address.family() != AF_UNIX || address.size <= kPathOffset) return {};
  const std::string_view name(reinterpret_cast<const char*>(&address.storage) + kPathOffset,
                              address.size - kPathOffset);
  return name.front() == '\0' ? name : name.substr(0, name.find('\0'));
}

Addresses parse_unix(std::string_view name) {
  sockaddr_un un{.sun_family = AF_UNIX, .sun_path = {}};
  if (name.empty() || name.size() >= sizeof un.sun_path) {
    return absl::InvalidArgumentError("a Unix socket's path must have 1 to 107 bytes");
  }
  name.copy(un.sun_path, name.size());
  if (name.front() == '@') un.sun_path[0] = '\0';
  return std::vector{address_from(&un, kPathOffset + name.size())};
}

std::optional<SocketAddress> parse_numeric(const std::string& host, std::uint16_t port) {
  if (sockaddr_in v4{}; inet_pton(AF_INET, host.c_str(), &v4.sin_addr) == 1) {
    v4.sin_family = AF_INET;
    v4.sin_port = htons(port);
    return address_from(&v4, sizeof v4);
  }
  if (sockaddr_in6 v6{}; inet_pton(AF_INET6, host.c_str(), &v6.sin6_addr) == 1) {
    v6.sin6_family = AF_INET6;
    v6.sin6_port = htons(port);
    return address_from(&v6, sizeof v6);
  }
  return std::nullopt;
}

// Blocks the thread.
WEFT_OPAQUE Addresses ask_resolver(const std::string& host, std::uint16_t port, int flags) {
  addrinfo hints{};
  hints.ai_flags = AI_NUMERICSERV | flags;
  hints.ai_socktype = SOCK_STREAM;  // Any one kind, or each address comes once for every kind.
  addrinfo* first = nullptr;
  errno = 0;
  const int code = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &first);
  // glibc calls a name unknown when it could not open the files that know it.
  if (code == EAI_SYSTEM || (code != 0 && (errno == EMFILE || errno == ENFILE))) {
    return errno_status(errno != 0 ? errno : EMFILE);
  }
  if (code != 0) {
    return absl::Status(code == EAI_AGAIN ? absl::StatusCode::kUnavailable  //
                                          : absl::StatusCode::kNotFound,
                        gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(first, &freeaddrinfo);
  std::vector<SocketAddress> found;
  for (const addrinfo* info = first; info != nullptr; info = info->ai_next) {
    found.push_back(address_from(info->ai_addr, info->ai_addrlen));
  }
  return found;
}

// Nothing interrupts getaddrinfo, so it runs beside the caller, who may leave without the answer.
Addresses look_up(const std::string& host, std::uint16_t port, WaitLimit limit) {
  const bool on_goroutine = WaitHook::Slot::get() != nullptr;
  if (!on_goroutine && limit.deadline == kNever && limit.stop == nullptr) {
    return ask_resolver(host, port, 0);
  }
  if (limit.stopped()) return stopped_status();
  if (now() >= limit.deadline) return timed_out_status();

  const Chan<Addresses> answer(1);
  const auto ask = [=] { answer.send(blocking([&] { return ask_resolver(host, port, 0); })); };
  if (on_goroutine) {
    go({.name = "resolver", .stack_limit = kResolverStack}, ask);
  } else {
    std::thread(ask).detach();
  }
  const std::stop_token stop = limit.stop != nullptr ? *limit.stop : std::stop_token();
  return select(on_recv(answer, [](std::optional<Addresses> found) { return *std::move(found); }),
                on_deadline(limit.deadline, [] { return Addresses(timed_out_status()); }),
                on_stop(stop, [] { return Addresses(stopped_status()); }));
}

Addresses resolve_host(std::string_view host, std::uint16_t port, WaitLimit limit) {
  if (host.empty()) return std::vector{*parse_numeric("::", port), *parse_numeric("0.0.0.0", port)};

  const bool bracketed = host.starts_with('[') && host.ends_with(']');
  const std::string name(bracketed ? host.substr(1, host.size() - 2) : host);
  if (bracketed != (name.find(':') != std::string::npos) ||
      name.find_first_of("[]/ ") != std::string::npos) {
    return absl::InvalidArgumentError("expected host:port, with [] around an IPv6 host only");
  }
  if (const auto numeric = parse_numeric(name, port)) return std::vector{*numeric};
  if (bracketed) {
    Addresses with_zone = ask_resolver(name, port, AI_NUMERICHOST);
    return with_zone.ok() ? with_zone : absl::InvalidArgumentError("malformed IPv6 address");
  }
  if (name.find_first_not_of("0123456789.") == std::string::npos) {
    return absl::InvalidArgumentError("malformed IPv4 address");
  }
  return look_up(name, port, limit);
}

std::string ip_text(int family, const void* bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(family, bytes, text.data(), text.size());
}

}  // namespace

std::string SocketAddress::text() const {
  if (family() == AF_INET) {
    const auto v4 = view_as<sockaddr_in>(*this);
    return absl::StrCat(ip_text(AF_INET, &v4.sin_addr), ":", ntohs(v4.sin_port));
  }
  if (family() == AF_INET6) {
    const auto v6 = view_as<sockaddr_in6>(*this);
    if (IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr)) {
      return absl::StrCat(ip_text(AF_INET, &v6.sin6_addr.s6_addr[12]), ":", ntohs(v6.sin6_port));
    }
    const std::string zone = v6.sin6_scope_id != 0 ? absl::StrCat("%", v6.sin6_scope_id) : "";
    return absl::StrCat("[", ip_text(AF_INET6, &v6.sin6_addr), zone, "]:", ntohs(v6.sin6_port));
  }
  if (family() != AF_UNIX) return "";
  std::string name(unix_name(*this));
  if (name.starts_with('\0')) name.front() = '@';
  return std::string(kUnixPrefix) + name;
}

std::string SocketAddress::path() const {
  const std::string_view name = unix_name(*this);
  return std::string(name.starts_with('\0') ? std::string_view() : name);
}

Addresses resolve_address(std::string_view text, WaitLimit limit) {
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
  return resolve_host(text.substr(0, colon), port, limit);
}

}  // namespace weft::internal
