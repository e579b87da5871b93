#include "weft/net/descriptor.h"

#include <array>
#include <memory>
#include <mutex>
#include <utility>

#include "weft/base/lock.h"
#include "weft/runtime/runtime.h"
#include "weft/sched/machine.h"

namespace weft::internal {
namespace {

// Not EPIPE, which follows the peer's proper end, or ours.
bool is_loss(int error) {
  return error == ECONNRESET || error == ETIMEDOUT || error == EHOSTUNREACH || error == ENETUNREACH;
}

}  // namespace

bool RuntimeHost::is_ready(int fd, Direction direction) {
  return system_call([&] { return Kernel::current()->probe(fd, direction); }) != -EAGAIN;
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

Descriptor::Descriptor(int fd, std::shared_ptr<Kernel> kernel)
    : kernel_(std::move(kernel)), pooled_(Pool::take()) {
  state().open(fd);
}

std::shared_ptr<Descriptor> Descriptor::adopt(int fd, const std::shared_ptr<Kernel>& kernel) {
  try {
    return std::make_shared<Descriptor>(fd, kernel);
  } catch (...) {
    system_call([&] { return kernel->close(fd); });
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
  system_call([&] { return kernel_->close(fd); });  // Linux frees the number whatever this returns.
}

absl::Status Descriptor::interruption(Direction direction) {
  const IoResult io = state().perform({.direction = direction, .what = "socket deadline"},
                                      [](int) { return Progress::kDone; });
  return io.end == IoEnd::kDone ? absl::OkStatus() : status_of(io);
}

absl::StatusOr<std::size_t> Descriptor::read_some(std::span<char> buffer,
                                                  const std::stop_token& stop) {
  const auto step = [&](int fd) -> long {
    const long count = kernel_->read(fd, buffer);
    if (count > 0 || (count < 0 && !is_loss(errno))) return count;
    const std::lock_guard guard(writing_);
    if (count < 0) loss_ = errno;
    if (loss_ == 0) return 0;
    errno = loss_;
    return -1;
  };
  return perform("socket read", Direction::kRead, limit_of(stop), step);
}

long Descriptor::write_once(int fd, std::span<const iovec> parts) {
  const std::lock_guard guard(writing_);
  const long count = kernel_->writev(fd, parts);
  if (count < 0 && is_loss(errno)) loss_ = errno;
  return count;
}

absl::StatusOr<std::size_t> Descriptor::write_some(std::span<const iovec> parts,
                                                   const std::stop_token& stop) {
  const auto step = [&](int fd) { return write_once(fd, parts); };
  return perform("socket write", Direction::kWrite, limit_of(stop), step);
}

std::size_t Descriptor::try_write(std::string_view data) {
  long sent = 0;
  const auto step = [&](int fd) { return sent = write_once(fd, std::array{to_iovec(data)}); };
  return control(step).ok() ? static_cast<std::size_t>(sent) : 0;
}

absl::Status Descriptor::set_option(int level, int name, int value) {
  return control([&](int fd) { return kernel_->setsockopt(fd, level, name, value); });
}

SocketAddress Descriptor::local_address() {
  SocketAddress local;
  control([&](int fd) { return kernel_->getsockname(fd, local); }).IgnoreError();
  return local;
}

absl::Status Descriptor::status_of(IoResult io) {
  if (io.end == IoEnd::kClosed) return closed_status();
  if (io.end == IoEnd::kStopped) return stopped_status();
  if (io.end == IoEnd::kTimedOut) return timed_out_status();
  return in_context("epoll_ctl", "", errno_status(io.error));
}

}  // namespace weft::internal
