// A handler may not touch a channel, so it only counts the signal and wakes the relays. A relay is
// a thread that sleeps outside the idle census, so that an awaited signal is never a deadlock.

#include "weft/net/signal_watch.h"

#include <pthread.h>

#include <array>
#include <cstdint>
#include <limits>
#include <list>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>

#include "weft/base/atomic.h"
#include "weft/base/futex.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/signals.h"
#include "weft/sched/host_thread.h"

namespace weft::net {
namespace {

using internal::SignalHandler;

// Dispositions belong to the process, so these do too.
constinit std::array<Atomic<std::uint32_t>, NSIG> arrivals;
constinit internal::FutexWord news = 0;

Atomic<std::uint32_t>& arrivals_of(int signal) {
  return arrivals[static_cast<std::size_t>(signal)];
}

void wake_relays() {
  // Release, with the acquire in relay(): publishes a count or a stop request.
  // Unmodelled: no model runs a signal handler. A relay that missed the count would sleep on it.
  news.fetch_add(1, release);
  internal::FutexKey(news).wake(std::numeric_limits<int>::max());
}

bool count_and_pass_on(const siginfo_t& info) {
  if (internal::HostThread::sent(info)) return false;  // It is weft's own, for preemption.
  arrivals_of(info.si_signo).fetch_add(1, relaxed);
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

}  // namespace

class SignalWatch::Relay {
 public:
  Relay(const std::vector<int>& signals, const Chan<int>& chan) {
    sigemptyset(&set_);
    for (const int signal : signals) {
      if (sigismember(&set_, signal) == 1) continue;
      sigaddset(&set_, signal);
      watched_.emplace_back(signal);
    }
    thread_ = std::jthread([this, chan](const std::stop_token& stop) { relay(chan, stop); });
  }

 private:
  struct Watched {
    explicit Watched(int number)
        : signal(number),
          relayed(arrivals_of(number).load(relaxed)),
          handler(number, count_and_pass_on, SignalHandler::Role::kWatcher) {}

    int signal;
    std::uint32_t relayed;
    SignalHandler handler;
  };

  void relay(const Chan<int>& chan, const std::stop_token& stop) {
    pthread_setname_np(pthread_self(), "weft-signals");
    pthread_sigmask(SIG_UNBLOCK, &set_, nullptr);  // Every other thread may block them.
    const std::stop_callback on_stop(stop, wake_relays);
    while (true) {
      // Acquire, with the release in wake_relays().
      // Unmodelled: no model runs a signal handler. The counts below must be as new as this.
      const std::uint32_t seen = news.load(acquire);
      if (stop.stop_requested()) return;
      for (Watched& one : watched_) {
        const std::uint32_t arrived = arrivals_of(one.signal).load(relaxed);
        if (std::exchange(one.relayed, arrived) == arrived) continue;
        if (chan.send(one.signal, stop) != ChanStatus::kOk) return;
      }
      internal::futex_wait(news, seen);
    }
  }

  sigset_t set_{};
  std::list<Watched> watched_;
  std::jthread thread_;
};

SignalWatch::SignalWatch(const std::vector<int>& signals) {
  for (const int signal : signals) check_watchable(signal);
  relay_ = std::make_unique<Relay>(signals, chan_);
}

SignalWatch::~SignalWatch() {
  blocking([this] { relay_.reset(); });
  chan_.close();
}

}  // namespace weft::net
