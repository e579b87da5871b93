// Waiting for the first of several things, from a goroutine or a plain thread.
//
//   const bool alive = weft::select(
//       weft::on_recv(jobs, [](std::optional<Job> job) { return job.has_value(); }),
//       weft::on_timeout(1s, [] { return false; }));
//
// Exactly one case happens, chosen uniformly among those that are ready. Its handler then runs in
// the caller, with no lock held, and select returns what the handler does. Handlers that differ in
// their result give the common type. A case on a nil channel is never ready. A channel may appear
// in several cases, and a select never receives from itself.
//
// A case borrows its channel, an rvalue to send and an lvalue token, so write it in the call to
// select, or give it to a SelectList (select_list.h). A select does not allocate.

#ifndef WEFT_CHANNEL_SELECT_H_
#define WEFT_CHANNEL_SELECT_H_

#include <array>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/waiter.h"
#include "weft/channel/chan.h"  // IWYU pragma: export
#include "weft/channel/select_cases.h"
#include "weft/channel/selector.h"

namespace weft {
namespace internal {

template <typename Handle>
concept CanRecv = std::derived_from<Handle, Chan<typename Handle::value_type>> ||
                  std::derived_from<Handle, RecvChan<typename Handle::value_type>>;

template <typename Handle>
concept CanSend = std::derived_from<Handle, Chan<typename Handle::value_type>> ||
                  std::derived_from<Handle, SendChan<typename Handle::value_type>>;

// One type as it is, a reference included; otherwise the common type.
template <typename First, typename... Rest>
constexpr auto select_result() {
  if constexpr ((std::is_same_v<First, Rest> && ...)) {
    return std::type_identity<First>();
  } else {
    static_assert(
        requires { typename std::common_type_t<First, Rest...>; },
        "the handlers of a weft::select must all return void, or have a common result type");
    using Common = std::common_type_t<First, Rest...>;
    static_assert(!(MayDangle<Common, First> || ... || MayDangle<Common, Rest>),
                  "a weft::select would return a view of a handler's result, which dies with it: "
                  "give the handlers one result type");
    return std::type_identity<Common>();
  }
}

template <typename... Cases>
using SelectResult = typename decltype(select_result<CaseResult<Cases>...>())::type;

template <typename... Cases>
constexpr CaseIndex default_index() {
  constexpr std::array<bool, sizeof...(Cases)> kIsDefault{Cases::kIsDefault...};
  for (CaseIndex i = 0; i < kIsDefault.size(); ++i) {
    if (kIsDefault[i]) return i;
  }
  return kNoCase;
}

template <std::size_t Count>
[[gnu::noinline]] Choice choose_slowly(const std::array<Case*, Count>& cases, CaseIndex fallback) {
  std::array<ChannelNode, Count> nodes;
  std::array<Lock*, Count> locks;
  std::array<CaseIndex, Count> ready;
  return Selector(cases, nodes.data(), locks.data(), ready.data()).run(fallback);
}

template <typename... Cases>
Choice choose(Cases&... each) {
  const std::array<Case*, sizeof...(Cases)> cases{&each...};
  // As find_ready(), but with the types known and no branch on the result.
  std::array<CaseIndex, sizeof...(Cases)> ready;
  CaseIndex count = 0;
  CaseIndex index = 0;
  ((ready[count] = index++, count += each.looks_ready() ? 1 : 0), ...);
  if (const Choice choice = try_one(cases, {ready.data(), count})) return choice;
  return choose_slowly(cases, default_index<Cases...>());
}

template <typename Result, typename First, typename... Rest>
Result run_chosen(Choice choice, First& first, Rest&... rest) {
  if constexpr (sizeof...(Rest) != 0) {
    if (choice.index != 0) return run_chosen<Result>({choice.index - 1, choice.transfer}, rest...);
  }
  return first.run(choice.transfer);
}

}  // namespace internal

// Receives. The handler takes a std::optional<T>, empty if the channel is closed and drained.
template <internal::CanRecv Handle, typename T = typename Handle::value_type,
          std::invocable<std::optional<T>> Handler>
[[nodiscard]] auto on_recv(const Handle& chan, Handler handler) {
  return internal::HandledCase<internal::RecvCase<T>, Handler>(std::move(handler),
                                                               internal::ChanAccess::core(chan));
}

// Sends. An lvalue is copied here; an rvalue is moved from only if this case is chosen. On a closed
// channel the case is ready, and choosing it throws ClosedChannelError.
template <internal::CanSend Handle, typename T = typename Handle::value_type,
          std::convertible_to<T> Value = T, std::invocable Handler>
[[nodiscard]] auto on_send(const Handle& chan, Value&& value, Handler handler) {
  return internal::HandledCase<internal::SendCase<T>, Handler>(
      std::move(handler), internal::ChanAccess::core(chan), std::forward<Value>(value));
}

// Fires once the select has waited for `delay`. Of several, the shortest does. A delay that is not
// positive is ready at once.
template <typename Rep, typename Period, std::invocable Handler>
[[nodiscard]] auto on_timeout(std::chrono::duration<Rep, Period> delay, Handler handler) {
  return internal::HandledCase<internal::TimeoutCase, Handler>(std::move(handler), delay);
}

// Ready from `deadline` on: one limit for a whole loop of selects.
template <typename Clock, typename ClockDuration, std::invocable Handler>
[[nodiscard]] auto on_deadline(std::chrono::time_point<Clock, ClockDuration> deadline,
                               Handler handler) {
  using Case = internal::DeadlineCase<decltype(deadline)>;
  return internal::HandledCase<Case, Handler>(std::move(handler), deadline);
}

// Ready once a stop is requested.
template <std::convertible_to<std::stop_token> Token = std::stop_token, std::invocable Handler>
[[nodiscard]] auto on_stop(Token&& stop, Handler handler) {
  return internal::HandledCase<internal::StopCase, Handler>(std::move(handler),
                                                            std::forward<Token>(stop));
}

// Runs instead of waiting, and only if there was a moment at which no other case was ready.
template <std::invocable Handler>
[[nodiscard]] auto otherwise(Handler handler) {
  return internal::HandledCase<internal::DefaultCase, Handler>(std::move(handler));
}

// A goroutine may change threads here even with `otherwise`, so that a polling loop is fair.
template <internal::SelectCase... Cases>
  requires(sizeof...(Cases) != 0)
decltype(auto) select(Cases&&... cases) {
  static_assert((int{std::remove_reference_t<Cases>::kIsDefault} + ...) <= 1,
                "a weft::select takes at most one weft::otherwise");
  internal::preemption_point("select");
  return internal::run_chosen<internal::SelectResult<Cases...>>(internal::choose(cases...),
                                                                cases...);
}

}  // namespace weft

#endif  // WEFT_CHANNEL_SELECT_H_
