#include "weft/net/select.h"

#include "weft/base/simulator.h"
#include "weft/net/descriptor.h"
#include "weft/net/pollers.h"

namespace weft::internal {

bool ReadinessCase::looks_ready() const {
  // A simulation refuses a socket that is not its own.
  if (Simulator::current() != nullptr && !descriptor_->kernel().poller().ok()) return true;
  seen_ = descriptor_->state().look(direction_);
  if (until_ == Until::kReady) return seen_.ready;
  return descriptor_->fd() < 0 || now() >= seen_.deadline;
}

// A socket that cannot be watched counts as ready, and the call that follows waits or says why not.
void ReadinessCase::watch(Wait& wait, ChannelNode& node) {
  absl::StatusOr<Poller*> poller = descriptor_->kernel().poller();
  if (poller.ok() && *poller == nullptr) poller = helper_poller();
  Watching outcome = Watching::kUnwatchable;
  if (poller.ok()) {
    outcome = descriptor_->state().watch(watch_.emplace(**poller, direction_, wait, node), seen_);
  }
  if (outcome == Watching::kBegun) return;
  watch_.reset();
  if (outcome == Watching::kUnwatchable) node.transfer.set(Transfer::kDone);
  // Unmodelled: the models drive PollState without a select. SocketSelect's tests hang without it.
  if (wait.claim(static_cast<WaitNode*>(&node))) wait.wake();
}

void ReadinessCase::unwatch() {
  if (watch_) descriptor_->state().unwatch(*watch_);
  watch_.reset();
}

}  // namespace weft::internal
