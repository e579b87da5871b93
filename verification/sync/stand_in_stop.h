// std::stop_callback for models. Include it before any of weft's waiting headers.
//
// The standard library synchronises with atomics that the checker cannot see, and takes all model
// threads for one. This stand-in gives what the standard promises and no more: registering happens
// before the callback, and the destructor waits for a callback that is running.

#ifndef WEFT_VERIFICATION_SYNC_STAND_IN_STOP_H_
#define WEFT_VERIFICATION_SYNC_STAND_IN_STOP_H_

#include <concepts>
#include <functional>
#include <mutex>
#include <stop_token>
#include <utility>

#include "weft/base/lock.h"

namespace weft::model {

// A model has at most one, with at most one callback at a time.
class StandInStop {
 public:
  StandInStop() { current_ = this; }

  static StandInStop& current() { return *current_; }
  const std::stop_token& token() const { return token_; }

  void request() {
    const std::lock_guard guard(lock_);
    source_.request_stop();
    if (callback_) callback_();
  }

  void set_callback(std::function<void()> callback) {
    const std::lock_guard guard(lock_);
    callback_ = std::move(callback);
    if (callback_ && source_.stop_requested()) callback_();
  }

 private:
  static inline StandInStop* current_ = nullptr;

  internal::Lock lock_;
  std::stop_source source_;
  std::stop_token token_ = source_.get_token();
  std::function<void()> callback_;
};

}  // namespace weft::model

template <typename Callback>
  requires std::invocable<Callback>
class std::stop_callback<Callback> {
 public:
  stop_callback(const std::stop_token& /*token*/, Callback callback) {
    weft::model::StandInStop::current().set_callback(callback);
  }
  stop_callback(const stop_callback&) = delete;
  stop_callback& operator=(const stop_callback&) = delete;
  ~stop_callback() { weft::model::StandInStop::current().set_callback(nullptr); }
};

#endif  // WEFT_VERIFICATION_SYNC_STAND_IN_STOP_H_
