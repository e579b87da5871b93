// Process signals as a channel.

#ifndef WEFT_NET_SIGNAL_WATCH_H_
#define WEFT_NET_SIGNAL_WATCH_H_

#include <csignal>  // IWYU pragma: export
#include <initializer_list>
#include <memory>
#include <stop_token>
#include <vector>

#include "weft/channel/chan.h"  // IWYU pragma: export

namespace weft::net {

// While it lives, its signals come on a channel and lose their default action. A handler that was
// installed earlier still runs, and is put back when the signal's last watch ends.
//
// Every watch of a signal gets it. Repeats that nobody has received yet may merge, but one signal
// never displaces another. A watch needs no runtime, and costs one sleeping thread.
class SignalWatch {
 public:
  // Throws std::invalid_argument for a signal that cannot be caught, or that reports a fault.
  SignalWatch(std::initializer_list<int> signals) : SignalWatch(std::vector<int>(signals)) {}
  explicit SignalWatch(const std::vector<int>& signals);

  // Closes the channel, and waits for no receiver. Every signal that it caught is still there.
  ~SignalWatch();

  SignalWatch(const SignalWatch&) = delete;
  SignalWatch& operator=(const SignalWatch&) = delete;

  // The signals' numbers.
  RecvChan<int> chan() const { return chan_; }

  // Stops at the first of them, which is on the channel too. Its callbacks run on the watch's
  // thread.
  std::stop_token token() const { return stop_.get_token(); }

 private:
  class Relay;

  Chan<int> chan_ = nullptr;
  std::stop_source stop_;
  std::unique_ptr<Relay> relay_;
};

}  // namespace weft::net

#endif  // WEFT_NET_SIGNAL_WATCH_H_
