// How listen() and listen_udp() set a socket up.

#ifndef WEFT_NET_LISTEN_OPTIONS_H_
#define WEFT_NET_LISTEN_OPTIONS_H_

#include "weft/base/config.h"

namespace weft::net {

struct ListenOptions {
  // Sockets that all ask for this may have one address, and the kernel shares the clients out among
  // them: SO_REUSEPORT. It means nothing to a Unix socket.
  bool reuse_port = false;

  // How many connections may wait for accept(). 0 is the system's most.
  int backlog = 0;

  // ":80" and "[::]:80" leave IPv4 to another socket.
  bool ipv6_only = false;
};

}  // namespace weft::net

#endif  // WEFT_NET_LISTEN_OPTIONS_H_
