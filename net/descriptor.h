// An open, non-blocking descriptor, joined to the poller of whichever runtime waits on it.

#ifndef WEFT_NET_DESCRIPTOR_H_
#define WEFT_NET_DESCRIPTOR_H_

#include <cerrno>
#include <cstdint>
#include <memory>
#include <span>
#include <stop_token>
#include <string_view>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "weft/base/event.h"
#include "weft/base/lock.h"
#include "weft/base/os/syscall.h"
#include "weft/base/wait_queue.h"
#include "weft/net/address.h"
#include "weft/net/errors.h"
#include "weft/net/kernel.h"
#include "weft/net/socket_file.h"
#include "weft/sched/poll/event_fd.h"
#include "weft/sched/poll/poll_state.h"

namespace weft::internal {

inline WaitLimit limit_of(const std::stop_token& stop, TimePoint deadline = kNever) {
  return {deadline, stop.stop_possible() ? &stop : nullptr};
}

inline iovec to_iovec(std::string_view data) {
  return {.iov_base = const_cast<char*>(data.data()), .iov_len = data.size()};
}

struct RuntimeHost {
  using Wakeup = EventFd;
  static void enter_scheduler();
  static void leave_scheduler();
  static void await(Event& event);
  static bool is_ready(int fd, Direction direction);
};

// Calls hold a share of it, so its handle may be destroyed as soon as it has been closed. Errors
// give only the cause.
class Descriptor {
 public:
  // Both take `fd` over. If it runs out of memory, adopt() closes it.
  explicit Descriptor(int fd, std::shared_ptr<Kernel> kernel = linux_sockets());
  static std::shared_ptr<Descriptor> adopt(int fd, const std::shared_ptr<Kernel>& kernel);
  ~Descriptor();
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  // Repeats the system call `call(fd)` until it gives something other than EAGAIN.
  template <typename Call>
  absl::StatusOr<std::size_t> perform(const char* what, Direction direction, WaitLimit limit,
                                      Call call) {
    const absl::StatusOr<Poller*> poller = kernel_->poller();
    if (!poller.ok()) return poller.status();
    long result = 0;
    const IoResult io = state().perform({direction, *poller, limit, what}, [&](int fd) {
      do {
        result = system_call([&] { return call(fd); });
      } while (result == -EINTR);
      return result == -EAGAIN ? Progress::kBlocked : Progress::kDone;
    });
    if (io.end != IoEnd::kDone) return status_of(io);
    if (result < 0) return errno_status(error_of(result));
    return static_cast<std::size_t>(result);
  }

  // The error that a close or a deadline would now give to a call. It makes no system call.
  absl::Status interruption(Direction direction);

  // Makes the system call `call(fd)`, which never waits.
  template <typename Call>
  absl::Status control(Call call) {
    int error = 0;
    const auto use = [&](int fd) { error = error_of(system_call([&] { return call(fd); })); };
    if (!state().with_fd(use)) return closed_status();
    return error == 0 ? absl::OkStatus() : errno_status(error);
  }

  // A stream's calls. The kernel tells only one call that the connection is lost, and later reads
  // that the stream has ended. These remember, so that no reader takes a part for the whole.
  absl::StatusOr<std::size_t> read_some(std::span<char> buffer, const std::stop_token& stop);
  absl::StatusOr<std::size_t> write_some(std::span<const iovec> parts, const std::stop_token& stop);

  // With no wait, whatever the deadline. After an error it is 0.
  std::size_t try_write(std::string_view data);

  Kernel& kernel() const { return *kernel_; }
  const std::shared_ptr<Kernel>& shared_kernel() const { return kernel_; }
  PollState<RuntimeHost>& state() { return pooled_->state; }

  absl::Status set_option(int level, int name, int value);
  SocketAddress local_address();
  void set_deadline(Direction direction, TimePoint when) { state().set_deadline(direction, when); }
  int fd() { return state().fd(); }
  void close();

  // For a descriptor that is only lent: the caller subscribes it with this key, and gives it back
  // open.
  std::uint64_t key_for(const Poller& poller) { return state().key_for(poller); }
  void give_back() { state().close(); }

  absl::Status describe(std::string_view operation, const absl::Status& cause) const {
    return cause.ok() ? cause : in_context(operation, address.text(), cause);
  }

  // Set before the descriptor is shared.
  SocketAddress address;             // The peer's if it is connected, and otherwise its own.
  std::unique_ptr<SocketFile> file;  // A Unix listener's. Closing removes it.

 private:
  struct Pooled {
    PollState<RuntimeHost> state;
    Pooled* next_free = nullptr;
  };
  class Pool;

  static absl::Status status_of(IoResult io);
  long write_once(int fd, std::span<const iovec> parts);

  const std::shared_ptr<Kernel> kernel_;
  Pooled* pooled_;
  Lock closing_;
  Lock writing_;  // Held over each write, so that a read which follows one sees its `loss_`.
  int loss_ = 0;  // The errno value by which the connection was lost.
};

}  // namespace weft::internal

#endif  // WEFT_NET_DESCRIPTOR_H_
