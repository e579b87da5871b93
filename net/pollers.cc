#include "weft/net/pollers.h"

#include <exception>
#include <memory>
#include <mutex>
#include <utility>

#include "weft/base/lock.h"
#include "weft/base/simulator.h"
#include "weft/net/errors.h"
#include "weft/runtime/goroutine/goroutine_pool.h"
#include "weft/runtime/runtime.h"
#include "weft/sched/machine.h"

namespace weft::internal {
namespace {

absl::Status make_poller(Scheduler& scheduler) {
  static constinit Lock lock;
  const std::lock_guard guard(lock);
  if (scheduler.poller_slot().source() != nullptr) return absl::OkStatus();
  auto poller = std::make_unique<EpollPoller>();
  if (poller->error() != 0) return errno_status(poller->error());
  const InsideScheduler inside;
  scheduler.install(std::move(poller));
  return absl::OkStatus();
}

absl::StatusOr<EpollPoller*> poller_of(Scheduler& scheduler) {
  const PollerSlot& slot = scheduler.poller_slot();
  if (slot.source() == nullptr) [[unlikely]] {
    if (absl::Status status = make_poller(scheduler); !status.ok()) return status;
  }
  return static_cast<EpollPoller*>(slot.source());
}

}  // namespace

absl::StatusOr<EpollPoller*> current_poller() {
  if (Machine* const machine = Machine::current()) return poller_of(machine->scheduler());
  simulate<&Simulator::refuse>("a real descriptor");
  return nullptr;
}

absl::StatusOr<EpollPoller*> helper_poller() {
  try {
    return poller_of(own_or_helper_pool().scheduler());
  } catch (const std::exception& error) {
    return absl::ResourceExhaustedError(error.what());
  }
}

}  // namespace weft::internal
