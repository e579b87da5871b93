#include "weft/base/os/cpu_limit.h"

#include <gtest/gtest.h>

#include <array>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <locale>
#include <string>

namespace weft::internal {
namespace {

// A mock /proc and /sys.
class CpuLimit : public testing::Test {
 public:
  void SetUp() override { ASSERT_NE(mkdtemp(root.data()), nullptr); }
  void TearDown() override { std::filesystem::remove_all(root); }

  void write(const std::string& path, const std::string& text) const {
    std::filesystem::create_directories(std::filesystem::path(root + path).parent_path());
    std::ofstream(root + path, std::ios::app) << text << '\n';
  }
  void member_of(const std::string& line) const { write("/proc/self/cgroup", line); }
  void mount(const std::string& subtree, const std::string& point, const std::string& tail) const {
    write("/proc/self/mountinfo",
          "30 24 0:26 " + subtree + " " + point + " rw,nosuid shared:4 master:1 - " + tail);
  }
  void v2(const std::string& path, const std::string& subtree = "/") const {
    member_of("0::" + path);
    mount(subtree, "/cg", "cgroup2 cgroup2 rw,nsdelegate");
  }
  void v1_quota(const std::string& folder, const std::string& quota) const {
    write(folder + "/cpu.cfs_quota_us", quota);
    write(folder + "/cpu.cfs_period_us", "100000");
  }
  std::optional<int> limit() const { return cgroup_cpu_limit(root); }

  std::string root = testing::TempDir() + "cpu_limit_XXXXXX";
};

TEST_F(CpuLimit, ParentWithTwoCpusLimitsALeafWithNone) {
  v2("/pod/leaf");
  write("/cg/pod/leaf/cpu.max", "max 100000");
  EXPECT_EQ(limit(), std::nullopt);
  write("/cg/pod/cpu.max", "200000 100000");
  EXPECT_EQ(limit(), 2);
}

TEST_F(CpuLimit, TightestAncestorWinsAndSiblingsDoNotCount) {
  v2("/a/b/c");
  write("/cg/a/cpu.max", "800000 100000");
  write("/cg/a/b/cpu.max", "150000 50000");
  write("/cg/a/b/c/cpu.max", "500000 100000");
  write("/cg/a/other/cpu.max", "100000 100000");
  EXPECT_EQ(limit(), 3);
}

TEST_F(CpuLimit, FractionsRoundUp) {
  v2("/a");
  write("/cg/a/cpu.max", "200001 100000");
  EXPECT_EQ(limit(), 3);
  write("/cg/cpu.max", "1000 100000");
  EXPECT_EQ(limit(), 1);
}

TEST_F(CpuLimit, VersionOneUsesTheCpuControllerAndNotCpuset) {
  member_of("5:cpuset:/other");
  member_of("4:cpu,cpuacct:/pod/leaf");
  v2("/");  // A hybrid system has both.
  mount("/", "/cpuset", "cgroup cgroup rw,cpuset");
  mount("/", "/cpu", "cgroup cgroup rw,cpu,cpuacct");
  v1_quota("/cpuset/pod", "100000");
  v1_quota("/cpu/other", "100000");
  v1_quota("/cpu/pod/leaf", "-1");
  EXPECT_EQ(limit(), std::nullopt);
  v1_quota("/cpu/pod", "400000");
  EXPECT_EQ(limit(), 4);
}

TEST_F(CpuLimit, ContainerSeesOnlyItsSubtree) {
  v2("/docker/abc/job", "/docker/abc");
  mount("/docker/ab", "/neighbour", "cgroup2 cgroup2 rw");
  write("/neighbour/cpu.max", "100000 100000");
  write("/cg/job/cpu.max", "700000 100000");
  EXPECT_EQ(limit(), 7);
  write("/cg/cpu.max", "600000 100000");
  EXPECT_EQ(limit(), 6);
}

TEST_F(CpuLimit, GroupOutsideTheNamespaceHasNoKnownLimit) {
  v2("/../other");
  write("/cg/cpu.max", "100000 100000");
  EXPECT_EQ(limit(), std::nullopt);
}

TEST_F(CpuLimit, PathsMayHoldSpacesColonsAndDots) {
  member_of("0::/my pod/..a:b");
  mount("/my\\040pod", "/c\\040g", "cgroup2 cgroup2 rw");
  write("/c g/..a:b/cpu.max", "500000 100000");
  EXPECT_EQ(limit(), 5);
}

TEST_F(CpuLimit, JunkIsNoLimit) {
  EXPECT_EQ(limit(), std::nullopt);
  write("/proc/self/mountinfo", "junk\n\n1 2 3 - cgroup2\n1 2 3 / /cg\\04");
  member_of("0::no-slash");
  member_of("junk");
  v2("/a/b/c/d/e");
  write("/cg/a/cpu.max", "");
  write("/cg/a/b/cpu.max", "100000 0");
  write("/cg/a/b/c/cpu.max", "-5 100000");
  write("/cg/a/b/c/d/cpu.max", "100000");
  write("/cg/a/b/c/d/e/cpu.max", "99999999999999999999999 100000");
  EXPECT_EQ(limit(), std::nullopt);
  write("/cg/cpu.max", "900000 100000");
  EXPECT_EQ(limit(), 9);
}

TEST_F(CpuLimit, QuotaCapsTheAffinityMaskAndNeverRaisesIt) {
  const int mask = usable_cpus(root);
  EXPECT_GE(mask, 1);
  v2("/a");
  write("/cg/a/cpu.max", "9000000000000000000 1");
  EXPECT_EQ(usable_cpus(root), mask);
  write("/cg/cpu.max", "50000 100000");
  EXPECT_EQ(usable_cpus(root), 1);
}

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

class CpuLimitInAnyLocale : public CpuLimit {
 protected:
  std::optional<int> limit_in(const std::locale& locale) const {
    const std::locale before = std::locale::global(locale);
    const std::optional<int> limit = CpuLimit::limit();
    std::locale::global(before);
    return limit;
  }

  void expect_limit(int cpus) const {
    EXPECT_EQ(limit_in(std::locale::classic()), cpus);
    EXPECT_EQ(limit_in({std::locale::classic(), new Grouping(' ')}), cpus);
    EXPECT_EQ(limit_in({std::locale::classic(), new Grouping('\n')}), cpus);
    EXPECT_EQ(limit_in(splitting_at_slashes()), cpus);
  }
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
