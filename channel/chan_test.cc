#include "weft/channel/chan.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <iterator>
#include <memory>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "weft/base/wait_testing.h"
#include "weft/channel/test_support.h"

namespace weft {
namespace {

using namespace std::chrono_literals;
using internal::Fragile;
using internal::Parked;
using internal::Unconvertible;
using Box = std::unique_ptr<int>;

template <typename Handle>
concept Sends = requires(Handle handle) { handle.send(1); };
template <typename Handle>
concept Receives = requires(Handle handle) { handle.recv(); };
template <typename Handle>
concept Closes = requires(Handle handle) { handle.close(); };

static_assert(Sends<SendChan<int>> && Closes<SendChan<int>> && !Receives<SendChan<int>>);
static_assert(Receives<RecvChan<int>> && !Closes<RecvChan<int>> && !Sends<RecvChan<int>>);
static_assert(!std::is_constructible_v<Chan<int>, RecvChan<int>>);
static_assert(!std::is_constructible_v<SendChan<int>, RecvChan<int>>);
static_assert(std::input_iterator<Chan<Box>::Iterator>);
static_assert(sizeof(Chan<int>) == sizeof(void*));

TEST(Chan, BufferKeepsOrderAcrossWrapAround) {
  const Chan<int> chan(3);
  chan.send(0);
  for (int i = 1; i < 20; i += 2) {
    chan.send(i);
    chan.send(i + 1);
    EXPECT_EQ(chan.size(), 3U);
    EXPECT_EQ(chan.try_send(-1), ChanStatus::kNotReady);
    EXPECT_EQ(chan.recv(), i - 1);
    EXPECT_EQ(*chan.try_recv(), i);
  }
  EXPECT_EQ(chan.capacity(), 3U);
}

TEST(Chan, ZeroIsUnbufferedAndNullptrIsNil) {
  Chan<int> zero(0);
  const Chan<int> nil = nullptr;
  EXPECT_TRUE(zero);
  EXPECT_FALSE(nil);
  EXPECT_NE(zero, Chan<int>());
  EXPECT_EQ(zero.try_send(1), ChanStatus::kNotReady);
  const Chan<int> moved = std::move(zero);
  EXPECT_EQ(zero, nullptr);  // NOLINT(bugprone-use-after-move): a moved-from handle is nil.
}

TEST(Chan, NilIsNeverReady) {
  const Chan<int> nil = nullptr;
  EXPECT_EQ(nil.size() + nil.capacity(), 0U);
  EXPECT_EQ(nil.try_send(1), ChanStatus::kNotReady);
  EXPECT_EQ(nil.try_recv().status, ChanStatus::kNotReady);
  EXPECT_EQ(nil.send_for(1, 1ms), ChanStatus::kTimedOut);
  EXPECT_THROW(nil.close(), std::logic_error);
  std::stop_source stop;
  const Parked receiver(
      [&] { EXPECT_EQ(nil.recv(stop.get_token()).status, ChanStatus::kStopped); });
  stop.request_stop();
}

TEST(Chan, ImpossibleCapacityIsRefused) {
  EXPECT_THROW(Chan<char>(static_cast<std::size_t>(-1)), std::length_error);
  EXPECT_THROW(Chan<std::int64_t>(std::size_t{1} << 61), std::length_error);
}

TEST(Chan, ClosedChannelDrainsAndThenRefuses) {
  const Chan<Box> chan(2);
  chan.send(std::make_unique<int>(7));
  chan.close();
  EXPECT_THROW(chan.close(), ClosedChannelError);
  EXPECT_THROW(chan.send(nullptr), ClosedChannelError);
  EXPECT_EQ(chan.try_send(nullptr), ChanStatus::kClosed);
  EXPECT_EQ(**chan.recv(), 7);
  EXPECT_EQ(chan.recv(), std::nullopt);
  EXPECT_EQ(chan.try_recv().status, ChanStatus::kClosed);
  EXPECT_EQ(chan.recv_for(1h).status, ChanStatus::kClosed);
}

TEST(Chan, CloseEndsEveryWaitingCall) {
  const Chan<int> empty;
  const Chan<int> full(1);
  full.send(1);
  {
    const Parked a([&] { EXPECT_EQ(empty.recv(), std::nullopt); });
    const Parked b([&] { EXPECT_EQ(empty.recv_for(1h).status, ChanStatus::kClosed); });
    const Parked c([&] { EXPECT_THROW(full.send(2), ClosedChannelError); });
    const Parked d([&] { EXPECT_EQ(full.send_for(3, 1h), ChanStatus::kClosed); });
    empty.close();
    full.close();
  }
  EXPECT_EQ(full.recv(), 1);
  EXPECT_EQ(full.recv(), std::nullopt);
}

TEST(Chan, WaitingCallsAreServedOldestFirst) {
  for (const std::size_t capacity : {0, 1}) {
    const Chan<int> chan(capacity);
    const bool buffered = chan.try_send(0) == ChanStatus::kOk;
    const Parked first([&] { chan.send(1); });
    const Parked second([&] { chan.send(2); });
    for (int i = buffered ? 0 : 1; i <= 2; ++i) EXPECT_EQ(chan.try_recv().value, i);
    const Parked third([&] { EXPECT_EQ(chan.recv(), 3); });
    const Parked fourth([&] { EXPECT_EQ(chan.recv(), 4); });
    EXPECT_EQ(chan.try_send(3), ChanStatus::kOk);
    EXPECT_EQ(chan.try_send(4), ChanStatus::kOk);
  }
}

TEST(Chan, UnsentValueStaysWithTheCaller) {
  const Chan<std::shared_ptr<int>> chan;
  Box box = std::make_unique<int>(1);  // Of another type, so that it must not be converted early.
  std::stop_source stop;
  // NOLINTBEGIN(bugprone-use-after-move): that is the property.
  EXPECT_EQ(chan.try_send(std::move(box)), ChanStatus::kNotReady);
  EXPECT_EQ(chan.send_for(std::move(box), 1ms), ChanStatus::kTimedOut);
  EXPECT_EQ(chan.send_until(std::move(box), std::chrono::system_clock::now()),
            ChanStatus::kTimedOut);
  {
    const Parked sender(
        [&] { EXPECT_EQ(chan.send(std::move(box), stop.get_token()), ChanStatus::kStopped); });
    stop.request_stop();
  }
  ASSERT_NE(box, nullptr);
  {
    const Parked sender([&] { EXPECT_EQ(chan.send_for(std::move(box), 1h), ChanStatus::kOk); });
    EXPECT_EQ(**chan.recv(), 1);
  }
  EXPECT_EQ(box, nullptr);
  // NOLINTEND(bugprone-use-after-move)
}

TEST(Chan, LvalueIsCopied) {
  const Chan<std::string> chan(2);
  std::string text(100, 'x');
  EXPECT_EQ(chan.try_send(text), ChanStatus::kOk);
  EXPECT_EQ(chan.try_send("literal"), ChanStatus::kOk);
  EXPECT_EQ(chan.recv(), text);
  EXPECT_EQ(chan.try_recv()->size(), 7U);
}

TEST(Chan, TimeoutIsNeverEarlyAndYieldsToAReadyValue) {
  const Chan<int> chan(1);
  const auto start = std::chrono::steady_clock::now();
  EXPECT_EQ(chan.recv_for(5ms).status, ChanStatus::kTimedOut);
  EXPECT_GE(std::chrono::steady_clock::now() - start, 5ms);
  EXPECT_EQ(chan.send_for(1, -1s), ChanStatus::kOk);
  EXPECT_EQ(chan.recv_until(start).value, 1);
  const Parked receiver([&] { EXPECT_EQ(chan.recv_for(std::chrono::hours::max()).value, 2); });
  chan.send(2);
}

TEST(Chan, StoppedTokenWinsOverAReadyChannel) {
  const Chan<int> chan(2);
  chan.send(1);
  std::stop_source stop;
  stop.request_stop();
  EXPECT_EQ(chan.send(2, stop.get_token()), ChanStatus::kStopped);
  EXPECT_EQ(chan.recv(stop.get_token()).status, ChanStatus::kStopped);
  EXPECT_EQ(chan.recv(std::stop_token()).value, 1);
}

TEST(Chan, ViewsShareTheChannelAndRangeEndsAtClose) {
  const Chan<Box> chan;
  const std::jthread producer([out = SendChan<Box>(chan)] {
    for (int i = 1; i <= 4; ++i) out.send(std::make_unique<int>(i));
    out.close();
  });
  const RecvChan<Box> in = chan;
  EXPECT_EQ(in, RecvChan<Box>(chan));
  EXPECT_FALSE(RecvChan<Box>());
  int sum = 0;
  for (Box box : in) sum += *box;
  EXPECT_EQ(sum, 10);
}

TEST(Chan, LastHandleMayDieWhileACallWaits) {
  auto chan = std::make_unique<Chan<int>>();
  std::stop_source stop;
  const Chan<int>& borrowed = *chan;
  const Parked receiver(
      [&] { EXPECT_EQ(borrowed.recv(stop.get_token()).status, ChanStatus::kStopped); });
  chan.reset();
  stop.request_stop();
}

TEST(Chan, UnreceivedValuesDieWithTheChannelAndMayUseChannels) {
  const Chan<int> farewells(3);
  const auto say = [&](int* id) { farewells.send(*std::unique_ptr<int>(id)); };
  {
    const Chan<std::shared_ptr<int>> chan(2);
    chan.send({new int(0), say});
    chan.send({new int(1), say});
    chan.recv();
    chan.send({new int(2), say});
  }
  for (int i = 0; i < 3; ++i) EXPECT_EQ(farewells.try_recv().value, i);
}

TEST(Chan, CarriesOverAlignedAndRecursiveTypes) {
  struct alignas(256) Wide {
    explicit Wide(Chan<Wide> to) : reply(std::move(to)) {}
    Wide(Wide&& other) noexcept : reply(std::move(other.reply)) {
      EXPECT_EQ(reinterpret_cast<std::uintptr_t>(this) % 256, 0U);
    }
    Chan<Wide> reply;
  };
  const Chan<Wide> chan(2);
  chan.send(Wide(chan));
  EXPECT_EQ(chan.recv()->reply, chan);
}

TEST(Chan, ThrowingMoveLeavesTheBufferAsItWas) {
  const Chan<Fragile> chan(1);
  int failures = 1;
  EXPECT_THROW(chan.send(Fragile(1, failures)), Fragile::Error);
  EXPECT_EQ(chan.size(), 0U);
  chan.send(Fragile(2, failures));
  failures = 1;
  EXPECT_THROW(chan.recv(), Fragile::Error);
  EXPECT_EQ(chan.recv()->id, 2);
}

TEST(Chan, ThrowingMoveLeavesTheWaitingPeerUnharmed) {
  const Chan<Fragile> chan;
  int failures = 1;
  {
    const Parked receiver([&] { EXPECT_EQ(chan.recv()->id, 2); });
    EXPECT_THROW(chan.send(Fragile(1, failures)), Fragile::Error);
    chan.send(Fragile(2, failures));
  }
  failures = 1;
  // The receive meets a sender that fails, and must wake it before it waits itself.
  const Parked sender([&] {
    EXPECT_THROW(chan.send(Fragile(3, failures)), Fragile::Error);
    chan.send(Fragile(4, failures));
  });
  EXPECT_EQ(chan.recv()->id, 4);
}

TEST(Chan, WaitingSenderWhoseMoveThrowsFailsAlone) {
  const Chan<Fragile> chan(1);
  int never = 0;
  int always = 1000;
  chan.send(Fragile(1, never));
  const Parked bad([&] { EXPECT_THROW(chan.send(Fragile(2, always)), Fragile::Error); });
  const Parked good([&] { chan.send(Fragile(3, never)); });
  EXPECT_EQ(chan.recv()->id, 1);
  EXPECT_EQ(chan.recv()->id, 3);
}

TEST(Chan, WaitingSenderWhoseConversionThrowsSendsNothing) {
  // It has consumed its argument by the time that it throws, so a second attempt would succeed.
  struct Short {
    // NOLINTNEXTLINE(google-explicit-constructor): a send converts implicitly.
    Short(std::string from) : text(std::move(from)) {
      if (text.size() > 4) throw std::length_error("too long");
    }
    std::string text;
  };
  for (const std::size_t capacity : {0, 1}) {
    const Chan<Short> chan(capacity);
    const bool buffered = chan.try_send(std::string("full")) == ChanStatus::kOk;
    const Parked bad([&] {
      EXPECT_THROW(static_cast<void>(chan.send_for(std::string(40, 'x'), 1h)), std::length_error);
    });
    const Parked good([&] { EXPECT_EQ(chan.send_for(std::string("good"), 1h), ChanStatus::kOk); });
    if (buffered) static_cast<void>(chan.recv());
    EXPECT_EQ(chan.recv()->text, "good");
    EXPECT_EQ(chan.try_recv().status, ChanStatus::kNotReady);
  }
}

TEST(Chan, OnlyCallsThatCouldWaitGiveWay) {
  const Chan<int> chan(4);
  internal::FakeHook hook;
  EXPECT_EQ(chan.try_send(1), ChanStatus::kOk);
  EXPECT_TRUE(chan.try_recv());
  EXPECT_EQ(hook.times_given_way(), 0);
  chan.send(1);
  EXPECT_EQ(chan.send_for(1, 1h), ChanStatus::kOk);
  chan.close();
  EXPECT_TRUE(chan.recv());
  EXPECT_TRUE(chan.recv_for(1h));
  EXPECT_EQ(hook.times_given_way(), 4);
}

constexpr int kSides = 3;
constexpr int kEach = 400;

// Side 0 waits as long as it takes, and the others keep timing out.
void produce(const Chan<Box>& chan, int side) {
  for (int i = 0; i < kEach; ++i) {
    Box box = std::make_unique<int>(side * kEach + i);
    if (side == 0) chan.send(std::exchange(box, nullptr));
    // NOLINTNEXTLINE(bugprone-use-after-move): a send that times out leaves the value.
    while (box != nullptr) static_cast<void>(chan.send_for(std::move(box), 20us));
  }
}

void consume(const Chan<Box>& chan, int side, std::vector<std::atomic<int>>& seen) {
  std::vector<int> last(kSides, -1);
  for (;;) {
    const Received<Box> got = side == 0 ? chan.recv(std::stop_token()) : chan.recv_for(20us);
    if (got.status == ChanStatus::kClosed) return;
    if (!got) continue;
    EXPECT_LT(std::exchange(last[**got / kEach], **got), **got);
    seen[**got].fetch_add(1, std::memory_order_relaxed);
  }
}

TEST(ChanStress, EachValueArrivesOnceAndInItsSendersOrder) {
  for (const std::size_t capacity : {0, 1, 16}) {
    const Chan<Box> chan(capacity);
    std::vector<std::atomic<int>> seen(std::size_t{kSides} * kEach);
    std::vector<std::jthread> consumers;
    std::vector<std::jthread> producers;
    for (int side = 0; side < kSides; ++side) {
      consumers.emplace_back(consume, chan, side, std::ref(seen));
      producers.emplace_back(produce, chan, side);
    }
    producers.clear();
    chan.close();
    consumers.clear();
    EXPECT_EQ(std::count(seen.begin(), seen.end(), 1), kSides * kEach);
  }
}

TEST(Chan, ReceiverOutlivesTheLastHandleAfterAConversionThrows) {
  Chan<int> chan;
  auto* const core = internal::ChanAccess::core(chan);
  const internal::Parked receiver([&] { EXPECT_FALSE(chan.recv().has_value()); });
  EXPECT_THROW(static_cast<void>(chan.try_send(Unconvertible())), std::range_error);
  chan = nullptr;
  EXPECT_TRUE(core->close());
}

}  // namespace
}  // namespace weft
