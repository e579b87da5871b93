#include "weft/sched/parking.h"

#include <gtest/gtest.h>

#include <atomic>
#include <chrono>
#include <thread>
#include <vector>

namespace weft {
namespace {

using std::chrono_literals::operator""ms;

bool no_work() { return false; }

void await_sleepers(const Parking& parking, int count) {
  while (parking.sleeping() != count) std::this_thread::yield();
}

TEST(Parking, RefusesAPoolWithNoWorkers) { EXPECT_DEATH(Parking(0), "at least one worker"); }

TEST(Parking, AtMostHalfOfTheBusyWorkersSpin) {
  Parking parking(4);
  Parking::Worker first(parking);
  Parking::Worker second(parking);
  Parking::Worker third(parking);
  EXPECT_TRUE(first.try_spin());
  EXPECT_TRUE(second.try_spin());
  EXPECT_FALSE(third.try_spin());
  EXPECT_TRUE(first.try_spin());
  EXPECT_EQ(parking.spinning(), 2);

  first.found_work();
  first.found_work();
  EXPECT_EQ(parking.spinning(), 1);
  EXPECT_TRUE(third.try_spin());
}

TEST(Parking, LastLookTurnsTheWorkerIntoASpinner) {
  Parking parking(1);
  Parking::Worker worker(parking);
  EXPECT_TRUE(worker.park([] { return true; }));
  EXPECT_EQ(parking.spinning(), 1);
  EXPECT_EQ(parking.sleeping(), 0);
}

TEST(Parking, DeadlineEndsTheSleepAndNeverEarly) {
  Parking parking(1);
  Parking::Worker worker(parking);
  const TimePoint deadline = std::chrono::steady_clock::now() + 2ms;
  EXPECT_TRUE(worker.park(no_work, deadline));
  EXPECT_GE(std::chrono::steady_clock::now(), deadline);
  EXPECT_EQ(parking.spinning(), 0);
  EXPECT_EQ(parking.sleeping(), 0);
}

TEST(Parking, SubmitsWakeNobodyUntilTheSpinnerFindsWork) {
  Parking parking(2);
  const std::jthread sleeper([&] { EXPECT_TRUE(Parking::Worker(parking).park(no_work)); });
  await_sleepers(parking, 1);

  Parking::Worker spinner(parking);
  EXPECT_TRUE(spinner.try_spin());
  for (int i = 0; i < 1000; ++i) parking.notify();
  EXPECT_EQ(parking.wakeups(), 0U);
  spinner.found_work();
  EXPECT_EQ(parking.wakeups(), 1U);
}

TEST(Parking, ShutdownEndsPresentAndFutureParks) {
  constexpr int kSleepers = 3;
  Parking parking(kSleepers + 1);
  std::vector<std::jthread> sleepers;
  sleepers.reserve(kSleepers);
  for (int i = 0; i < kSleepers; ++i) {
    sleepers.emplace_back([&] { EXPECT_FALSE(Parking::Worker(parking).park(no_work)); });
  }
  await_sleepers(parking, kSleepers);
  parking.shutdown();
  EXPECT_FALSE(Parking::Worker(parking).park([] { return true; }));
}

// Each submitter waits for its job before the next, so that workers keep running dry just as a job
// arrives. A lost wake-up hangs the test.
TEST(Parking, NoJobIsStrandedUnderStress) {
  constexpr int kWorkers = 4;
  constexpr int kJobs = 2000;
  struct Mailbox {
    std::atomic<bool> full = false;
    internal::Event done;
    int runs = 0;
  };
  Parking parking(kWorkers);
  std::vector<Mailbox> mailboxes(2);

  const auto work = [&] {
    Parking::Worker self(parking);
    do {
      for (Mailbox& mailbox : mailboxes) {
        if (!self.try_spin() || !mailbox.full.exchange(false, std::memory_order_acquire)) continue;
        self.found_work();
        ++mailbox.runs;
        mailbox.done.post();
      }
    } while (self.park([&] { return mailboxes[0].full.load() || mailboxes[1].full.load(); }));
  };
  const auto submit = [&](Mailbox& mailbox) {
    for (int job = 1; job <= kJobs; ++job) {
      mailbox.full.store(true, std::memory_order_release);
      parking.notify();
      mailbox.done.wait();
      ASSERT_EQ(mailbox.runs, job);
    }
  };

  std::vector<std::jthread> workers(kWorkers);
  for (std::jthread& worker : workers) worker = std::jthread(work);
  {
    const std::jthread other([&] { submit(mailboxes[0]); });
    submit(mailboxes[1]);
  }
  parking.shutdown();
  workers.clear();
  EXPECT_EQ(parking.spinning(), 0);
  EXPECT_EQ(parking.sleeping(), 0);
}

}  // namespace
}  // namespace weft
