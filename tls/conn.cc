#include "weft/tls/conn.h"

#include "weft/tls/session.h"

namespace weft::tls {
namespace {

absl::Status closed(std::string_view operation) {
  return internal::in_context(operation, "", internal::closed_status());
}

}  // namespace

Conn& Conn::operator=(Conn&& other) noexcept {
  Conn ending(std::move(other));
  session_.swap(ending.session_);
  return *this;
}

absl::StatusOr<std::size_t> Conn::read(std::span<char> buffer, const std::stop_token& stop) const {
  const auto session = session_;
  return session != nullptr ? session->read(buffer, stop) : closed("tls read");
}

absl::Status Conn::write_parts(std::span<const std::string_view> parts,
                               const std::stop_token& stop) const {
  const auto session = session_;
  return session != nullptr ? session->write(parts, stop) : closed("tls write");
}

absl::StatusOr<std::size_t> Conn::write_some(std::string_view data,
                                             const std::stop_token& stop) const {
  const auto session = session_;
  return session != nullptr ? session->write_some(data, stop) : closed("tls write");
}

absl::Status Conn::close_write(const std::stop_token& stop) const {
  const auto session = session_;
  return session != nullptr ? session->close_write(stop) : closed("tls close_write");
}

void Conn::close() const {
  if (const auto session = session_) session->close();
}

std::string Conn::peer_subject() const {
  return session_ != nullptr ? session_->peer_subject() : "";
}

const net::Conn& Conn::transport() const {
  static const auto* const none = new net::Conn;
  return session_ != nullptr ? session_->transport() : *none;
}

}  // namespace weft::tls
