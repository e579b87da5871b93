#include "weft/net/wait.h"

#include <cerrno>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "weft/base/lock.h"
#include "weft/base/simulator.h"
#include "weft/net/descriptor.h"
#include "weft/net/pollers.h"

namespace weft::internal {
namespace {

// A user's descriptor, for as long as calls wait on it. It is the user's own number, since closing
// a duplicate would drop the process's record locks on the file.
struct Loan {
  explicit Loan(int fd) : descriptor(fd) {}
  ~Loan() { descriptor.give_back(); }

  Descriptor descriptor;
  int waits = 0;  // Under the lock of Loans.
};

// An epoll takes each number once, so the waits of one runtime on one number share a Loan. The user
// may close the number meanwhile, and reuse it. Epoll then accepts it as new, and the old Loan is
// left to its waits.
class Loans {
 public:
  absl::StatusOr<std::shared_ptr<Loan>> join(EpollPoller& poller, int fd) {
    auto loan = std::make_shared<Loan>(fd);
    const std::lock_guard guard(lock_);
    const auto current = loans_.try_emplace({poller.id(), fd}, loan).first;
    int error = poller.watch_lent(fd, loan->descriptor.key_for(poller));
    if (error == EEXIST) {
      loan = current->second;
      error = poller.rewatch_lent(fd, loan->descriptor.key_for(poller));
    }
    if (error != 0) {
      if (current->second->waits == 0) loans_.erase(current);
      return in_context("epoll_ctl", "", errno_status(error));
    }
    current->second = loan;
    ++loan->waits;
    return loan;
  }

  // Whether `fd` still names the file that `loan` was made for.
  bool is_intact(EpollPoller& poller, int fd, Loan& loan) {
    const std::lock_guard guard(lock_);
    if (!is_current(poller, fd, loan)) return false;
    const int error = poller.watch_lent(fd, loan.descriptor.key_for(poller));
    if (error == 0) poller.forget_lent(fd);
    return error == EEXIST;
  }

  void leave(const EpollPoller& poller, int fd, Loan& loan) {
    const std::lock_guard guard(lock_);
    if (--loan.waits != 0 || !is_current(poller, fd, loan)) return;
    poller.forget_lent(fd);
    loans_.erase({poller.id(), fd});
  }

 private:
  bool is_current(const EpollPoller& poller, int fd, const Loan& loan) const {
    const auto found = loans_.find({poller.id(), fd});
    return found != loans_.end() && found->second.get() == &loan;
  }

  Lock lock_;
  std::map<std::pair<std::uint64_t, int>, std::shared_ptr<Loan>> loans_;
};

absl::Status wait_until_ready(int fd, Direction direction, WaitLimit limit) {
  constexpr const char* kWhat = "descriptor";
  simulate<&Simulator::refuse>("a real descriptor");
  preemption_point();
  if (limit.stopped()) return stopped_status();
  const auto step = [&](int number) { return linux_sockets()->probe(number, direction); };
  const int error = error_of(system_call([&] { return step(fd); }));
  if (error == 0) return absl::OkStatus();
  if (error != EAGAIN && error != EINTR) return errno_status(error);

  const absl::StatusOr<EpollPoller*> poller = current_poller();
  if (!poller.ok()) return poller.status();
  if (*poller == nullptr)
    return Loan(fd).descriptor.perform(kWhat, direction, limit, step).status();

  static auto* const loans = new Loans;  // Never destroyed: a wait may outlast main().
  const absl::StatusOr<std::shared_ptr<Loan>> loan = loans->join(**poller, fd);
  if (!loan.ok()) return loan.status();
  const auto step_on_same_file = [&](int number) {
    if (step(number) == 0) {
      if (loans->is_intact(**poller, number, **loan)) return 0;
    } else if (errno != EBADF) {
      return -1;
    }
    errno = EAGAIN;  // A wait on a file that has been closed goes on until its limit.
    return -1;
  };
  absl::Status status =
      (*loan)->descriptor.perform(kWhat, direction, limit, step_on_same_file).status();
  loans->leave(**poller, fd, **loan);
  return status;
}

}  // namespace
}  // namespace weft::internal

namespace weft::net {

absl::Status wait_readable(int fd, TimePoint deadline, const std::stop_token& stop) {
  return internal::in_context("wait_readable", std::to_string(fd),
                              internal::wait_until_ready(fd, internal::Direction::kRead,
                                                         internal::limit_of(stop, deadline)));
}

absl::Status wait_writable(int fd, TimePoint deadline, const std::stop_token& stop) {
  return internal::in_context("wait_writable", std::to_string(fd),
                              internal::wait_until_ready(fd, internal::Direction::kWrite,
                                                         internal::limit_of(stop, deadline)));
}

}  // namespace weft::net
