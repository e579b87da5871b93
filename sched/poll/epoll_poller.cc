#include "weft/sched/poll/epoll_poller.h"

#include <poll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "weft/base/fatal.h"
#include "weft/base/os/syscall.h"

namespace weft::internal {
namespace {

constexpr std::uint64_t kWakeupKey = 0;
constexpr std::uint64_t kLentKey = 1;
constexpr std::uint32_t kEdges = EPOLLIN | EPOLLOUT | EPOLLRDHUP | EPOLLET;
constexpr long kEpollPwait2Number = 441;  // On every architecture. Older headers lack the name.

constinit Atomic<std::uint64_t> pollers_made = 0;

int make_epoll() {
  return static_cast<int>(system_call([] { return epoll_create1(EPOLL_CLOEXEC); }));
}

int control(int epoll, int operation, int fd, std::uint32_t events, std::uint64_t key) {
  epoll_event event{.events = events, .data = {.u64 = key}};
  return error_of(system_call([&] { return epoll_ctl(epoll, operation, fd, &event); }));
}

std::uint32_t flags_of(std::uint32_t events) {
  constexpr std::uint32_t kBroken = EPOLLHUP | EPOLLERR;
  std::uint32_t flags = 0;
  if ((events & (kBroken | EPOLLRDHUP | EPOLLIN)) != 0) flags |= kReadable;
  if ((events & (kBroken | EPOLLOUT)) != 0) flags |= kWritable;
  return flags;
}

// The part of `events` that a wait with this result has filled.
std::span<const epoll_event> reported(std::span<const epoll_event> events, long count) {
  if (count == -EINTR) return {};
  if (count < 0) fatal("epoll_wait failed with errno ", -count, ": was weft's descriptor closed?");
  return events.first(static_cast<std::size_t>(count));
}

}  // namespace

EpollPoller::EpollPoller(TimedWait timed_wait)
    : Poller(pollers_made.fetch_add(1, relaxed) + 1), timed_wait_(timed_wait) {
  epoll_ = make_epoll();
  lent_ = make_epoll();
  error_ = error_of(std::min({epoll_, lent_, wakeup_.fd()}));
  // Level-triggered, so that an interrupt still reaches the sleeper when another thread sees it
  // first, and so that lent descriptors which did not fit in one batch come with the next.
  if (error_ == 0) error_ = control(epoll_, EPOLL_CTL_ADD, wakeup_.fd(), EPOLLIN, kWakeupKey);
  if (error_ == 0) error_ = control(epoll_, EPOLL_CTL_ADD, lent_, EPOLLIN, kLentKey);
}

EpollPoller::~EpollPoller() {
  if (lent_ >= 0) close(lent_);
  if (epoll_ >= 0) close(epoll_);
}

int EpollPoller::subscribe(int fd, std::uint64_t key) {
  const int error = control(epoll_, EPOLL_CTL_ADD, fd, kEdges, key);
  return error == EEXIST ? control(epoll_, EPOLL_CTL_MOD, fd, kEdges, key) : error;
}

int EpollPoller::watch_lent(int fd, std::uint64_t key) {
  publish_target();
  return control(lent_, EPOLL_CTL_ADD, fd, kEdges, key);
}

int EpollPoller::rewatch_lent(int fd, std::uint64_t key) {
  publish_target();
  return control(lent_, EPOLL_CTL_MOD, fd, kEdges, key);
}

void EpollPoller::forget_lent(int fd) const { control(lent_, EPOLL_CTL_DEL, fd, 0, 0); }

void EpollPoller::collect(EventBatch& batch, TimePoint deadline) {
  std::array<epoll_event, EventBatch::kCapacity> events;  // NOLINT(*-member-init): the kernel does.
  bool any_lent = false;
  for (const epoll_event& event : reported(events, wait(events, deadline))) {
    if (event.data.u64 == kLentKey) {
      any_lent = true;
    } else if (event.data.u64 != kWakeupKey) {
      batch.entries[batch.size++] = {event.data.u64, flags_of(event.events)};
    } else if (deadline != kNow) {
      wakeup_.clear();
    }
  }
  if (!any_lent) return;
  const auto room = static_cast<int>(events.size() - batch.size);
  const long count = system_call([&] { return epoll_wait(lent_, events.data(), room, 0); });
  for (const epoll_event& event : reported(events, count)) {
    batch.entries[batch.size++] = {event.data.u64, flags_of(event.events)};
  }
}

long EpollPoller::wait(std::span<epoll_event> events, TimePoint deadline) {
  const int capacity = static_cast<int>(events.size());
  if (deadline != kNow && deadline != kNever) {
    const timespec timeout = time_until(deadline);
    if (timed_wait_.load(relaxed) == TimedWait::kEpollPwait2) {
      const long count = system_call([&] {
        return syscall(kEpollPwait2Number, epoll_, events.data(), capacity, &timeout, nullptr, 0);
      });
      if (count != -ENOSYS && count != -EPERM) return count;  // Seccomp filters give either.
      timed_wait_.store(TimedWait::kPpoll, relaxed);
    }
    pollfd self{.fd = epoll_, .events = POLLIN, .revents = 0};
    if (system_call([&] { return ppoll(&self, 1, &timeout, nullptr); }) <= 0) return 0;
  }
  const int timeout = deadline == kNever ? -1 : 0;
  return system_call([&] { return epoll_wait(epoll_, events.data(), capacity, timeout); });
}

}  // namespace weft::internal
