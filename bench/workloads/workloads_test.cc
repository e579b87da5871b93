// Runs the workload program at a small size. The checksums are worked out here, independently.

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <cstdint>
#include <cstdio>
#include <sstream>
#include <string>

namespace {

struct Outcome {
  int status = -1;
  std::string output;
};

Outcome run(int procs, const std::string& arguments) {
  const std::string command = "WEFT_MAXPROCS=" + std::to_string(procs) +
                              " bench/workloads/workloads " + arguments + " 2>&1";
  Outcome outcome;
  std::FILE* pipe = popen(command.c_str(), "r");  // NOLINT(cert-env33-c): our own command.
  if (pipe == nullptr) return outcome;
  for (int byte = 0; (byte = std::fgetc(pipe)) != EOF;) outcome.output += static_cast<char>(byte);
  const int status = pclose(pipe);
  if (WIFEXITED(status)) outcome.status = WEXITSTATUS(status);
  return outcome;
}

constexpr std::int64_t sum_below(std::int64_t count) { return count * (count - 1) / 2; }

void expect_checksum(int procs, const std::string& workload, int divisor, std::int64_t expected) {
  const Outcome outcome = run(procs, workload + " " + std::to_string(divisor));
  SCOPED_TRACE(std::to_string(procs) + " Ps: " + outcome.output);
  EXPECT_EQ(outcome.status, 0);
  std::string name;
  double figure = 0;
  std::string unit;
  std::string checksum;
  std::istringstream(outcome.output) >> name >> figure >> unit >> checksum;
  EXPECT_EQ(name, workload);
  EXPECT_EQ(checksum, "checksum=" + std::to_string(expected));
}

TEST(Workloads, EachDoesAllOfItsWork) {
  for (const int procs : {1, 2}) {
    expect_checksum(procs, "spawn", 2000, 500);
    expect_checksum(procs, "skynet", 10'000, sum_below(100));
    expect_checksum(procs, "pingpong", 1000, 1000);
    expect_checksum(procs, "yield", 2000, 1000);
    expect_checksum(procs, "mpmc", 1000, sum_below(4000));
    expect_checksum(procs, "select", 1000, sum_below(1600));
    expect_checksum(procs, "sieve", 200, 1060);  // The sum of the primes below 100.
    expect_checksum(procs, "mutex", 1000, 10'000);
    expect_checksum(procs, "timers", 1000, 1000);
    expect_checksum(procs, "blocked", 25, 8);
    expect_checksum(procs, "declared", 100, 320);
    expect_checksum(procs, "hogs", 20, std::int64_t{4} * procs);
    expect_checksum(procs, "parked", 10'000, 100);
  }
}

TEST(Workloads, BadArgumentsAreRefused) {
  for (const char* arguments : {"", "nosuch", "spawn 0", "spawn 1x", "spawn 1 1"}) {
    const Outcome outcome = run(1, arguments);
    EXPECT_EQ(outcome.status, 2) << arguments;
    EXPECT_NE(outcome.output.find("NAME is one of spawn"), std::string::npos) << outcome.output;
  }
}

}  // namespace
