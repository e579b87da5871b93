// One TLS connection: an OpenSSL engine that works on memory, and the socket that feeds it.
//
// OpenSSL never sees the socket, so it never waits and raises no SIGPIPE. Each of its calls is made
// under `lock_`, and has its error taken there, before the goroutine can change threads. The waits
// are net::Conn's, outside that lock, which gives them their deadlines and lets a read and a write
// go on side by side.
//
// After the handshake neither waits for the other's direction. There is no renegotiation, so a
// write needs no input. And what a read has to say, such as an alert, goes out only if there is
// room, or else with the next write or the close.
//
// `outbox_` and the flags beside it belong to the writer while it has a Claim, and otherwise to
// whoever holds `lock_`. A read or a close does all its sending, which never waits, in one hold of
// that lock. So only a write in progress can keep a close from ending the stream properly.

#ifndef WEFT_TLS_SESSION_H_
#define WEFT_TLS_SESSION_H_

#include <openssl/ssl.h>

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>

#include "weft/base/lock.h"
#include "weft/net/descriptor.h"
#include "weft/net/stream.h"
#include "weft/sync/semaphore.h"

namespace weft::internal {

class OpensslScope;

class TlsSession {
 public:
  struct FreeSsl {
    void operator()(SSL* ssl) const;
  };
  using Engine = std::unique_ptr<SSL, FreeSsl>;

  // One that reads and writes memory. Throws std::bad_alloc.
  static Engine make_engine(SSL_CTX* context);

  TlsSession(net::Conn transport, Engine engine);

  // Before any other call, and alone.
  absl::Status handshake(const std::stop_token& stop);

  // As in conn.h.
  absl::StatusOr<std::size_t> read(std::span<char> buffer, const std::stop_token& stop);
  absl::Status write(std::span<const std::string_view> parts, const std::stop_token& stop);
  absl::StatusOr<std::size_t> write_some(std::string_view data, const std::stop_token& stop);
  absl::Status close_write(const std::stop_token& stop);
  void close();
  const std::string& peer_subject() const { return peer_subject_; }
  const net::Conn& transport() const { return transport_; }

 private:
  enum class Outcome : std::uint8_t { kDone, kWantsInput, kEnded };

  struct Release {
    void operator()(Semaphore* direction) const { direction->release(); }
  };
  using Turn = std::unique_ptr<Semaphore, Release>;
  class Claim;

  absl::StatusOr<Turn> take_turn(Semaphore& direction, const char* operation,
                                 const std::stop_token& stop);
  absl::Status check_intact(const char* operation);
  absl::Status check_usable(const char* operation, Direction direction);
  template <typename Call>
  absl::StatusOr<Outcome> drive(const char* operation, Call call);
  absl::Status explain(const OpensslScope& scope) const;
  absl::Status describe(const char* operation, const absl::Status& cause) const;
  void note_peer();

  // For whoever has the turn to read.
  absl::Status feed(const char* operation, const std::stop_token& stop);

  // For whoever has a Claim, or shakes hands.
  absl::Status seal(std::string_view plain);
  absl::Status flush(const std::stop_token& stop);

  // These need the lock, and all but the first the outbox too.
  template <typename Call>
  absl::StatusOr<Outcome> drive_locked(const char* operation, Call call);
  absl::Status seal_end();
  void collect_output();
  void flush_without_waiting();

  const net::Conn transport_;
  std::string peer_subject_;  // Set by the handshake.

  Lock lock_;
  const Engine engine_;
  absl::Status failure_;  // Only its cause.
  bool claimed_ = false;
  bool closed_ = false;

  Semaphore reading_{1};
  Semaphore writing_{1};

  std::string outbox_;  // Records, or what is left of them.
  bool write_is_whole_ = true;
  bool write_ended_ = false;
};

}  // namespace weft::internal

#endif  // WEFT_TLS_SESSION_H_
