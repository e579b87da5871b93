// How weft's signal handlers share a signal with each other and with the program's.

#include "weft/base/os/signals.h"

#include <gtest/gtest.h>
#include <pthread.h>

#include <atomic>
#include <csignal>
#include <optional>
#include <thread>

namespace weft::internal {
namespace {

using Role = SignalHandler::Role;

// Its default action would end the test.
constexpr int kSignal = SIGUSR1;

std::atomic<int> program_calls;
std::atomic<int> filter_calls;

void count_for_program(int /*signal*/) { ++program_calls; }
bool take(const siginfo_t& /*info*/) { return true; }
bool leave(const siginfo_t& /*info*/) { return false; }
bool count_and_leave(const siginfo_t& /*info*/) {
  ++filter_calls;
  return false;
}

void handle_in_program(void (*handler)(int), int flags) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = flags;
  sigaction(kSignal, &action, nullptr);
}

bool restarts_system_calls() {
  struct sigaction action{};
  sigaction(kSignal, nullptr, &action);
  return (action.sa_flags & SA_RESTART) != 0;
}

class SharedSignal : public testing::Test {
 protected:
  void SetUp() override {
    handle_in_program(SIG_DFL, 0);
    program_calls = 0;
    filter_calls = 0;
  }
};

TEST_F(SharedSignal, WatcherSeesNothingThatATakerTakesThoughItCameFirst) {
  const SignalHandler watcher(kSignal, count_and_leave, Role::kWatcher);
  raise(kSignal);
  const SignalHandler taker(kSignal, take);
  raise(kSignal);
  EXPECT_EQ(filter_calls, 1);
}

TEST_F(SharedSignal, OneThatEndsItsWatchHasNoDefaultAction) {
  static std::atomic<bool> watch_ended;
  watch_ended = false;
  const auto stay_until_it_ends = [](const siginfo_t& /*info*/) {
    ++filter_calls;
    while (!watch_ended) std::this_thread::yield();
    return false;
  };
  const SignalHandler other(kSignal, leave);
  std::optional<SignalHandler> watcher(std::in_place, kSignal, stay_until_it_ends, Role::kWatcher);
  const std::jthread ender([&] {
    while (filter_calls == 0) std::this_thread::yield();
    watcher.reset();
    watch_ended = true;
  });
  raise(kSignal);
  EXPECT_TRUE(watch_ended);
}

TEST_F(SharedSignal, InterruptsSystemCallsOnlyIfTheProgramsHandlerDid) {
  const auto restarts_with = [](Role role, void (*handler)(int), int flags) {
    handle_in_program(handler, flags);
    const SignalHandler ours(kSignal, leave, role);
    return restarts_system_calls();
  };
  EXPECT_FALSE(restarts_with(Role::kWatcher, count_for_program, 0));
  EXPECT_TRUE(restarts_with(Role::kWatcher, count_for_program, SA_RESTART));
  EXPECT_TRUE(restarts_with(Role::kWatcher, SIG_DFL, 0));
  EXPECT_TRUE(restarts_with(Role::kTaker, count_for_program, 0));
}

TEST_F(SharedSignal, InterruptsNoSystemCallWhileATakerLives) {
  handle_in_program(count_for_program, 0);
  const SignalHandler watcher(kSignal, leave, Role::kWatcher);
  {
    const SignalHandler taker(kSignal, leave);
    EXPECT_TRUE(restarts_system_calls());
  }
  EXPECT_FALSE(restarts_system_calls());
}

TEST_F(SharedSignal, ReachesTheNewestHandlerHoweverOftenOursWasReplaced) {
  for (int i = 1; i <= 10; ++i) {
    handle_in_program(count_for_program, 0);
    const SignalHandler ours(kSignal, leave);
    raise(kSignal);
    EXPECT_EQ(program_calls, i);
    handle_in_program(SIG_DFL, 0);
  }
}

// A handler that leaves by longjmp relies on this.
TEST_F(SharedSignal, IsUnblockedForAHandlerThatAskedForThat) {
  const auto count_if_unblocked = [](int signal) {
    sigset_t mask;
    pthread_sigmask(SIG_BLOCK, nullptr, &mask);
    if (sigismember(&mask, signal) == 0) ++program_calls;
  };
  for (const int flags : {0, SA_NODEFER}) {
    handle_in_program(count_if_unblocked, flags);
    const SignalHandler ours(kSignal, leave);
    raise(kSignal);
    EXPECT_EQ(program_calls, flags == 0 ? 0 : 1);
  }
}

TEST_F(SharedSignal, ReachesEachHandlerOnceWhenOursIsInTheChainTwice) {
  static struct sigaction covered;
  static std::atomic<int> library_calls;
  library_calls = 0;
  struct sigaction library{};
  library.sa_flags = SA_SIGINFO;
  library.sa_sigaction = [](int signal, siginfo_t* info, void* context) {
    ++library_calls;
    covered.sa_sigaction(signal, info, context);
  };

  handle_in_program(count_for_program, 0);
  {
    const SignalHandler first(kSignal, leave);
    sigaction(kSignal, &library, &covered);
  }
  raise(kSignal);
  {
    const SignalHandler second(kSignal, count_and_leave);
    raise(kSignal);
  }
  raise(kSignal);
  EXPECT_EQ(filter_calls, 1);
  EXPECT_EQ(library_calls, 3);
  EXPECT_EQ(program_calls, 3);
}

}  // namespace
}  // namespace weft::internal
