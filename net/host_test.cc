// Sockets and signals among what else a process holds: busy Ps, plain threads, other runtimes.

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <functional>
#include <latch>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>

#include "weft/net/open.h"
#include "weft/net/test_support.h"
#include "weft/sched/poll/epoll_poller.h"

namespace weft::net {
namespace {

using internal::EpollPoller;
using internal::EventBatch;

using Hosts = OnProcs;
INSTANTIATE_TEST_SUITE_P(Procs, Hosts, testing::Values(1, 2, 8));

// The reader has to wait, since nothing is sent until it does.
void expect_read_after_waiting(const Pair& pair) {
  TaskGroup group;
  group.go([&] {
    until_someone_waits();
    must(pair.client.write("x"));
  });
  EXPECT_EQ(must(read_some(pair.server)), "x");
}

// Rounds pass only while their loop has a CPU, and all of them take seconds of it: hundreds of
// times the gap between sysmon's polls.
TEST_P(Hosts, BusyProcessorsDoNotStarveASocket) {
  constexpr int kMostRounds = internal::kTsan ? 100'000 : 1'000'000;
  for (const auto& stay_busy : {std::function<void()>(yield), std::function<void()>([] {})}) {
    on_goroutine([&] {
      const Pair pair;
      std::atomic<int> busy = 0;
      std::atomic<bool> served = false;
      TaskGroup group;
      group.go([&] { served = read_some(pair.server).ok(); });
      until_someone_waits();
      for (int i = 0; i < procs(); ++i) {
        group.go([&] {
          if (++busy == procs()) must(pair.client.write("x"));
          int rounds = 0;
          for (; !served && rounds < kMostRounds; ++rounds) {
            for (std::atomic<int> work = 0; work < 300;) ++work;
            stay_busy();
          }
          EXPECT_LT(rounds, kMostRounds);
        });
      }
      group.wait();
    });
  }
}

TEST_P(Hosts, SocketsGoOnWhenTheThreadThatWasPollingBlocks) {
  on_goroutine([] {
    const std::array<Pair, 2> pairs{Pair(), Pair()};
    const int gate = eventfd(0, 0);
    TaskGroup group;
    group.go([&] {
      must(read_some(pairs[1].server));
      eventfd_write(gate, 1);
    });
    until_someone_waits();
    // The idle M in the poller hears of this, runs us, and is then stuck in an undeclared call.
    const std::jthread outsider([&] { must(pairs[0].client.write("x")); });
    must(read_some(pairs[0].server));
    must(pairs[1].client.write("y"));
    pollfd opened{.fd = gate, .events = POLLIN, .revents = 0};
    EXPECT_EQ(poll(&opened, 1, 30'000), 1) << "the other reader never ran";
    group.wait();
    close(gate);
  });
}

TEST_P(Hosts, PinnedAndBlockingGoroutinesHearOfEvents) {
  on_goroutine([] {
    const Pair pair;
    blocking([&] { expect_read_after_waiting(pair); });
    const PinThread pin;
    expect_read_after_waiting(pair);
  });
}

TEST_P(Hosts, AnyNumberWaitOnTheUsersDescriptorAndLeaveItAlone) {
  on_goroutine([] {
    std::array<int, 2> ends{};
    ASSERT_EQ(pipe(ends.data()), 0);
    must(wait_writable(ends[1]));
    EXPECT_TRUE(fails(wait_readable(ends[0], now() + 1ms), Code::kDeadlineExceeded));
    TaskGroup group;
    for (int i = 0; i < 3; ++i) group.go([&] { must(wait_readable(ends[0])); });
    until_someone_waits();
    EXPECT_EQ(write(ends[1], "x", 1), 1);
    group.wait();
    must(wait_readable(ends[0]));
    char byte = 0;
    EXPECT_EQ(read(ends[0], &byte, 1), 1);
    for (const int end : ends) close(end);
    EXPECT_TRUE(fails(wait_readable(-1), Code::kFailedPrecondition, "Bad file descriptor"));
  });
}

TEST(Host, SocketServesRuntimesInTurnAndSideBySideAndOutlivesThem) {
  const Pair pair;
  {
    Runtime first({.procs = 1});
    for (int round = 0; round < 2; ++round) {
      first.run([&] { expect_read_after_waiting(pair); });
      run([&] { expect_read_after_waiting(pair); }, {.procs = 2});
    }
  }
  const std::jthread writer([&] { must(pair.client.write("y")); });
  EXPECT_EQ(must(read_some(pair.server)), "y");
}

TEST(Host, PlainThreadIsWokenByDataADeadlineAStopAndClose) {
  const int descriptors = open_descriptors();
  const auto outcome = [](const std::function<void(const Pair&, std::stop_source&)>& disturb) {
    const Pair pair;
    std::stop_source stop;
    const std::jthread other([&] {
      sleep_for(2ms);  // Either order must work; this makes the harder one likely.
      disturb(pair, stop);
    });
    return read_some(pair.server, stop.get_token()).status().code();
  };
  EXPECT_EQ(outcome([](auto& pair, auto&) { must(pair.client.write("x")); }), Code::kOk);
  EXPECT_EQ(outcome([](auto& pair, auto&) { pair.server.set_deadline(now() + 1ms); }),
            Code::kDeadlineExceeded);
  EXPECT_EQ(outcome([](auto&, auto& stop) { stop.request_stop(); }), Code::kCancelled);
  EXPECT_EQ(outcome([](auto& pair, auto&) { pair.server.close(); }), Code::kCancelled);
  EXPECT_EQ(open_descriptors(), descriptors);
}

// A system call in progress holds the first close up. With one P, the goroutine that ends that call
// runs only once the second close waits too.
TEST(Host, SecondCloseReturnsOnlyOnceTheFirstHasFreedTheAddress) {
  const std::string address = "unix:@" + unique_name();
  const auto descriptor = must(internal::open_bound(address, SOCK_STREAM, {}));
  std::latch in_call(1);
  std::latch end_call(1);
  const std::jthread caller([&] {
    must(descriptor->control([&](int /*fd*/) {
      in_call.count_down();
      end_call.wait();
      return 0;
    }));
  });
  in_call.wait();
  const std::jthread first([&] { descriptor->close(); });
  while (descriptor->fd() >= 0) std::this_thread::yield();
  const auto second = [&] {
    go([&] { end_call.count_down(); });
    descriptor->close();
    EXPECT_EQ(listen(address).status(), absl::OkStatus());
  };
  run(second, {.procs = 1});
}

TEST(Host, PlainThreadResolvesANameWithinADeadline) {
  const Listener listener = must(listen("localhost:0"));
  const std::string name = "localhost" + listener.address().substr(listener.address().rfind(':'));
  EXPECT_EQ(must(dial(name, now() + 1h)).peer_address(), listener.address());
  EXPECT_TRUE(fails(dial(name, now()), Code::kDeadlineExceeded));
}

// The child is the only one who can end these waits, and the detector looks twice a second.
TEST(HostDeathTest, NoDeadlockWhileASocketOrASignalIsAwaitedButOneAfterwards) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto main = [] {
    const Pair pair;
    const pid_t self = getpid();
    const int fd = pair.client.native_handle();
    if (fork() == 0) {
      usleep(700'000);
      pollfd reply{.fd = fd, .events = POLLIN, .revents = 0};
      const bool watched = write(fd, "x", 1) == 1 && poll(&reply, 1, 60'000) == 1;
      usleep(700'000);
      _exit(watched ? kill(self, SIGUSR1) : 1);
    }
    must(read_some(pair.server));
    {
      SignalWatch watch({SIGUSR1});
      EXPECT_TRUE(pair.server.write("watching").ok());
      watch.chan().recv();
    }
    internal::warn("both came");
    Chan<int>().recv();
  };
  if (internal::kTsan) GTEST_SKIP() << "ThreadSanitizer's own thread hides every deadlock";
  EXPECT_DEATH(run(main, {.procs = 2}), "both came.*deadlock");
}

std::atomic<int> earlier_handler_calls = 0;
void earlier_handler(int /*signal*/) { ++earlier_handler_calls; }

TEST(SignalWatch, EveryWatchGetsEverySignalAndTheEarlierHandlerIsKept) {
  std::signal(SIGUSR2, earlier_handler);
  RecvChan<int> chan;
  run([&] {
    const SignalWatch both({SIGTERM, SIGUSR2});
    const SignalWatch one({SIGUSR2});
    chan = one.chan();
    for (const int signal : {SIGUSR2, SIGTERM}) raise(signal);
    EXPECT_EQ(*both.chan().recv() + *both.chan().recv(), SIGUSR2 + SIGTERM);
    EXPECT_EQ(one.chan().recv(), SIGUSR2);
  });
  EXPECT_EQ(chan.recv(), std::nullopt);
  EXPECT_EQ(earlier_handler_calls, 1);
  EXPECT_EQ(std::signal(SIGUSR2, SIG_DFL), &earlier_handler);
  EXPECT_EQ(std::signal(SIGTERM, SIG_DFL), SIG_DFL);
}

TEST(SignalWatch, RefusesWhatItCannotWatch) {
  for (const int signal : {0, -1, SIGKILL, SIGSTOP, SIGSEGV, 32, NSIG}) {
    EXPECT_THROW(SignalWatch({signal}), std::invalid_argument) << signal;
  }
}

TEST(EpollPoller, TimedWaitsAreNeitherEarlyNorRoundedToAMillisecond) {
  for (const auto how : {EpollPoller::TimedWait::kEpollPwait2, EpollPoller::TimedWait::kPpoll}) {
    EpollPoller poller(how);
    EventBatch batch;
    // Load can only lengthen a wait, so one short wait is proof.
    Duration shortest = 1h;
    for (int attempt = 0; attempt < 5000 && shortest >= 1ms; ++attempt) {
      const TimePoint start = now();
      poller.collect(batch, start + 50us);
      shortest = std::min(shortest, now() - start);
    }
    EXPECT_GE(shortest, 50us);
    EXPECT_LT(shortest, 1ms);
  }
}

TEST(EpollPoller, InterruptIsKeptForTheCollectThatWaitsAndSpentByIt) {
  for (const auto how : {EpollPoller::TimedWait::kEpollPwait2, EpollPoller::TimedWait::kPpoll}) {
    EpollPoller poller(how);
    EventBatch batch;
    for (const TimePoint deadline : {kNever, now() + 1h}) {
      poller.interrupt();
      poller.collect(batch, EpollPoller::kNow);
      poller.collect(batch, deadline);
    }
    const TimePoint deadline = now() + 1ms;
    poller.collect(batch, deadline);
    EXPECT_GE(now(), deadline);
    EXPECT_EQ(batch.size, 0U);
  }
}

}  // namespace
}  // namespace weft::net
