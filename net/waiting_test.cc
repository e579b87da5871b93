// Who is woken when several wait on one descriptor, and what a wait leaves of the user's own.

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <thread>
#include <vector>

#include "weft/net/test_support.h"

namespace weft::net {
namespace {

// With one thread, a yield runs all that is runnable, and the counts of switches are exact.
constexpr Options kOneThread = {.procs = 1, .max_threads = 1};
constexpr int kCrowd = 50;

std::uint64_t switches() { return stats().processors.front().runs; }

void until_all_park() {
  for (std::uint64_t before = 0; before != switches(); yield()) before = switches();
}

TimePoint soon_enough() { return now() + std::chrono::seconds(30); }

// kCrowd goroutines call `take` again and again, and `give` lets one call succeed.
template <typename Take, typename Give>
void expect_one_woken_for_each_and_all_in_turn(Take take, Give give) {
  const Chan<int> served(kCrowd);
  TaskGroup group;
  for (int i = 0; i < kCrowd; ++i) {
    group.go([&, i](const std::stop_token& stop) {
      while (take(stop)) served.send(i);
    });
  }
  until_all_park();
  const std::uint64_t before = switches();
  std::vector<int> turns(kCrowd);
  for (int event = 0; event < 2 * kCrowd; ++event) {
    give();
    const Received<int> who = served.recv_until(soon_enough());
    ASSERT_TRUE(who);
    ++turns[*who];
    yield();  // Or one that was woken in vain might sit out the events that follow.
  }
  EXPECT_LE(switches() - before, 2 * kCrowd * 5);  // Ours count too.
  EXPECT_EQ(std::ranges::count(turns, 0), 0);
}

struct Pipe {
  Pipe() { EXPECT_EQ(pipe2(ends.data(), O_NONBLOCK), 0); }
  ~Pipe() { std::ranges::for_each(ends, close); }
  void put() const { EXPECT_EQ(write(ends[1], "x", 1), 1); }

  std::array<int, 2> ends{};
};

TEST(Crowd, ADatagramWakesOneReceiver) {
  const UdpSocket server = must(listen_udp("127.0.0.1:0"));
  const UdpSocket client = must(dial_udp(server.address()));
  const auto take = [&](const std::stop_token& stop) { return server.recv({}, stop).ok(); };
  run([&] { expect_one_woken_for_each_and_all_in_turn(take, [&] { must(client.send("x")); }); },
      kOneThread);
}

TEST(Crowd, AConnectionWakesOneAcceptor) {
  const Listener listener = must(listen("unix:@" + unique_name()));
  const auto take = [&](const std::stop_token& stop) { return listener.accept(stop).ok(); };
  run(
      [&] {
        expect_one_woken_for_each_and_all_in_turn(take, [&] { must(dial(listener.address())); });
      },
      kOneThread);
}

TEST(Crowd, AByteWakesAboutOneWhoWaitsToReadIt) {
  const Pipe pipe;
  const auto take = [&](const std::stop_token& stop) {
    for (char byte = 0; wait_readable(pipe.ends[0], kNever, stop).ok();) {
      if (read(pipe.ends[0], &byte, 1) == 1) return true;
    }
    return false;
  };
  run([&] { expect_one_woken_for_each_and_all_in_turn(take, [&] { pipe.put(); }); }, kOneThread);
}

TEST(Crowd, ABurstWithOneEdgeReachesAsManyAsItHasDatagrams) {
  const auto main = [] {
    const UdpSocket server = must(listen_udp("127.0.0.1:0"));
    const UdpSocket client = must(dial_udp(server.address()));
    TaskGroup group;
    for (int i = 0; i < kCrowd; ++i) {
      group.go([&](const std::stop_token& stop) { EXPECT_TRUE(server.recv({}, stop).ok()); });
    }
    until_all_park();
    for (int i = 0; i < kCrowd; ++i) must(client.send("x"));
    EXPECT_TRUE(group.wait_until(soon_enough()));
  };
  run(main, kOneThread);
}

TEST(Crowd, ADatagramWakesFewPlainThreads) {
  constexpr int kThreads = 24;
  constexpr int kDatagrams = 200;
  const UdpSocket server = must(listen_udp("127.0.0.1:0"));
  const UdpSocket client = must(dial_udp(server.address()));
  const Chan<int> served(kDatagrams);
  std::atomic<long> sleeps = 0;
  {
    std::vector<std::jthread> threads(kThreads);
    for (std::jthread& thread : threads) {
      thread = std::jthread([&](const std::stop_token& stop) {
        while (server.recv({}, stop).ok()) served.send(0);
        rusage usage{};
        getrusage(RUSAGE_THREAD, &usage);
        sleeps += usage.ru_nvcsw;
      });
    }
    for (int i = 0; i < kDatagrams; ++i) {
      must(client.send("x"));
      ASSERT_TRUE(served.recv_until(soon_enough()));
    }
  }
  if (!internal::kTsan) {  // There every sleep is cut into short ones.
    EXPECT_LT(sleeps, 6 * kDatagrams);
  }
}

TEST(Read, TakesWhatIsThereWithoutParkingEvenAfterAShortOne) {
  const auto main = [] {
    const Pair pair;
    TaskGroup group;
    group.go([&] { must(pair.client.write("x")); });
    EXPECT_EQ(must(read_some(pair.server)), "x");
    group.wait();
    const std::uint64_t before = switches();
    for (int i = 0; i < 100; ++i) {
      must(pair.client.write("y"));
      while (!internal::RuntimeHost::is_ready(pair.server.native_handle(),
                                              internal::Direction::kRead)) {
      }
      EXPECT_EQ(must(read_some(pair.server)), "y");
    }
    EXPECT_EQ(switches(), before);
  };
  run(main, kOneThread);
}

TEST(LentDescriptor, KeepsItsRecordLocks) {
  const Pipe pipe;
  struct flock lock = {};
  lock.l_type = F_RDLCK;
  ASSERT_EQ(fcntl(pipe.ends[0], F_SETLK, &lock), 0);
  const auto wait = [&] {
    EXPECT_TRUE(fails(wait_readable(pipe.ends[0], now() + 1ms), Code::kDeadlineExceeded));
  };
  wait();
  run(wait, kOneThread);
  lock.l_type = F_WRLCK;
  ASSERT_EQ(fcntl(pipe.ends[1], F_OFD_GETLK, &lock), 0);
  EXPECT_EQ(lock.l_type, F_RDLCK);
}

TEST(LentDescriptor, TakesNoOtherWhileGoroutinesWaitOnIt) {
  const auto main = [] {
    const Pipe pipe;
    must(internal::current_poller());
    const int before = open_descriptors();
    TaskGroup group;
    for (int i = 0; i < kCrowd; ++i)
      group.go([&] { must(wait_readable(pipe.ends[0], soon_enough())); });
    until_all_park();
    EXPECT_EQ(open_descriptors(), before);
    pipe.put();
  };
  run(main, kOneThread);
}

TEST(LentDescriptor, MayBeASocketOfOursThatAnotherCallWaitsOn) {
  const auto main = [] {
    const Pair pair;
    pair.server.set_deadline(soon_enough());
    TaskGroup group;
    group.go([&] { EXPECT_EQ(must(read_some(pair.server)), "x"); });
    until_all_park();
    const int fd = pair.server.native_handle();
    EXPECT_TRUE(fails(wait_readable(fd, now() + 1ms), Code::kDeadlineExceeded));
    must(pair.client.write("x"));
    group.wait();
  };
  run(main, kOneThread);
}

TEST(LentDescriptor, OneWaitsEndOnAClosedNumberDoesNotEndAnothers) {
  const auto main = [] {
    const Pipe pipe;
    const Pipe readable;
    readable.put();
    std::array<TaskGroup, 2> waits;
    for (TaskGroup& wait : waits) {
      wait.go([&](const std::stop_token& stop) {
        EXPECT_TRUE(fails(wait_readable(pipe.ends[0], kNever, stop), Code::kCancelled));
      });
    }
    until_all_park();
    dup2(readable.ends[0], pipe.ends[0]);
    waits[0].request_stop();
    until_all_park();
  };
  run(main, kOneThread);
}

TEST(LentDescriptor, AWaitOnAClosedNumberNeitherHearsNorHindersItsNextFile) {
  const auto main = [] {
    const Pipe first;
    const Pipe second;
    const int fd = first.ends[0];
    for (const bool old_wait_ends_first : {true, false}) {
      const Pipe next;
      dup2(second.ends[0], fd);
      TaskGroup old_wait;
      old_wait.go([&](const std::stop_token& stop) {
        EXPECT_TRUE(fails(wait_readable(fd, kNever, stop), Code::kCancelled));
      });
      until_all_park();
      dup2(next.ends[0], fd);
      TaskGroup new_wait;
      new_wait.go([&] { must(wait_readable(fd, soon_enough())); });
      until_all_park();
      if (old_wait_ends_first) old_wait.request_stop();
      until_all_park();
      next.put();
      new_wait.wait();
    }
  };
  run(main, kOneThread);
}

}  // namespace
}  // namespace weft::net
