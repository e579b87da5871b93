#include "weft/channel/select.h"

#include <gtest/gtest.h>

#include <array>
#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <vector>

#include "weft/base/wait_testing.h"
#include "weft/channel/select_list.h"
#include "weft/channel/test_support.h"
#include "weft/channel/ticker.h"

// The sanitizers bring their own operator new.
#if !WEFT_TSAN && !WEFT_ASAN
namespace {
thread_local int allocations = 0;
}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  ++allocations;
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}
#endif

namespace weft {
namespace {

using namespace std::chrono_literals;
using internal::Fragile;
using internal::Parked;
using internal::Unconvertible;
using Box = std::unique_ptr<int>;
using Clock = std::chrono::steady_clock;

// A handler for any case.
struct Give {
  int operator()(const auto&... /*received*/) const { return result; }
  int result;
};

int value_or_closed(std::optional<int> value) { return value.value_or(-1); }

TEST(Select, TakesTheReadyCaseAndOtherwiseOnlyIfThereIsNone) {
  const Chan<int> idle;
  const Chan<int> nil = nullptr;
  const Chan<int> busy(1);
  const auto poll = [&] {
    return select(on_recv(idle, Give{1}), otherwise(Give{0}), on_send(nil, 1, Give{2}),
                  on_recv(nil, Give{3}), on_recv(RecvChan<int>(busy), value_or_closed));
  };
  EXPECT_EQ(poll(), 0);
  busy.send(9);
  EXPECT_EQ(poll(), 9);
  busy.close();
  EXPECT_EQ(poll(), -1);
}

TEST(Select, ChoosesUniformlyAmongReadyCases) {
  const Chan<int> closed;
  const Chan<int> idle;
  closed.close();
  std::stop_source stop;
  stop.request_stop();
  std::array<int, 5> counts{};
  for (int i = 0; i < 8000; ++i) {
    ++counts.at(select(on_recv(idle, Give{4}), on_recv(idle, Give{4}), on_recv(closed, Give{0}),
                       on_recv(closed, Give{1}), on_stop(stop.get_token(), Give{2}),
                       on_timeout(0s, Give{3})));
  }
  for (int i = 0; i < 4; ++i) EXPECT_NEAR(counts[i], 2000, 300);  // Nearly eight deviations.
  EXPECT_EQ(counts[4], 0);
}

TEST(Select, ReturnsVoidValuesAndReferences) {
  int target = 0;
  select(otherwise([&] { ++target; }));
  const auto refer = [&]() -> int& { return target; };
  ++select(on_timeout(1h, refer), otherwise(refer));
  EXPECT_EQ(target, 2);
  EXPECT_EQ(*select(otherwise([] { return std::make_unique<int>(3); })), 3);
  const auto text =
      select(on_timeout(1h, [] { return std::string(); }), otherwise([] { return "common"; }));
  EXPECT_EQ(text, "common");
}

TEST(Select, MovesFromAnRvalueOnlyIfItsCaseIsChosen) {
  const Chan<Box> chan;
  Box box = std::make_unique<int>(5);
  const auto offer = [&](auto patience) {
    return select(on_send(SendChan<Box>(chan), std::move(box), Give{1}),
                  on_timeout(patience, Give{0}));
  };
  EXPECT_EQ(offer(1ms), 0);
  ASSERT_NE(box, nullptr);
  {
    const Parked sender([&] { EXPECT_EQ(offer(1h), 1); });
    EXPECT_EQ(**chan.recv(), 5);
  }
  EXPECT_EQ(box, nullptr);
}

TEST(Select, SendOnAClosedChannelThrows) {
  const Chan<int> chan;
  const auto offer = [&] { EXPECT_THROW(select(on_send(chan, 1, Give{})), ClosedChannelError); };
  const Parked sender(offer);
  chan.close();
  offer();
}

TEST(Select, WaitingSendWhoseConversionThrowsFailsAlone) {
  const Chan<int> chan;
  const Parked sender([&] {
    EXPECT_THROW(select(on_send(chan, Unconvertible(), Give{})), std::range_error);
    chan.send(2);
  });
  EXPECT_EQ(select(on_recv(chan, value_or_closed)), 2);
}

TEST(Select, HandlerMayPassTheReceivedValueOnByReference) {
  const Chan<Box> chan(1);
  chan.send(std::make_unique<int>(7));
  const std::optional<Box> box = select(on_recv(chan, std::identity()));
  ASSERT_TRUE(box.has_value());
  EXPECT_EQ(**box, 7);
}

TEST(Select, NeverMeetsItselfButMeetsAnother) {
  const Chan<int> chan;
  const auto trade = [&](auto patience) {
    return select(on_send(chan, 7, Give{1}), on_recv(chan, value_or_closed),
                  on_recv(chan, value_or_closed), on_timeout(patience, Give{0}));
  };
  EXPECT_EQ(trade(1ms), 0);
  int theirs = 0;
  int ours = 0;
  {
    const Parked other([&] { theirs = trade(1h); });
    ours = trade(1h);
  }
  EXPECT_EQ(ours + theirs, 8);
  EXPECT_EQ(chan.try_send(1), ChanStatus::kNotReady);
}

TEST(Select, EarliestTimeoutFiresAndNotEarly) {
  const auto start = Clock::now();
  EXPECT_EQ(select(on_timeout(3ms, Give{3}), on_timeout(2ms, Give{2}),
                   on_timeout(std::chrono::hours::max(), Give{0})),
            2);
  EXPECT_GE(Clock::now() - start, 2ms);
  EXPECT_EQ(select(on_deadline(start + 5ms, Give{5}), on_timeout(1h, Give{0})), 5);
  EXPECT_GE(Clock::now() - start, 5ms);
  EXPECT_EQ(select(on_deadline(start, Give{1}), otherwise(Give{0})), 1);
}

TEST(Select, StopEndsAWaitWhoseChannelsHaveLostTheirHandles) {
  auto chan = std::make_unique<Chan<int>>();
  const Chan<int>& borrowed = *chan;
  std::stop_source stop;
  const std::stop_token token = stop.get_token();
  const Parked waiter([&] {
    EXPECT_EQ(select(on_recv(borrowed, Give{0}), on_stop(std::stop_token(), Give{1}),
                     on_stop(token, Give{2})),
              2);
  });
  chan.reset();
  stop.request_stop();
}

TEST(Select, HandlerMayUseTheChannelAndThrow) {
  const Chan<int> chan(1);
  chan.send(1);
  const auto handler = [&](std::optional<int> value) {
    chan.send(*value + 1);
    throw std::range_error("from the handler");
  };
  EXPECT_THROW(select(on_recv(chan, handler)), std::range_error);
  EXPECT_EQ(chan.recv(), 2);
}

TEST(Select, PollingGivesWay) {
  internal::FakeHook hook;
  select(otherwise(Give{}));
  EXPECT_EQ(hook.times_given_way(), 1);
}

#if !WEFT_TSAN && !WEFT_ASAN
TEST(Select, OnlyMakingAChannelAllocates) {
  const std::stop_source stop;
  const int before = allocations;
  const Chan<int> chan(1);
  EXPECT_EQ(allocations, before + 1);
  SelectList<int> list;
  list.add(on_recv(chan, Give{1}));
  list.add(on_timeout(1ms, Give{0}));
  const Parked peer([&] {
    const int at_start = allocations;
    for (const int value : chan) EXPECT_EQ(value, 1);
    EXPECT_EQ(allocations, at_start);
  });
  const int ready = allocations;
  for (int i = 0; i < 10; ++i) chan.send(1);
  select(on_timeout(1ms, Give{}), on_stop(stop.get_token(), Give{}));
  select(on_send(chan, 1, Give{}));
  chan.close();
  select(list);
  EXPECT_EQ(allocations, ready);
}
#endif

TEST(SelectList, MergesChannelsAndHandlersRemoveThemselves) {
  SelectList<> list;
  std::vector<std::jthread> producers;
  int sum = 0;
  for (int i = 1; i <= 9; ++i) {
    const Chan<int> chan;
    list.add(on_recv(chan, [&, weight = std::make_unique<int>(2)](std::optional<int> value) {
      if (!value) list.remove(list.current());
      sum += *weight * value.value_or(0);
    }));
    producers.emplace_back([chan, i] {
      chan.send(i);
      chan.close();
    });
  }
  while (!list.empty()) select(list);
  EXPECT_EQ(sum, 90);
}

TEST(SelectList, OwnsItsArgumentsAndSendsOnce) {
  const Chan<Box> chan(2);
  SelectList<int> list;
  const auto send = list.add(on_send(chan, std::make_unique<int>(4), Give{1}));
  list.add(on_timeout(1ms, Give{0}));
  EXPECT_EQ(select(list), 1);
  EXPECT_EQ(select(list), 0);
  EXPECT_FALSE(list.remove(send));
  EXPECT_EQ(**chan.recv(), 4);

  list.clear();
  std::stop_source stop;
  list.add(on_stop(*std::make_unique<std::stop_token>(stop.get_token()), Give{2}));
  const Parked waiter([&] { EXPECT_EQ(select(list), 2); });
  stop.request_stop();
}

TEST(SelectList, RefusesMisuse) {
  SelectList<int> list;
  list.add(otherwise([&] { return select(list); }));
  EXPECT_THROW(list.add(otherwise(Give{})), std::invalid_argument);
  EXPECT_THROW(select(list), std::logic_error);
  EXPECT_THROW(list.current(), std::logic_error);
  EXPECT_EQ(list.size(), 1U);
}

TEST(SelectList, SendThatThrowsHasFired) {
  const Chan<Fragile> chan(1);
  int failures = 0;
  SelectList<int> list;
  list.add(on_send(chan, Fragile(1, failures), Give{}));
  failures = 1;
  EXPECT_THROW(select(list), Fragile::Error);
  EXPECT_TRUE(list.empty());
  EXPECT_EQ(chan.size(), 0U);
}

TEST(Ticker, RefusesAPeriodThatIsNotPositive) {
  EXPECT_THROW(Ticker(0s), std::invalid_argument);
  Ticker ticker(std::chrono::hours::max());
  EXPECT_THROW(ticker.reset(-1ms), std::invalid_argument);
  EXPECT_EQ(ticker.try_wait(), std::nullopt);
}

TEST(Ticker, KeepsItsRateAndDropsMissedTicks) {
  Ticker ticker(2ms);
  const TimePoint first = *ticker.wait();
  EXPECT_GE(Clock::now(), first);
  std::this_thread::sleep_for(10ms);
  const TimePoint woke = Clock::now();
  EXPECT_TRUE(ticker.try_wait());
  const TimePoint later = select(on_tick(ticker, [](TimePoint due) { return due; }));
  EXPECT_GT(later, woke);
  EXPECT_GE(Clock::now(), later);
  EXPECT_EQ((later - first) % 2ms, 0ms);
}

TEST(Ticker, StopAndResetReachThoseWaiting) {
  Ticker ticker(1h);
  std::stop_source stop;
  {
    const Parked waiter([&] { EXPECT_FALSE(ticker.wait(stop.get_token())); });
    stop.request_stop();
  }
  {
    const Parked waiter([&] { EXPECT_FALSE(ticker.wait()); });
    ticker.stop();
  }
  const Parked waiter([&] { EXPECT_EQ(select(on_tick(ticker, [] { return 1; })), 1); });
  ticker.reset(1ms);
}

TEST(SelectStress, CrossedSelectsNeitherLoseNorRepeatAValue) {
  const std::array<Chan<Box>, 2> chans{Chan<Box>(), Chan<Box>(1)};
  std::atomic<long> balance = 0;
  const auto trade = [&](int side) {
    const Chan<Box>& a = chans[side % 2];
    const Chan<Box>& b = chans[1 - side % 2];
    for (int i = 1; i <= 1000; ++i) {
      Box box = std::make_unique<int>(i);
      const auto got = [](std::optional<Box> value) { return -**value; };
      balance.fetch_add(select(on_send(a, std::move(box), Give{i}), on_recv(b, got),
                               on_recv(a, got), on_timeout(20us, Give{0})),
                        std::memory_order_relaxed);
    }
  };
  {
    std::vector<std::jthread> threads;
    for (int side = 0; side < 4; ++side) threads.emplace_back(trade, side);
  }
  if (const auto left = chans[1].try_recv()) balance -= **left;
  EXPECT_EQ(balance, 0);
}

}  // namespace
}  // namespace weft
