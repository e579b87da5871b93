#include "weft/net/descriptor.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <memory>
#include <mutex>
#include <utility>

#include "weft/base/lock.h"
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

}  // namespace

absl::StatusOr<EpollPoller*> current_poller() {
  Machine* const machine = Machine::current();
  if (machine == nullptr) return nullptr;
  const PollerSlot& slot = machine->scheduler().poller_slot();
  if (slot.source() == nullptr) [[unlikely]] {
    if (absl::Status status = make_poller(machine->scheduler()); !status.ok()) return status;
  }
  return static_cast<EpollPoller*>(slot.source());
}

int probe(int fd, Direction direction) {
  pollfd request = poll_request(fd, direction);
  const int ready = poll(&request, 1, 0);
  if (fd < 0 || (request.revents & POLLNVAL) != 0) {
    errno = EBADF;
    return -1;
  }
  if (ready == 0) errno = EAGAIN;
  return ready > 0 ? 0 : -1;
}

bool RuntimeHost::is_ready(int fd, Direction direction) {
  return system_call([&] { return probe(fd, direction); }) != -EAGAIN;
}

void RuntimeHost::enter_scheduler() {
  if (Machine* machine = Machine::current()) machine->enter();
}

void RuntimeHost::leave_scheduler() {
  if (Machine* machine = Machine::current()) machine->leave();
}

void RuntimeHost::await(Event& event) {
  blocking([&] { event.wait(); });
}

// A late event may name any state that was ever in use, so states are reused and never freed.
class Descriptor::Pool {
 public:
  static Pooled* take() {
    {
      const InsideScheduler inside;
      const std::lock_guard guard(lock_);
      if (free_ != nullptr) return std::exchange(free_, free_->next_free);
    }
    return new Pooled();
  }

  static void give(Pooled* pooled) {
    const InsideScheduler inside;
    const std::lock_guard guard(lock_);
    pooled->next_free = std::exchange(free_, pooled);
  }

 private:
  static constinit inline Lock lock_;
  static constinit inline Pooled* free_ = nullptr;
};

Descriptor::Descriptor(int fd) : pooled_(Pool::take()) { state().open(fd); }

std::shared_ptr<Descriptor> Descriptor::adopt(int fd) {
  try {
    return std::make_shared<Descriptor>(fd);
  } catch (...) {
    system_call([fd] { return ::close(fd); });
    throw;
  }
}

Descriptor::~Descriptor() {
  close();
  Pool::give(pooled_);
}

void Descriptor::close() {
  // A call that the first close wakes may close too, and then reuse the address.
  std::unique_lock guard(closing_, std::try_to_lock);
  if (!guard.owns_lock()) blocking([&] { guard.lock(); });
  const int fd = state().close();
  if (fd < 0) return;
  if (file != nullptr) file->remove();
  system_call([&] { return ::close(fd); });  // Linux frees the number whatever this returns.
}

absl::Status Descriptor::set_option(int level, int name, int value) {
  return control([&](int fd) { return setsockopt(fd, level, name, &value, sizeof value); });
}

SocketAddress Descriptor::local_address() {
  SocketAddress local;
  control([&](int fd) { return getsockname(fd, local.data(), &local.size); }).IgnoreError();
  return local;
}

absl::Status Descriptor::status_of(IoResult io) {
  if (io.end == IoEnd::kClosed) return closed_status();
  if (io.end == IoEnd::kStopped) return stopped_status();
  if (io.end == IoEnd::kTimedOut) return timed_out_status();
  return in_context("epoll_ctl", "", errno_status(io.error));
}

}  // namespace weft::internal
