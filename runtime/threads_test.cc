// What the program can see of the threads that a runtime makes and ends.

#include <gtest/gtest.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <latch>

#include "weft/runtime/runtime.h"
#include "weft/runtime/test_support.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;

// Returns once the child has asked to be killed when its parent ends. It then waits for a signal.
pid_t start_dependent_child() {
  const pid_t child = fork();
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    raise(SIGSTOP);
    _exit(0);
  }
  EXPECT_EQ(waitpid(child, nullptr, WUNTRACED), child);
  return child;
}

TEST(IdleThread, RetiresOnlyOnceItsChildrenHaveGone) {
  constexpr int kBlocked = 12;
  std::array<pid_t, kBlocked / 2> children{};
  Runtime runtime({.procs = 1, .idle_release = 10ms});
  std::latch each_has_a_thread(kBlocked);
  const auto block = [&](std::size_t i) {
    blocking([&] {
      each_has_a_thread.arrive_and_wait();
      if (i < children.size()) children[i] = start_dependent_child();
    });
  };
  runtime.run([&] { go_and_wait(kBlocked, block); });

  const auto at_most = [&](int threads) {
    return eventually([&] { return runtime.stats().threads <= threads; });
  };
  EXPECT_TRUE(at_most(kBlocked / 2 + 2));
  for (const pid_t child : children) {
    int status = -1;
    kill(child, SIGCONT);
    EXPECT_EQ(waitpid(child, &status, 0), child);
    EXPECT_EQ(status, 0);
  }
  EXPECT_TRUE(at_most(3));
}

}  // namespace
}  // namespace weft::internal
