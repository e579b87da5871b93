#include "weft/tls/tls.h"

#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include <new>

#include "weft/tls/errors.h"
#include "weft/tls/session.h"

static_assert(OPENSSL_VERSION_MAJOR >= 3, "weft::tls needs OpenSSL 3");

namespace weft::tls {
namespace {

using internal::OpensslScope;
using internal::TlsSession;
using Context = std::shared_ptr<SSL_CTX>;

void free_context(SSL_CTX* context) {
  const OpensslScope scope;
  SSL_CTX_free(context);
}

Context make_context(const SSL_METHOD* method) {
  Context context(SSL_CTX_new(method), free_context);
  SSL_CTX* const raw = context.get();
  if (raw == nullptr) throw std::bad_alloc();
  if (SSL_CTX_get_min_proto_version(raw) < TLS1_2_VERSION) {
    SSL_CTX_set_min_proto_version(raw, TLS1_2_VERSION);
  }
  SSL_CTX_set_options(raw, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
  SSL_CTX_set_mode(raw, SSL_MODE_RELEASE_BUFFERS);
  // A ticket would be unread input at a client that only writes, whose close would then reset.
  SSL_CTX_set_num_tickets(raw, 0);
  SSL_CTX_set_session_cache_mode(raw, SSL_SESS_CACHE_OFF);
  // OpenSSL would ask on the terminal.
  SSL_CTX_set_default_passwd_cb(raw, [](char*, int, int, void*) { return -1; });
  return context;
}

absl::Status unusable(const char* field, const std::string& file, const OpensslScope& scope) {
  return absl::InvalidArgumentError("tls " + std::string(field) + " \"" + file +
                                    "\": " + scope.first_reason());
}

absl::Status load_identity(SSL_CTX* context, const std::string& cert_file,
                           const std::string& key_file, const OpensslScope& scope) {
  if (SSL_CTX_use_certificate_chain_file(context, cert_file.c_str()) != 1) {
    return unusable("cert_file", cert_file, scope);
  }
  if (SSL_CTX_use_PrivateKey_file(context, key_file.c_str(), SSL_FILETYPE_PEM) != 1 ||
      SSL_CTX_check_private_key(context) != 1) {
    return unusable("key_file", key_file, scope);
  }
  return absl::OkStatus();
}

std::string_view host_of(std::string_view address) {
  if (address.starts_with("unix:")) return {};
  const std::string_view host = address.substr(0, address.rfind(':'));
  return host.starts_with('[') ? host.substr(1, host.find_first_of("%]") - 1) : host;
}

absl::Status expect_host(SSL* ssl, std::string host) {
  const OpensslScope scope;
  if (host.ends_with('.')) host.pop_back();
  if (host.empty() && SSL_get_verify_mode(ssl) == SSL_VERIFY_NONE) return absl::OkStatus();
  // To OpenSSL no name means any, and one with a leading dot any in that domain.
  if (!host.empty() && !host.starts_with('.') && host.find('\0') == std::string::npos) {
    if (X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host.c_str()) == 1)
      return absl::OkStatus();
    SSL_set_hostflags(ssl,
                      X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS | X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    if (SSL_set1_host(ssl, host.c_str()) == 1 && SSL_set_tlsext_host_name(ssl, host.c_str()) == 1) {
      return absl::OkStatus();
    }
  }
  return absl::InvalidArgumentError("tls handshake: \"" + host + "\" is no host to verify");
}

}  // namespace

absl::StatusOr<Client> Client::make(const ClientOptions& options) {
  const OpensslScope scope;
  Context context = make_context(TLS_client_method());
  SSL_CTX* const raw = context.get();
  if (!options.insecure_skip_verify) {
    SSL_CTX_set_verify(raw, SSL_VERIFY_PEER, nullptr);
    const int loaded = options.ca_file.empty()
                           ? SSL_CTX_set_default_verify_paths(raw)
                           : SSL_CTX_load_verify_file(raw, options.ca_file.c_str());
    if (loaded != 1) return unusable("ca_file", options.ca_file, scope);
  }
  if (!options.cert_file.empty() || !options.key_file.empty()) {
    absl::Status status = load_identity(raw, options.cert_file, options.key_file, scope);
    if (!status.ok()) return status;
  }
  return Client(std::move(context));
}

absl::StatusOr<Conn> Client::dial(std::string_view address, TimePoint deadline,
                                  const std::stop_token& stop) const {
  absl::StatusOr<net::Conn> transport = net::dial(address, deadline, stop);
  if (!transport.ok()) return transport.status();
  transport->set_deadline(deadline);
  absl::StatusOr<Conn> conn = handshake(*std::move(transport), host_of(address), stop);
  if (conn.ok()) conn->set_deadline(kNever);
  return conn;
}

absl::StatusOr<Conn> Client::handshake(net::Conn conn, std::string_view host,
                                       const std::stop_token& stop) const {
  TlsSession::Engine engine = TlsSession::make_engine(context_.get());
  SSL_set_connect_state(engine.get());
  absl::Status status = expect_host(engine.get(), std::string(host));
  auto session = std::make_shared<TlsSession>(std::move(conn), std::move(engine));
  if (status.ok()) status = session->handshake(stop);
  if (!status.ok()) return status;
  return Conn(std::move(session));
}

absl::StatusOr<Server> Server::make(const ServerOptions& options) {
  const OpensslScope scope;
  Context context = make_context(TLS_server_method());
  SSL_CTX* const raw = context.get();
  absl::Status status = load_identity(raw, options.cert_file, options.key_file, scope);
  if (!status.ok()) return status;
  if (!options.client_ca_file.empty()) {
    if (SSL_CTX_load_verify_file(raw, options.client_ca_file.c_str()) != 1) {
      return unusable("client_ca_file", options.client_ca_file, scope);
    }
    SSL_CTX_set_verify(raw, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
  }
  return Server(std::move(context));
}

absl::StatusOr<Conn> Server::handshake(net::Conn conn, const std::stop_token& stop) const {
  TlsSession::Engine engine = TlsSession::make_engine(context_.get());
  SSL_set_accept_state(engine.get());
  auto session = std::make_shared<TlsSession>(std::move(conn), std::move(engine));
  if (absl::Status status = session->handshake(stop); !status.ok()) return status;
  return Conn(std::move(session));
}

}  // namespace weft::tls
