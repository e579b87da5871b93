#include "weft/net/dial.h"

#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "weft/channel/select_list.h"
#include "weft/net/naming.h"
#include "weft/net/select.h"

namespace weft::internal {
namespace {

constexpr Duration kHeadStart = std::chrono::milliseconds(250);
constexpr Duration kBacklogRetry = std::chrono::milliseconds(5);

absl::Status connect_to(Descriptor& descriptor, const SocketAddress& peer) {
  return descriptor.control([&](int fd) { return descriptor.kernel().connect(fd, peer); });
}

// A Unix listener whose backlog is full gives no event when it has room again.
Opened connect_unix(const SocketAddress& peer, int type, WaitLimit limit) {
  Opened opened = open_socket(AF_UNIX, type);
  if (!opened.ok()) return opened;
  (*opened)->address = peer;
  while (true) {
    absl::Status status = check_limit(limit);
    if (status.ok()) status = connect_to(**opened, peer);
    if (net::errno_of(status) != EAGAIN) return status.ok() ? opened : status;
    const TimePoint retry = std::min(limit.deadline, deadline_after(kBacklogRetry));
    Wait(Wait::Claimants::kMany).park_within({retry, limit.stop}, {"dial", opened->get()});
  }
}

// EADDRNOTAVAIL means no port, or no address to send from. Connecting a UDP socket sends nothing,
// and gives that error for the second alone. For the first, UDP says EAGAIN.
absl::Status explain(const absl::Status& error, const SocketAddress& peer) {
  const int number = net::errno_of(error);
  if (number == EAGAIN) return no_port_status(number);
  if (number != EADDRNOTAVAIL) return error;
  const Opened probe = open_socket(peer.family(), SOCK_DGRAM);
  if (!probe.ok()) return probe.status();
  return connect_to(**probe, peer) == error ? error : no_port_status(number);
}

// Begins to connect, or asks how that has gone. Nothing while it is in progress.
std::optional<absl::Status> advance(Descriptor& attempt) {
  SocketAddress& peer = attempt.address;
  const absl::Status status = connect_to(attempt, peer);
  const int error = net::errno_of(status);
  if (error == EINPROGRESS || error == EALREADY) return std::nullopt;
  if (!status.ok() && error != EISCONN) return explain(status, peer);
  // The kernel knows what a wildcard stood for. It forgets if the peer has already reset.
  attempt.control([&](int fd) { return attempt.kernel().getpeername(fd, peer); }).IgnoreError();
  // With nobody on a local port, the kernel may choose that very port and connect it to itself.
  return attempt.local_address().text() == peer.text() ? errno_status(ECONNREFUSED)
                                                       : absl::OkStatus();
}

void alternate_families(std::vector<SocketAddress>& addresses) {
  for (auto last = addresses.begin(); last != addresses.end(); ++last) {
    const auto other = std::find_if(last + 1, addresses.end(), [&](const SocketAddress& each) {
      return each.family() != last->family();
    });
    if (other != addresses.end()) std::rotate(last + 1, other, other + 1);
  }
}

class Race {
 public:
  Race(std::vector<SocketAddress> candidates, int type, WaitLimit limit)
      : candidates_(std::move(candidates)), type_(type), limit_(limit) {
    alternate_families(candidates_);
  }

  Opened run() {
    while (has_more() || !attempts_.empty()) {
      if (absl::Status status = check_limit(limit_); !status.ok()) return status;
      if (next_is_due()) begin_next();
      if (std::shared_ptr<Descriptor> winner = advance_all()) return winner;
      if (attempts_.empty() || next_is_due()) continue;
      if (absl::Status status = await_news(); !status.ok()) return status;
    }
    return error_;
  }

 private:
  bool has_more() const { return begun_ < candidates_.size(); }
  bool next_is_due() const { return has_more() && now() >= next_start_; }

  void begin_next() {
    const SocketAddress& peer = candidates_[begun_++];
    Opened opened = open_socket(peer.family(), type_);
    if (!opened.ok()) return note_failure(opened.status());
    (*opened)->address = peer;
    attempts_.push_back(*std::move(opened));
    next_start_ = deadline_after(kHeadStart);
  }

  // Returns the one that has connected, if any has.
  std::shared_ptr<Descriptor> advance_all() {
    for (auto attempt = attempts_.begin(); attempt != attempts_.end();) {
      const std::optional<absl::Status> outcome = advance(**attempt);
      if (outcome && outcome->ok()) return *attempt;
      if (outcome) note_failure(*outcome);
      attempt = outcome ? attempts_.erase(attempt) : attempt + 1;
    }
    return nullptr;
  }

  // How much an address's error says of why the dial failed. A shortage here may have hidden a
  // listener, and a family that this host lacks says least.
  static int weight_of(const absl::Status& error) {
    if (absl::IsResourceExhausted(error)) return 2;
    return absl::IsUnavailable(error) ? 1 : 0;
  }

  void note_failure(const absl::Status& error) {
    if (weight_of(error_) == 0 || weight_of(error) > weight_of(error_)) error_ = error;
    next_start_ = {};
  }

  // One attempt needs no select, which on a plain thread would start the helper runtime.
  absl::Status await_news() {
    const TimePoint until = std::min(limit_.deadline, has_more() ? next_start_ : kNever);
    if (attempts_.size() == 1) {
      Descriptor& only = *attempts_.front();
      const auto probe = [&](int fd) { return only.kernel().probe(fd, Direction::kWrite); };
      const auto ready = only.perform("dial", Direction::kWrite, {until, limit_.stop}, probe);
      return absl::IsDeadlineExceeded(ready.status()) ? absl::OkStatus() : ready.status();
    }
    const auto nothing = [] {};
    SelectList<> news;
    for (const std::shared_ptr<Descriptor>& attempt : attempts_) {
      news.add(on_readiness(attempt, Direction::kWrite, nothing));
    }
    news.add(on_deadline(until, nothing));
    if (limit_.stop != nullptr) news.add(on_stop(*limit_.stop, nothing));
    select(news);
    return absl::OkStatus();
  }

  std::vector<SocketAddress> candidates_;
  const int type_;
  const WaitLimit limit_;
  std::size_t begun_ = 0;
  TimePoint next_start_;
  std::vector<std::shared_ptr<Descriptor>> attempts_;  // In progress.
  absl::Status error_;
};

}  // namespace

Opened open_connected(std::string_view address, int type, WaitLimit limit) {
  preemption_point("dial");
  const Purpose purpose = type == SOCK_STREAM ? Purpose::kDialStream : Purpose::kSendDatagrams;
  Addresses candidates = resolve_address(address, purpose, limit);
  if (!candidates.ok()) return candidates.status();
  if (candidates->front().family() == AF_UNIX)
    return connect_unix(candidates->front(), type, limit);
  return Race(*std::move(candidates), type, limit).run();
}

}  // namespace weft::internal
