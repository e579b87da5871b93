#include "weft/net/address.h"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <array>
#include <cstring>

#include "absl/strings/str_cat.h"

namespace weft::internal {
namespace {

constexpr std::size_t kPathOffset = offsetof(sockaddr_un, sun_path);
constexpr std::size_t kPortOffset = offsetof(sockaddr_in, sin_port);
static_assert(kPortOffset == offsetof(sockaddr_in6, sin6_port));

SocketAddress copy_of(const void* bytes, std::size_t size) {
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

SocketAddress unmapped(const SocketAddress& address) {
  const auto v6 = view_as<sockaddr_in6>(address);
  if (address.family() != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&v6.sin6_addr)) return address;
  sockaddr_in v4{};
  v4.sin_family = AF_INET;
  v4.sin_port = v6.sin6_port;
  std::memcpy(&v4.sin_addr, &v6.sin6_addr.s6_addr[12], sizeof v4.sin_addr);
  return copy_of(&v4, sizeof v4);
}

// With a leading zero byte for an abstract name.
std::string_view unix_name(const SocketAddress& address) {
  if (address.family() != AF_UNIX || address.size <= kPathOffset) return {};
  const std::string_view name(reinterpret_cast<const char*>(&address.storage) + kPathOffset,
                              address.size - kPathOffset);
  return name.front() == '\0' ? name : name.substr(0, name.find('\0'));
}

std::string ip_text(int family, const void* bytes) {
  std::array<char, INET6_ADDRSTRLEN> text{};
  return inet_ntop(family, bytes, text.data(), text.size());
}

std::string host_text(const SocketAddress& address) {
  if (address.family() == AF_INET) {
    const auto v4 = view_as<sockaddr_in>(address);
    return ip_text(AF_INET, &v4.sin_addr);
  }
  const auto v6 = view_as<sockaddr_in6>(address);
  const std::string zone = v6.sin6_scope_id != 0 ? absl::StrCat("%", v6.sin6_scope_id) : "";
  return absl::StrCat("[", ip_text(AF_INET6, &v6.sin6_addr), zone, "]");
}

}  // namespace

SocketAddress SocketAddress::from(const void* bytes, std::size_t size) {
  return unmapped(copy_of(bytes, size));
}

std::uint16_t SocketAddress::port() const {
  return family() != AF_UNIX ? ntohs(view_as<sockaddr_in>(*this).sin_port) : 0;
}

void SocketAddress::set_port(std::uint16_t port) {
  const in_port_t bytes = htons(port);
  std::memcpy(reinterpret_cast<char*>(&storage) + kPortOffset, &bytes, sizeof bytes);
}

std::string SocketAddress::text() const {
  if (family() == AF_INET || family() == AF_INET6) {
    return absl::StrCat(host_text(unmapped(*this)), ":", port());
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

}  // namespace weft::internal
