// All of weft::net: sockets, waits on other descriptors, and signals.

#ifndef WEFT_NET_NET_H_
#define WEFT_NET_NET_H_

// IWYU pragma: begin_exports
#include "weft/net/reader.h"
#include "weft/net/select.h"
#include "weft/net/serve.h"
#include "weft/net/signal_watch.h"
#include "weft/net/stream.h"
#include "weft/net/udp.h"
#include "weft/net/wait.h"
// IWYU pragma: end_exports

#endif  // WEFT_NET_NET_H_
