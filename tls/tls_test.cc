#include "weft/tls/tls.h"

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <semaphore>
#include <thread>

#include "weft/examples/http_server/test_process.h"
#include "weft/net/test_support.h"
#include "weft/tls/test_certificates.h"

namespace weft::tls {
namespace {

using example_test::Process;
using net::Code;
using net::fails;
using net::must;
using net::now;
using std::chrono_literals::operator""ms;

absl::StatusOr<std::string> read_all(const Conn& conn) {
  net::Reader reader(conn);
  for (std::string all;;) {
    const absl::StatusOr<std::string_view> part = reader.read_some();
    if (!part.ok()) return part.status();
    if (part->empty()) return all;
    all += *part;
  }
}

struct Ends {
  absl::StatusOr<Conn> client;
  absl::StatusOr<Conn> server;
};

Ends shake_hands(const Client& client, const Server& server, std::string_view host = "localhost") {
  net::Pair pair;
  auto accepted = async([&] { return server.handshake(std::move(pair.server)); });
  return {client.handshake(std::move(pair.client), host), accepted.get()};
}

Server server_with(const Identity& identity) {
  return must(Server::make({.cert_file = identity.cert_file, .key_file = identity.key_file}));
}

// With each version of the protocol.
class Tls : public testing::TestWithParam<int> {
 protected:
  Tls() {
    SSL_CTX_set_max_proto_version(client_.native_handle(), GetParam());
    SSL_CTX_set_max_proto_version(server_.native_handle(), GetParam());
  }

  template <typename F>
  void with_connection(F use) {
    Runtime({.procs = 2}).run([&] {
      Ends ends = shake_hands(client_, server_);
      use(must(std::move(ends.client)), must(std::move(ends.server)));
    });
  }

  const Identity authority_{"authority"};
  const Identity local_{"local", &authority_, "DNS:localhost,IP:127.0.0.1"};
  const Client client_ = must(Client::make({.ca_file = authority_.cert_file}));
  const Server server_ = server_with(local_);
  const net::Listener listener_ = must(net::listen("127.0.0.1:0"));
};
INSTANTIATE_TEST_SUITE_P(Versions, Tls, testing::Values(TLS1_2_VERSION, TLS1_3_VERSION));

TEST_P(Tls, BothEndsReadAndWriteAtOnceMoreThanTheSocketsHold) {
  with_connection([](const Conn& client, const Conn& server) {
    std::string text;
    for (int i = 0; text.size() < 12 << 20; ++i) text += std::to_string(i) + std::string(999, '.');
    TaskGroup group;
    for (const Conn* end : {&client, &server}) {
      group.go([&, end] {
        must(end->write_parts({"<", text, "", ">"}));
        must(end->close_write());
        EXPECT_EQ(net::errno_of(end->write("x")), EPIPE);
      });
      group.go([&, end] { EXPECT_TRUE(must(read_all(*end)) == "<" + text + ">"); });
    }
    group.wait();
  });
}

TEST_P(Tls, ADeadlineOrAStopLeavesTheStreamWhole) {
  with_connection([](const Conn& client, const Conn& server) {
    char byte = 0;
    server.set_read_deadline(now() + 1ms);
    EXPECT_TRUE(fails(server.read({&byte, 1}), Code::kDeadlineExceeded));
    server.set_read_deadline(kNever);
    EXPECT_TRUE(fails(server.read({&byte, 1}, Timeout(1ms).token()), Code::kCancelled));

    std::string taken;
    for (absl::StatusOr<std::size_t> count = 0; count.ok();) {
      const std::string piece(20'000, static_cast<char>('a' + taken.size() % 26));
      client.set_write_deadline(now() + 20ms);
      count = client.write_some(piece);
      taken += piece.substr(0, count.value_or(0));
    }
    client.set_write_deadline(kNever);
    const Future<void> ender = async([&] { must(client.close_write()); });
    EXPECT_TRUE(must(read_all(server)) == taken);
  });
}

TEST_P(Tls, ACallAfterItsDeadlineSendsAndTakesNothing) {
  with_connection([](const Conn& client, const Conn& server) {
    client.set_write_deadline(now());
    EXPECT_TRUE(fails(client.write("late"), Code::kDeadlineExceeded));
    EXPECT_TRUE(fails(client.write(""), Code::kDeadlineExceeded));
    EXPECT_TRUE(fails(client.write_some("late"), Code::kDeadlineExceeded));
    EXPECT_TRUE(fails(client.close_write(), Code::kDeadlineExceeded));
    client.set_write_deadline(kNever);
    must(client.write("ab"));
    must(client.close_write());

    char byte = 0;
    must(server.read({&byte, 1}));
    EXPECT_EQ(byte, 'a');
    server.set_read_deadline(now());
    EXPECT_TRUE(fails(server.read({&byte, 1}), Code::kDeadlineExceeded));
    server.set_read_deadline(kNever);
    EXPECT_EQ(must(read_all(server)), "b");
  });
}

// OpenSSL's callback holds the first close up before it has sent its alert. The second has to wait
// for it, so the callback gives up soon.
TEST_P(Tls, TwoClosesAtOnceEndTheStreamProperly) {
  struct Overtaking {
    std::binary_semaphore begin{0};
    std::binary_semaphore done{0};
  } second;
  SSL_CTX_set_msg_callback_arg(client_.native_handle(), &second);
  SSL_CTX_set_msg_callback(client_.native_handle(), [](int sent, int, int type, const void*,
                                                       std::size_t, SSL*, void* argument) {
    if (sent == 0 || type != SSL3_RT_ALERT) return;
    auto& closer = *static_cast<Overtaking*>(argument);
    closer.begin.release();
    static_cast<void>(closer.done.try_acquire_for(50ms));
  });
  with_connection([&](const Conn& client, const Conn& server) {
    const std::jthread other([&] {
      EXPECT_TRUE(second.begin.try_acquire_for(std::chrono::seconds(20)));
      client.close();
      second.done.release();
    });
    client.close();
    EXPECT_EQ(read_all(server).status(), absl::OkStatus());
  });
}

TEST_P(Tls, ACloseWakesAWriterAndCutsItsStreamShort) {
  with_connection([](const Conn& client, const Conn& server) {
    auto writer = async([&] { return client.write(std::string(64 << 20, 'x')); });
    net::until_someone_waits();
    client.close();
    EXPECT_TRUE(fails(writer.get(), Code::kCancelled));
    EXPECT_TRUE(fails(read_all(server), Code::kDataLoss));
  });
}

TEST_P(Tls, AnErrorOfTheProtocolIsGivenToEveryLaterCall) {
  with_connection([](const Conn& client, const Conn& server) {
    must(client.transport().write(std::string("\x17\x03\x03\x00\x40", 5) + std::string(64, 'x')));
    for (const TimePoint deadline : {kNever, kNever, now()}) {
      server.set_deadline(deadline);
      EXPECT_TRUE(fails(read_all(server), Code::kAborted, "bad record mac"));
      EXPECT_TRUE(fails(server.read({}), Code::kAborted, "bad record mac"));
      EXPECT_TRUE(fails(server.close_write(), Code::kAborted, "bad record mac"));
      EXPECT_TRUE(fails(server.write("x"), Code::kAborted, "bad record mac"));
      EXPECT_TRUE(fails(server.write_some("x"), Code::kAborted, "bad record mac"));
    }
    server.close();
    EXPECT_TRUE(fails(server.write("x"), Code::kCancelled));
  });
}

TEST_P(Tls, ACloseIsAnEndAndWakesAReader) {
  with_connection([](const Conn& client, const Conn& server) {
    auto reader = async([&] { return read_all(client).status().code(); });
    must(client.write("bye"));
    client.close();
    EXPECT_EQ(reader.get(), Code::kCancelled);
    EXPECT_EQ(must(read_all(server)), "bye");
    absl::Status status;
    while (status.ok()) status = server.write("anybody?");  // With no SIGPIPE.
    EXPECT_TRUE(fails(status, Code::kUnavailable));
    EXPECT_TRUE(fails(Conn().write("x"), Code::kCancelled));
  });
}

TEST_P(Tls, AStreamThatIsCutShortOrTamperedWithIsAnError) {
  with_connection([](const Conn& client, const Conn& server) {
    must(client.write("half"));
    client.transport().close();
    EXPECT_TRUE(fails(read_all(server), Code::kDataLoss, "cut short"));
  });
  with_connection([](const Conn& client, const Conn& server) {
    must(client.transport().write(std::string("\x17\x03\x03\x00\x40", 5) + std::string(64, 'x')));
    EXPECT_TRUE(fails(read_all(server), Code::kAborted, "bad record mac"));
    EXPECT_TRUE(fails(server.write("x"), Code::kAborted, "bad record mac"));
    EXPECT_TRUE(fails(read_all(client), Code::kAborted, "alert"));
  });
}

TEST_P(Tls, AClientVerifiesTheChainTheDatesAndTheHostUnlessToldNotTo) {
  const Identity stranger("stranger");
  const Server expired = server_with(Identity("old", &authority_, "DNS:localhost", -1));
  const Server unknown = server_with(Identity("new", &stranger, "DNS:localhost"));
  run([&] {
    constexpr Code kRefused = Code::kUnauthenticated;
    EXPECT_EQ(must(shake_hands(client_, server_, "127.0.0.1").client).peer_subject(), "CN=local");
    EXPECT_TRUE(fails(shake_hands(client_, expired).client, kRefused, "expired"));
    EXPECT_TRUE(fails(shake_hands(client_, unknown).client, kRefused, "issuer"));
    EXPECT_TRUE(fails(shake_hands(must(Client::make()), server_).client, kRefused, "issuer"));
    EXPECT_TRUE(fails(shake_hands(client_, server_, "other.invalid").client, kRefused, "hostname"));
    EXPECT_TRUE(fails(shake_hands(client_, server_, "127.0.0.2").client, kRefused, "IP address"));
    EXPECT_TRUE(fails(shake_hands(client_, server_, "").client, Code::kInvalidArgument));
    const Client careless = must(Client::make({.insecure_skip_verify = true}));
    EXPECT_EQ(must(shake_hands(careless, expired, "other.invalid").client).peer_subject(), "");
  });
}

TEST_P(Tls, ACommonNameIsNoHostName) {
  for (const char* const alternative_names : {"", "IP:127.0.0.1"}) {
    const Server server = server_with(Identity("localhost", &authority_, alternative_names));
    run([&] {
      EXPECT_TRUE(fails(shake_hands(client_, server).client, Code::kUnauthenticated, "hostname"));
    });
  }
}

TEST_P(Tls, AServerMayDemandAClientsCertificate) {
  const Identity billing("billing", &authority_);
  const Server strict =
      must(Server::make({local_.cert_file, local_.key_file, authority_.cert_file}));
  const Client known =
      must(Client::make({authority_.cert_file, billing.cert_file, billing.key_file}));
  run([&] {
    EXPECT_EQ(must(shake_hands(known, strict).server).peer_subject(), "CN=billing");
    EXPECT_TRUE(fails(shake_hands(client_, strict).server, Code::kAborted, "certificate"));
  });
}

// Other code has left an error on every thread, and two kinds of failure come side by side.
TEST_P(Tls, EachConnectionGetsItsOwnErrorOnWhateverThread) {
  const Server expired = server_with(Identity("old", &authority_, "DNS:localhost", -1));
  Runtime({.procs = 4}).run([&] {
    parallel_for(0, 30, [&](int i) {
      {
        const internal::TsanHidden hidden;
        ERR_raise(ERR_LIB_SYS, ENOSPC);
      }
      const Ends ends =
          shake_hands(client_, i % 3 == 0 ? expired : server_, i % 3 == 1 ? "x" : "localhost");
      const char* const alert = i % 3 == 0 ? "certificate expired" : "bad certificate";
      EXPECT_TRUE(i % 3 == 2 ? ends.server.ok() : fails(ends.server, Code::kAborted, alert));
    });
  });
}

TEST_P(Tls, ASilentPeerOrOneThatSpeaksNoTlsEndsTheHandshake) {
  EXPECT_TRUE(fails(client_.dial(listener_.address(), now() + 20ms), Code::kDeadlineExceeded));
  net::Pair silent;
  EXPECT_TRUE(
      fails(server_.handshake(std::move(silent.server), Timeout(5ms).token()), Code::kCancelled));
  net::Pair plain;
  must(plain.client.write("GET / HTTP/1.1\r\n\r\n"));
  EXPECT_TRUE(fails(server_.handshake(std::move(plain.server)), Code::kAborted, "http request"));
}

TEST_P(Tls, AFileThatCannotBeUsedIsNamed) {
  EXPECT_TRUE(fails(Client::make({.ca_file = "/no/ca"}), Code::kInvalidArgument,
                    "\"/no/ca\": No such file"));
  EXPECT_TRUE(fails(Server::make({}), Code::kInvalidArgument, "cert_file"));
  EXPECT_TRUE(fails(Server::make({local_.cert_file, authority_.key_file}), Code::kInvalidArgument,
                    "mismatch"));
}

TEST_P(Tls, ServesCurlAndOpensslsClient) {
  const std::string request = "GET / HTTP/1.0\\r\\n\\r\\n";
  for (const std::vector<std::string>& command : std::vector<std::vector<std::string>>{
           {"curl", "-q", "-sS", "--noproxy", "*", "--cacert", authority_.cert_file,
            "https://" + listener_.address()},
           {"sh", "-c",
            "printf '" + request +
                "' | openssl s_client -quiet -verify_return_error -verify_ip 127.0.0.1 "
                "-CAfile \"$0\" -connect \"$1\"",
            authority_.cert_file, listener_.address()}}) {
    Process client(command);
    const Conn conn = must(server_.handshake(must(listener_.accept())));
    EXPECT_TRUE(must(net::Reader(conn).read_until("\r\n\r\n", 1000)).starts_with("GET / HTTP/1."));
    must(conn.write("HTTP/1.0 200 OK\r\n\r\nhello"));
    must(conn.close_write());
    EXPECT_TRUE(client.read().ends_with("hello"));
    EXPECT_EQ(client.wait(), 0);
  }
}

TEST_P(Tls, DialsOpensslsServer) {
  Process server({"openssl", "s_server", "-rev", "-accept", "127.0.0.1:0", "-cert",
                  local_.cert_file, "-key", local_.key_file});
  std::string line;
  for (int i = 0; i < 5 && !line.starts_with("ACCEPT "); ++i) line = server.read('\n');
  ASSERT_TRUE(line.starts_with("ACCEPT 127.0.0.1:")) << line;
  const Conn conn = must(client_.dial(line.substr(line.find(' ') + 1)));
  must(conn.write("weft\n"));
  EXPECT_EQ(must(net::Reader(conn).read_until('\n', 100)), "tfew\n");
}

}  // namespace
}  // namespace weft::tls
