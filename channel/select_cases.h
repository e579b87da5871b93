// The kinds of case that a select takes. Each adds to Case a deliver(), which calls the handler.

#ifndef WEFT_CHANNEL_SELECT_CASES_H_
#define WEFT_CHANNEL_SELECT_CASES_H_

#include <concepts>
#include <exception>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/wait_queue.h"
#include "weft/channel/chan.h"
#include "weft/channel/channel_core.h"
#include "weft/channel/selector.h"

namespace weft::internal {

// A case with its handler. The two are apart so that cases on channels of one type share code.
template <typename Kind, typename Handler>
class HandledCase final : public Kind {
 public:
  template <typename... Args>
  explicit HandledCase(Handler handler, Args&&... args)
      : Kind(std::forward<Args>(args)...), handler_(std::move(handler)) {}

  decltype(auto) run(Transfer transfer) { return Kind::deliver(handler_, transfer); }

 private:
  Handler handler_;
};

template <typename T>
concept SelectCase = std::derived_from<std::remove_reference_t<T>, Case>;

template <typename T>
using CaseResult = decltype(std::declval<T&>().run(Transfer::kDone));

// Whether a Result made from a `From` that is about to die may be a view of it, as a
// std::string_view is of a std::string.
template <typename Result, typename From>
concept MayDangle = std::is_class_v<Result> && std::is_trivially_copyable_v<Result> &&
                    !std::is_trivially_destructible_v<From>;

// Borrows its channel, which may be nil, until it has to wait.
template <typename T>
class ChannelCase : public Case {
 public:
  void own_arguments() override { own_channel(); }

 protected:
  ChannelCase(ChannelCore<T>* channel, WaitQueue* queue)
      : Case(channel != nullptr ? &channel->lock() : nullptr, queue), channel_(channel) {}

  ChannelCore<T>* channel() const { return channel_; }
  void own_channel() {
    if (owner_.get() == nullptr) owner_ = ChannelRef<T>::share(channel_);
  }

 private:
  ChannelCore<T>* channel_;
  ChannelRef<T> owner_;
};

template <typename T>
class RecvCase : public ChannelCase<T> {
 public:
  explicit RecvCase(ChannelCore<T>* channel)
      : ChannelCase<T>(channel, channel != nullptr ? &channel->receivers() : nullptr) {}

  bool looks_ready() const final {
    return this->channel() != nullptr && this->channel()->looks_ready_to_recv();
  }
  Transfer attempt(WakeList& woken) final { return this->channel()->take(slot_, woken); }
  void* prepare() final {
    this->own_channel();
    return std::addressof(slot_);
  }

 protected:
  // An rvalue reference may be to the slot, which is emptied, so it is returned as a value.
  template <typename Handler, typename Result = std::invoke_result_t<Handler&, std::optional<T>>>
  std::conditional_t<std::is_rvalue_reference_v<Result>, std::remove_cvref_t<Result>, Result>
  deliver(Handler& handler, Transfer /*transfer*/) {
    const Emptier emptier{slot_};
    return std::invoke(handler, std::move(slot_));
  }

 private:
  struct Emptier {
    ~Emptier() { slot.reset(); }
    std::optional<T>& slot;
  };

  std::optional<T> slot_;
};

template <typename T>
class SendCase : public ChannelCase<T> {
 public:
  template <typename Value>
  SendCase(ChannelCore<T>* channel, Value&& value)
      : ChannelCase<T>(channel, channel != nullptr ? &channel->senders() : nullptr) {
    if constexpr (SentInPlace<Value>) {
      pending_.offer = Offer<T>(std::addressof(value));
    } else {
      copy_.emplace(std::forward<Value>(value));
    }
  }

  bool looks_ready() const final {
    return this->channel() != nullptr && this->channel()->looks_ready_to_send();
  }
  // A send that throws has fired, just as when a receiver makes the move.
  Transfer attempt(WakeList& woken) final {
    try {
      return this->channel()->offer(pending().offer, woken);
    } catch (...) {
      pending_.failure = std::current_exception();
      return Transfer::kDone;
    }
  }
  void* prepare() final {
    this->own_channel();
    return &pending();
  }
  void own_arguments() final {
    this->own_channel();
    if (!copy_) pending_.offer.move_to(copy_);
  }

  static constexpr bool kFiresOnce = true;

 protected:
  template <typename Handler>
  decltype(auto) deliver(Handler& handler, Transfer transfer) {
    if (transfer == Transfer::kClosed) throw_send_on_closed();
    pending_.rethrow_failure();
    return std::invoke(handler);
  }

 private:
  // Taken afresh, since the case may have moved.
  PendingSend<T>& pending() {
    if (copy_) pending_.offer = Offer<T>(std::addressof(*copy_));
    return pending_;
  }

  PendingSend<T> pending_{Offer<T>(static_cast<T*>(nullptr))};
  std::optional<T> copy_;
};

// A case that carries nothing and needs no lock.
class SignalCase : public Case {
 public:
  Transfer attempt(WakeList& /*woken*/) final { return Transfer::kDone; }  // Ready stays ready.

 protected:
  template <typename Handler>
  static decltype(auto) deliver(Handler& handler, Transfer /*transfer*/) {
    return std::invoke(handler);
  }
};

class DefaultCase : public SignalCase {
 public:
  static constexpr bool kIsDefault = true;
};

class TimeoutCase : public SignalCase {
 public:
  template <typename Rep, typename Period>
  explicit TimeoutCase(std::chrono::duration<Rep, Period> delay)
      : delay_(deadline_after(delay, TimePoint{}).time_since_epoch()) {}

  bool looks_ready() const final { return delay_ == Duration::zero(); }
  TimePoint deadline(SelectStart& start) const final { return deadline_after(delay_, start.get()); }

 private:
  Duration delay_;
};

// `When` is a time_point of any clock.
template <typename When>
class DeadlineCase : public SignalCase {
 public:
  explicit DeadlineCase(When when) : when_(when) {}

  bool looks_ready() const noexcept final { return has_passed(when_); }
  TimePoint deadline(SelectStart& /*start*/) const noexcept final { return to_deadline(when_); }
  Transfer expire() final { return looks_ready() ? Transfer::kDone : Transfer::kPending; }

 private:
  When when_;
};

// Borrows an lvalue token, since a copy costs two atomic updates of a word that many share.
class StopCase : public SignalCase {
 public:
  explicit StopCase(const std::stop_token& stop) : borrowed_(&stop) {}
  explicit StopCase(std::stop_token&& stop) : owned_(std::move(stop)) {}
  StopCase(StopCase&& other) noexcept
      : borrowed_(other.borrowed_), owned_(std::move(other.owned_)) {}

  bool looks_ready() const final { return token().stop_requested(); }
  void watch(Wait& wait, ChannelNode& node) final {
    node.transfer.set(Transfer::kDone);
    watcher_.start(token(), wait, static_cast<WaitNode*>(&node));
  }
  void unwatch() final { watcher_.finish(); }
  void own_arguments() final {
    if (borrowed_ != nullptr) owned_ = *std::exchange(borrowed_, nullptr);
  }

 private:
  const std::stop_token& token() const { return borrowed_ != nullptr ? *borrowed_ : owned_; }

  const std::stop_token* borrowed_ = nullptr;
  std::stop_token owned_;
  StopWatcher watcher_;
};

}  // namespace weft::internal

#endif  // WEFT_CHANNEL_SELECT_CASES_H_
