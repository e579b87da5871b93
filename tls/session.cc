#include "weft/tls/session.h"

#include <openssl/x509.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <mutex>
#include <new>
#include <utility>

#include "weft/net/descriptor.h"
#include "weft/tls/errors.h"

namespace weft::internal {
namespace {

constexpr std::size_t kLargestRecord = SSL3_RT_MAX_PLAIN_LENGTH;

// A peer may go on asking for alerts that it never reads.
constexpr std::size_t kMostUnsent = 1 << 20;

std::string_view contents_of(BIO* memory) {
  char* data = nullptr;
  const long size = BIO_get_mem_data(memory, &data);
  return {data, static_cast<std::size_t>(size)};
}

}  // namespace

// Keeps reads and closes away from the outbox. For whoever has the turn to write.
class TlsSession::Claim {
 public:
  explicit Claim(TlsSession& session) : session_(session) { set(true); }
  ~Claim() { set(false); }
  Claim(const Claim&) = delete;
  Claim& operator=(const Claim&) = delete;

 private:
  void set(bool claimed) {
    const std::lock_guard guard(session_.lock_);
    session_.claimed_ = claimed;
  }

  TlsSession& session_;
};

void TlsSession::FreeSsl::operator()(SSL* ssl) const {
  const OpensslScope scope;
  SSL_free(ssl);
}

TlsSession::Engine TlsSession::make_engine(SSL_CTX* context) {
  const OpensslScope scope;
  Engine engine(SSL_new(context));
  if (engine == nullptr) throw std::bad_alloc();
  SSL_set_bio(engine.get(), BIO_new(BIO_s_mem()), BIO_new(BIO_s_mem()));
  if (SSL_get_rbio(engine.get()) == nullptr || SSL_get_wbio(engine.get()) == nullptr) {
    throw std::bad_alloc();
  }
  return engine;
}

TlsSession::TlsSession(net::Conn transport, Engine engine)
    : transport_(std::move(transport)), engine_(std::move(engine)) {}

// --- The engine.

// `call(ssl)` returns what SSL_get_error() takes. Opaque, for the thread-locals that it uses.
template <typename Call>
WEFT_OPAQUE absl::StatusOr<TlsSession::Outcome> TlsSession::drive_locked(const char* operation,
                                                                         Call call) {
  if (failure_.ok()) {
    const OpensslScope scope;
    const int error = SSL_get_error(engine_.get(), call(engine_.get()));
    if (BIO_ctrl_pending(SSL_get_wbio(engine_.get())) > kMostUnsent) {
      failure_ = absl::AbortedError("the peer asks for answers, and reads none");
    } else if (error == SSL_ERROR_NONE) {
      return Outcome::kDone;
    } else if (error == SSL_ERROR_WANT_READ || error == SSL_ERROR_ZERO_RETURN) {
      return error == SSL_ERROR_WANT_READ ? Outcome::kWantsInput : Outcome::kEnded;
    } else {
      failure_ = explain(scope);
    }
  }
  return describe(operation, failure_);
}

template <typename Call>
absl::StatusOr<TlsSession::Outcome> TlsSession::drive(const char* operation, Call call) {
  const std::lock_guard guard(lock_);
  return drive_locked(operation, call);
}

absl::Status TlsSession::explain(const OpensslScope& scope) const {
  const long verdict = SSL_get_verify_result(engine_.get());
  if (verdict != X509_V_OK && SSL_get_verify_mode(engine_.get()) != SSL_VERIFY_NONE) {
    return absl::UnauthenticatedError(std::string("the peer's certificate is not accepted: ") +
                                      X509_verify_cert_error_string(verdict));
  }
  return absl::AbortedError(scope.last_reason());
}

absl::Status TlsSession::describe(const char* operation, const absl::Status& cause) const {
  return in_context(operation, transport_.peer_address(), cause);
}

absl::StatusOr<TlsSession::Turn> TlsSession::take_turn(Semaphore& direction, const char* operation,
                                                       const std::stop_token& stop) {
  if (!direction.acquire(stop)) return describe(operation, stopped_status());
  return Turn(&direction);
}

absl::Status TlsSession::check_intact(const char* operation) {
  const std::lock_guard guard(lock_);
  if (closed_ || transport_.native_handle() < 0) return describe(operation, closed_status());
  return failure_.ok() ? failure_ : describe(operation, failure_);
}

// The socket would tell of its deadline too late: a write has made its record by then, and a read
// may not need the socket at all.
absl::Status TlsSession::check_usable(const char* operation, Direction direction) {
  if (absl::Status status = check_intact(operation); !status.ok()) return status;
  const absl::Status cause = descriptor_of(transport_)->interruption(direction);
  return cause.ok() ? cause : describe(operation, cause);
}

absl::Status TlsSession::handshake(const std::stop_token& stop) {
  constexpr const char* kOperation = "tls handshake";
  while (true) {
    const absl::StatusOr<Outcome> outcome = drive(kOperation, SSL_do_handshake);
    if (!outcome.ok()) {
      const std::lock_guard guard(lock_);
      flush_without_waiting();  // An alert that says why.
      return outcome.status();
    }
    if (*outcome == Outcome::kEnded)
      return describe(kOperation, absl::AbortedError("the peer has left"));
    if (absl::Status status = flush(stop); !status.ok()) return in_context(kOperation, "", status);
    if (*outcome == Outcome::kDone) break;
    if (absl::Status status = feed(kOperation, stop); !status.ok()) return status;
  }
  note_peer();
  return absl::OkStatus();
}

void TlsSession::note_peer() {
  const OpensslScope scope;
  const X509* const certificate = SSL_get0_peer_certificate(engine_.get());
  if (certificate == nullptr || SSL_get_verify_mode(engine_.get()) == SSL_VERIFY_NONE) return;
  const std::unique_ptr<BIO, decltype(&BIO_free)> text(BIO_new(BIO_s_mem()), BIO_free);
  if (text == nullptr) throw std::bad_alloc();
  X509_NAME_print_ex(text.get(), X509_get_subject_name(certificate), 0, XN_FLAG_RFC2253);
  peer_subject_ = contents_of(text.get());
}

// --- Reading.

absl::StatusOr<std::size_t> TlsSession::read(std::span<char> buffer, const std::stop_token& stop) {
  constexpr const char* kOperation = "tls read";
  const absl::StatusOr<Turn> turn = take_turn(reading_, kOperation, stop);
  if (!turn.ok()) return turn.status();
  absl::Status usable =
      buffer.empty() ? check_intact(kOperation) : check_usable(kOperation, Direction::kRead);
  if (!usable.ok()) return usable;
  std::size_t count = 0;
  while (!buffer.empty()) {
    bool has_output = false;
    const absl::StatusOr<Outcome> outcome = drive(kOperation, [&](SSL* ssl) {
      const int result = SSL_read_ex(ssl, buffer.data(), buffer.size(), &count);
      has_output = BIO_ctrl_pending(SSL_get_wbio(ssl)) != 0;
      return result;
    });
    if (has_output) {
      const std::lock_guard guard(lock_);
      if (!claimed_ && outbox_.empty()) flush_without_waiting();
    }
    if (!outcome.ok()) return outcome.status();
    if (*outcome != Outcome::kWantsInput) break;
    if (absl::Status status = feed(kOperation, stop); !status.ok()) return status;
  }
  return count;
}

// Not inlined, to keep the buffer out of the frames of other calls.
[[gnu::noinline]] absl::Status TlsSession::feed(const char* operation,
                                                const std::stop_token& stop) {
  // NOLINTNEXTLINE(*-member-init): untouched stack costs no memory.
  std::array<char, kLargestRecord> bytes;
  const absl::StatusOr<std::size_t> count = transport_.read(bytes, stop);
  if (!count.ok()) return in_context(operation, "", count.status());
  if (*count == 0) return describe(operation, absl::DataLossError("the stream was cut short"));
  const auto store = [&](SSL* ssl) {
    return BIO_write(SSL_get_rbio(ssl), bytes.data(), static_cast<int>(*count));
  };
  return drive(operation, store).status();
}

// --- Writing.

absl::Status TlsSession::write(std::span<const std::string_view> parts,
                               const std::stop_token& stop) {
  const absl::StatusOr<Turn> turn = take_turn(writing_, "tls write", stop);
  if (!turn.ok()) return turn.status();
  const Claim claim(*this);
  write_is_whole_ = false;
  const auto send = [&](std::string_view plain) {
    const absl::Status sealed = seal(plain);
    return sealed.ok() ? flush(stop) : sealed;
  };
  absl::Status status = check_usable("tls write", Direction::kWrite);
  if (status.ok()) status = flush(stop);
  std::string record;
  for (std::string_view part : parts) {
    while (status.ok() && record.size() + part.size() >= kLargestRecord) {
      const std::string_view piece = part.substr(0, kLargestRecord - record.size());
      part.remove_prefix(piece.size());
      status = send(record.empty() ? piece : record.append(piece));
      record.clear();
    }
    if (!status.ok()) return status;
    record += part;
  }
  if (status.ok()) status = send(record);
  write_is_whole_ = status.ok();
  return status;
}

absl::StatusOr<std::size_t> TlsSession::write_some(std::string_view data,
                                                   const std::stop_token& stop) {
  const absl::StatusOr<Turn> turn = take_turn(writing_, "tls write", stop);
  if (!turn.ok()) return turn.status();
  const Claim claim(*this);
  write_is_whole_ = false;
  data = data.substr(0, kLargestRecord);
  absl::Status status = check_usable("tls write", Direction::kWrite);
  if (status.ok()) status = flush(stop);
  if (status.ok()) status = seal(data);
  if (!status.ok()) return status;
  status = flush(stop);
  write_is_whole_ = true;
  if (status.ok() || absl::IsDeadlineExceeded(status) || stop.stop_requested()) return data.size();
  return status;
}

absl::Status TlsSession::close_write(const std::stop_token& stop) {
  const absl::StatusOr<Turn> turn = take_turn(writing_, "tls close_write", stop);
  if (!turn.ok()) return turn.status();
  const Claim claim(*this);
  absl::Status status = check_usable("tls close_write", Direction::kWrite);
  if (status.ok()) {
    const std::lock_guard guard(lock_);
    status = seal_end();
  }
  if (status.ok()) status = flush(stop);
  // The peer has its end, and may have closed on that already.
  if (status.ok()) transport_.close_write().IgnoreError();
  return status;
}

void TlsSession::close() {
  {
    const std::lock_guard guard(lock_);
    if (!std::exchange(closed_, true) && !claimed_) {
      if (write_is_whole_) seal_end().IgnoreError();
      // After a failure, what is left is the alert that says why.
      if (write_is_whole_ || !failure_.ok()) flush_without_waiting();
    }
  }
  transport_.close();
}

absl::Status TlsSession::seal(std::string_view plain) {
  if (write_ended_) return describe("tls write", errno_status(EPIPE));
  std::size_t count = 0;
  const auto encrypt = [&](SSL* ssl) {
    return plain.empty() ? 1 : SSL_write_ex(ssl, plain.data(), plain.size(), &count);
  };
  const std::lock_guard guard(lock_);
  const absl::StatusOr<Outcome> outcome = drive_locked("tls write", encrypt);
  if (!outcome.ok() || *outcome == Outcome::kDone) return outcome.status();
  failure_ = absl::AbortedError("the peer has stopped halfway through a message");
  return describe("tls write", failure_);
}

// A second SSL_shutdown() would read, and drop what it found.
absl::Status TlsSession::seal_end() {
  if (std::exchange(write_ended_, true)) return absl::OkStatus();
  return drive_locked("tls close_write", [](SSL* ssl) { return SSL_shutdown(ssl) < 0 ? -1 : 1; })
      .status();
}

void TlsSession::collect_output() {
  const OpensslScope scope;
  BIO* const output = SSL_get_wbio(engine_.get());
  outbox_ += contents_of(output);
  static_cast<void>(BIO_reset(output));
}

absl::Status TlsSession::flush(const std::stop_token& stop) {
  {
    const std::lock_guard guard(lock_);
    collect_output();
  }
  while (!outbox_.empty()) {
    const absl::StatusOr<std::size_t> sent = transport_.write_some(outbox_, stop);
    if (!sent.ok()) return sent.status();
    outbox_.erase(0, *sent);
  }
  return absl::OkStatus();
}

void TlsSession::flush_without_waiting() {
  collect_output();
  while (!outbox_.empty()) {
    const std::size_t sent = descriptor_of(transport_)->try_write(outbox_);
    if (sent == 0) return;
    outbox_.erase(0, sent);
  }
}

}  // namespace weft::internal
