#include "weft/tls/tls.h"

// OpenSSL comes with the target, and a handshake with a closed connection fails.
int main() {
  const weft::tls::Client client = weft::tls::Client::make({.insecure_skip_verify = true}).value();
  return absl::IsCancelled(client.handshake({}, "localhost").status()) ? 0 : 1;
}
