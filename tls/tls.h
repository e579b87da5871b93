// TLS 1.2 and 1.3 for weft::net's streams, on OpenSSL 3. docs/tls.md is the manual.
//
// A Client or a Server is a set of certificates and rules: make one, and use it for every
// connection, from any goroutine or thread. Copies share it, and it may end before its connections.
// Making one reads files, which blocks. They are in PEM, and a key must not be encrypted.

#ifndef WEFT_TLS_TLS_H_
#define WEFT_TLS_TLS_H_

#include <memory>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include "weft/tls/conn.h"  // IWYU pragma: export

struct ssl_ctx_st;  // NOLINT(readability-identifier-naming): OpenSSL's SSL_CTX.

namespace weft::tls {

struct ClientOptions {
  std::string ca_file = {};  // The authorities to trust. Without it, the system's.

  // For a server that asks who the client is: a certificate with its chain, and its key.
  std::string cert_file = {};
  std::string key_file = {};

  // Accepts any certificate for any name, so that anyone on the way can pose as the server.
  bool insecure_skip_verify = false;
};

struct ServerOptions {
  std::string cert_file = {};  // The server's certificate, and then its chain.
  std::string key_file = {};

  // If set, every client must show a certificate from one of these authorities.
  std::string client_ca_file = {};
};

class Client {
 public:
  static absl::StatusOr<Client> make(const ClientOptions& options = {});

  // Dials, and shakes hands with the address's host. The deadline and the token cover both, and not
  // the connection's later use.
  absl::StatusOr<Conn> dial(std::string_view address, const std::stop_token& stop = {}) const {
    return dial(address, kNever, stop);
  }
  absl::StatusOr<Conn> dial(std::string_view address, TimePoint deadline,
                            const std::stop_token& stop = {}) const;

  // Shakes hands within the deadlines of `conn`, and closes it if that fails. The server's
  // certificate must have `host`, a name or an IP address, among its subject alternative names.
  absl::StatusOr<Conn> handshake(net::Conn conn, std::string_view host,
                                 const std::stop_token& stop = {}) const;

  // For other settings, such as ALPN, before the first handshake. A callback must not wait.
  ssl_ctx_st* native_handle() const { return context_.get(); }

 private:
  explicit Client(std::shared_ptr<ssl_ctx_st> context) : context_(std::move(context)) {}

  std::shared_ptr<ssl_ctx_st> context_;
};

class Server {
 public:
  static absl::StatusOr<Server> make(const ServerOptions& options);

  // As the client's. Call it in the connection's own goroutine, and with a deadline or a token: a
  // client may say nothing for ever.
  absl::StatusOr<Conn> handshake(net::Conn conn, const std::stop_token& stop = {}) const;

  ssl_ctx_st* native_handle() const { return context_.get(); }

 private:
  explicit Server(std::shared_ptr<ssl_ctx_st> context) : context_(std::move(context)) {}

  std::shared_ptr<ssl_ctx_st> context_;
};

}  // namespace weft::tls

#endif  // WEFT_TLS_TLS_H_
