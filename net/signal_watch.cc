// A handler may not touch a channel, so it only counts the signal and wakes the relays. A relay is
// a thread that never counts as idle, so that an awaited signal is never a deadlock.

#include "weft/net/signal_watch.h"

#include <pthread.h>

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <list>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/futex.h"
#include "weft/base/os/signals.h"
#include "weft/base/simulator.h"
#include "weft/runtime/runtime.h"

namespace weft::net {
namespace {

using internal::SignalHandler;

// Dispositions belong to the process, so this does too.
constinit internal::FutexWord news = 0;

void wake_relays() {
  // Release, with the acquire in relay(): publishes a count or a stop request.
  // Unmodelled: no model runs a signal handler. A relay that missed the count would sleep on it.
  news.fetch_add(1, release);
  // Unmodelled: no model runs a relay. The SignalWatch tests hang without it.
  internal::FutexKey(news).wake(std::numeric_limits<int>::max());
}

bool wake_and_pass_on(const siginfo_t& /*info*/) {
  // Unmodelled: only a signal handler runs this. SignalWatch.EachSignalWakesTheRelay needs it.
  wake_relays();
  return false;
}

void check_watchable(int signal) {
  constexpr int kLastStandardSignal = 31;  // The C library keeps those from here to SIGRTMIN.
  const bool exists =
      (signal >= 1 && signal <= kLastStandardSignal) || (signal >= SIGRTMIN && signal <= SIGRTMAX);
  const bool fault = signal == SIGSEGV || signal == SIGBUS || signal == SIGFPE || signal == SIGILL;
  if (!exists || fault || signal == SIGKILL || signal == SIGSTOP) {
    throw std::invalid_argument("weft::net::SignalWatch: cannot watch signal " +
                                std::to_string(signal));
  }
}

// Moves arrivals onto a channel that has room for one of each signal. It never waits, because it
// sends no signal that is on the channel already. One thread at a time, and no other sender.
class Forwarder {
 public:
  Forwarder(const std::vector<int>& signals, Chan<int> chan, std::stop_source stop)
      : chan_(std::move(chan)), stop_(std::move(stop)) {
    for (const int signal : signals) counts_.push_back({signal, internal::arrivals_of(signal)});
  }

  void forward() {
    auto count = counts_.begin();
    for (std::size_t left = counts_.size(); left > 0; --left) {
      const std::uint32_t arrived = internal::arrivals_of(count->signal);
      if (std::exchange(count->seen, arrived) == arrived || is_unreceived(count)) {
        ++count;
      } else {
        chan_.send(count->signal);
        stop_.request_stop();
        std::rotate(count, count + 1, counts_.end());
      }
    }
  }

 private:
  struct Count {
    int signal;
    std::uint32_t seen;
  };

  bool is_unreceived(std::vector<Count>::const_iterator count) const {
    return std::cmp_less_equal(counts_.end() - count, chan_.size());
  }

  Chan<int> chan_;
  std::stop_source stop_;
  std::vector<Count> counts_;  // By when each was last sent, so the channel holds the last few.
};

}  // namespace

class SignalWatch::Relay {
 public:
  Relay(const std::vector<int>& signals, const Chan<int>& chan, const std::stop_source& arrived)
      : forwarder_(signals, chan, arrived) {
    for (const int signal : signals) {
      handlers_.emplace_back(signal, wake_and_pass_on, SignalHandler::Role::kWatcher);
    }
    thread_ = std::jthread([this, signals](const std::stop_token& stop) { relay(signals, stop); });
  }

  // Only once the handlers have gone do the counts hold all that they caught.
  ~Relay() {
    thread_.request_stop();
    thread_.join();
    handlers_.clear();
    forwarder_.forward();
  }

  Relay(const Relay&) = delete;
  Relay& operator=(const Relay&) = delete;

 private:
  void relay(const std::vector<int>& signals, const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "weft-signals");
    // Every other thread may block them.
    for (const int signal : signals) internal::unblock_signal(signal);
    const std::stop_callback on_stop(stop, wake_relays);
    while (true) {
      // Acquire, with the release in wake_relays().
      // Unmodelled: no model runs a signal handler. The counts below must be as new as this.
      const std::uint32_t seen = news.load(acquire);
      if (stop.stop_requested()) return;
      forwarder_.forward();
      internal::futex_wait(news, seen);
    }
  }

  Forwarder forwarder_;
  std::list<SignalHandler> handlers_;
  std::jthread thread_;
};

SignalWatch::SignalWatch(const std::vector<int>& signals) {
  internal::simulate<&internal::Simulator::refuse>("a SignalWatch, and so a real thread");
  std::vector<int> distinct;
  for (const int signal : signals) {
    check_watchable(signal);
    if (std::ranges::count(distinct, signal) == 0) distinct.push_back(signal);
  }
  chan_ = Chan<int>(distinct.size());
  relay_ = std::make_unique<Relay>(distinct, chan_, stop_);
}

SignalWatch::~SignalWatch() {
  blocking([this] { relay_.reset(); });
  chan_.close();
}

}  // namespace weft::net
