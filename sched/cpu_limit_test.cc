// The quota is read alike whatever the global locale. policy_test.cc has the cgroups' layouts.

#include "weft/sched/cpu_limit.h"

#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <locale>
#include <string>

namespace weft::internal {
namespace {

class Grouping : public std::numpunct<char> {
 public:
  explicit Grouping(char separator) : separator_(separator) {}

 private:
  char do_thousands_sep() const override { return separator_; }
  std::string do_grouping() const override { return "\3"; }

  char separator_;
};

// As programs make to read fields with >>: a slash is white space, and a space is not.
std::locale splitting_at_slashes() {
  static std::array<std::ctype_base::mask, std::ctype<char>::table_size> classes{};
  classes['/'] = std::ctype_base::space;
  return {std::locale::classic(), new std::ctype<char>(classes.data())};
}

class CpuLimitInAnyLocale : public testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(mkdtemp(root_.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root_); }

  void write(const std::string& path, const char* line) const {
    std::filesystem::create_directories(std::filesystem::path(root_ + path).parent_path());
    std::ofstream(root_ + path) << line << '\n';
  }

  std::optional<int> limit_in(const std::locale& locale) const {
    const std::locale before = std::locale::global(locale);
    const std::optional<int> limit = cgroup_cpu_limit(root_);
    std::locale::global(before);
    return limit;
  }

  void expect_limit(int cpus) const {
    EXPECT_EQ(limit_in(std::locale::classic()), cpus);
    EXPECT_EQ(limit_in({std::locale::classic(), new Grouping(' ')}), cpus);
    EXPECT_EQ(limit_in({std::locale::classic(), new Grouping('\n')}), cpus);
    EXPECT_EQ(limit_in(splitting_at_slashes()), cpus);
  }

 private:
  std::string root_ = testing::TempDir() + "cpu_limit_XXXXXX";
};

TEST_F(CpuLimitInAnyLocale, IsTheSameUnderV2) {
  write("/proc/self/cgroup", "0::/job");
  write("/proc/self/mountinfo", "41 7 0:33 / /groups rw - cgroup2 none rw");
  write("/groups/job/cpu.max", "150000 50000");
  expect_limit(3);
}

TEST_F(CpuLimitInAnyLocale, IsTheSameUnderV1) {
  write("/proc/self/cgroup", "2:cpu:/job");
  write("/proc/self/mountinfo", "41 7 0:33 / /groups rw - cgroup none rw,cpu");
  write("/groups/job/cpu.cfs_quota_us", "250000");
  write("/groups/job/cpu.cfs_period_us", "50000");
  expect_limit(5);
}

}  // namespace
}  // namespace weft::internal
