// A runtime's poller, which is made on first use.

#ifndef WEFT_NET_POLLERS_H_
#define WEFT_NET_POLLERS_H_

#include "absl/status/statusor.h"
#include "weft/sched/poll/epoll_poller.h"

namespace weft::internal {

// That of the calling goroutine's runtime. Null on a plain thread.
absl::StatusOr<EpollPoller*> current_poller();

// That of the helper runtime (runtime/runtime.h), for a plain thread.
absl::StatusOr<EpollPoller*> helper_poller();

}  // namespace weft::internal

#endif  // WEFT_NET_POLLERS_H_
