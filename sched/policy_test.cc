// The parts of the scheduler that need no second thread.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <deque>
#include <filesystem>
#include <fstream>
#include <numeric>
#include <random>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "weft/sched/cpu_limit.h"
#include "weft/sched/deadline_heap.h"
#include "weft/sched/slice_watch.h"
#include "weft/sched/steal_order.h"

namespace weft::internal {
namespace {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""us;

// `drift` is how far deadlines move on with each step: with none they arrive in any order, and
// with much they arrive almost sorted.
void compare_with_sorted_set(int drift) {
  std::mt19937 random(static_cast<unsigned>(drift));
  std::deque<DeadlineNode> nodes;
  std::set<std::pair<TimePoint, DeadlineNode*>> sorted;
  DeadlineHeap heap;
  constexpr int kGrowingSteps = 4000;
  for (int step = 0; step < kGrowingSteps || !sorted.empty(); ++step) {
    const TimePoint deadline(Duration(step * drift + static_cast<int>(random() % 100)));
    if (step < kGrowingSteps && (sorted.empty() || random() % 5 < 3)) {
      heap.push(nodes.emplace_back(deadline));
      sorted.emplace(deadline, &nodes.back());
    } else {
      const auto anywhere = std::next(sorted.begin(), static_cast<long>(random() % sorted.size()));
      DeadlineNode* node = random() % 2 == 0 ? heap.top() : anywhere->second;
      heap.remove(*node);
      ASSERT_EQ(sorted.erase({node->deadline(), node}), 1U);
    }
    ASSERT_EQ(heap.top() == nullptr, sorted.empty());
    if (!sorted.empty()) {
      ASSERT_EQ(heap.top()->deadline(), sorted.begin()->first);
    }
  }
}

TEST(DeadlineHeap, AgreesWithASortedSet) {
  for (const int drift : {0, 1, 30, 200, -5}) compare_with_sorted_set(drift);
}

// Each node is on another stack, so those that a call writes to are what it costs.
TEST(DeadlineHeap, NoSingleCallChangesMoreThanAFewNodesForEachLevel) {
  constexpr int kLevels = 10;
  using Bytes = std::array<std::byte, sizeof(DeadlineNode)>;
  for (const int drift : {0, -1000, 20}) {
    std::mt19937 random(1);
    std::deque<DeadlineNode> nodes;
    std::vector<Bytes> before;
    DeadlineHeap heap;
    const auto count_changed = [&] {
      before.resize(nodes.size());
      int changed = 0;
      for (std::size_t i = 0; i < nodes.size(); ++i) {
        if (std::memcmp(&before[i], &nodes[i], sizeof(Bytes)) != 0) ++changed;
        std::memcpy(&before[i], &nodes[i], sizeof(Bytes));
      }
      return changed;
    };
    for (int i = 0; i < 1 << kLevels; ++i) {
      heap.push(nodes.emplace_back(TimePoint(Duration(i * drift + random() % 1000))));
      ASSERT_LE(count_changed(), 4 * kLevels);
    }
    for (std::size_t i = 0; i < nodes.size(); i += 2) {
      heap.remove(nodes[i]);
      ASSERT_LE(count_changed(), 4 * kLevels);
    }
    while (DeadlineNode* top = heap.top()) {
      heap.remove(*top);
      ASSERT_LE(count_changed(), 4 * kLevels);
    }
  }
}

std::vector<std::uint32_t> victims(std::uint32_t count) {
  std::vector<std::uint32_t> visited;
  for (StealOrder order(count); !order.done();) visited.push_back(order.next());
  return visited;
}

TEST(StealOrder, VisitsEachProcessorOnce) {
  for (const std::uint32_t count : {1, 2, 3, 4, 6, 7, 30, 64, 210, 1024}) {
    std::vector<std::uint32_t> all(count);
    std::iota(all.begin(), all.end(), 0);
    for (int round = 0; round < 20; ++round) {
      std::vector<std::uint32_t> visited = victims(count);
      std::ranges::sort(visited);
      ASSERT_EQ(visited, all);
    }
  }
}

TEST(StealOrder, UsesEveryStartAndStride) {
  std::set<std::vector<std::uint32_t>> orders;
  for (int round = 0; round < 2000; ++round) orders.insert(victims(5));
  EXPECT_EQ(orders.size(), 5U * 4U);
}

using Verdict = SliceWatch::Verdict;

// A P whose task is running while other work waits, and the thread that holds it.
class SliceWatchTest : public testing::Test {
 public:
  Duration cpu_time() const {
    ++probes;
    return cpu;
  }
  ThreadState state() const { return thread_state; }

  // Looks after `wall` has passed, of which the thread computed for `used`.
  Verdict after(Duration wall, Duration used) {
    sight.now += wall;
    cpu += used;
    judgement = watch.judge(sight, *this);
    return judgement.verdict;
  }

  void SetUp() override { ASSERT_EQ(after(0ms, 0ms), Verdict::kLeave); }

  SliceWatch watch;
  SliceWatch::Sight sight{.now = TimePoint(std::chrono::hours(1)),
                          .in_task = true,
                          .work_waits = true,
                          .wanted = true,
                          .patience = 2ms};
  SliceWatch::Judgement judgement;
  Duration cpu{};
  ThreadState thread_state = ThreadState::kRunnable;
  mutable int probes = 0;
};

TEST_F(SliceWatchTest, AsksAtTheEndOfTheSliceAndTakesWhenPatienceRunsOut) {
  EXPECT_EQ(after(9ms, 9ms), Verdict::kLeave);
  EXPECT_EQ(judgement.again_by, sight.now + 1ms);
  EXPECT_EQ(after(1ms, 1ms), Verdict::kAsk);
  EXPECT_EQ(judgement.again_by, sight.now + 2ms);
  EXPECT_EQ(after(1ms, 1ms), Verdict::kAsk);
  EXPECT_EQ(after(1ms, 1ms), Verdict::kTakeComputing);
}

TEST_F(SliceWatchTest, DescheduledIsNotBlocked) {
  for (int look = 0; look < 100; ++look) EXPECT_EQ(after(10ms, 0ms), Verdict::kAsk);
}

TEST_F(SliceWatchTest, SleepingThreadLosesAWantedProcessorAtTheSecondLook) {
  thread_state = ThreadState::kAsleep;
  EXPECT_EQ(after(20us, 0us), Verdict::kTakeBlocked);
}

TEST_F(SliceWatchTest, ThreadThatMostlyComputesIsNotBlocked) {
  thread_state = ThreadState::kAsleep;
  EXPECT_EQ(after(1ms, 600us), Verdict::kLeave);
}

TEST_F(SliceWatchTest, ThreadInsideTheRuntimeIsNotBlocked) {
  thread_state = ThreadState::kAsleep;
  sight.in_task = false;
  EXPECT_EQ(after(1ms, 0ms), Verdict::kLeave);
}

TEST_F(SliceWatchTest, UnwantedProcessorLeavesASleepingThreadOnlyAfterASlice) {
  thread_state = ThreadState::kAsleep;
  sight.work_waits = sight.wanted = false;
  probes = 0;
  EXPECT_EQ(after(9ms, 0ms), Verdict::kLeave);
  EXPECT_EQ(probes, 0);
  EXPECT_EQ(after(1ms, 0ms), Verdict::kTakeBlocked);
}

TEST_F(SliceWatchTest, LoopKeepsItsProcessorWhileNobodyNeedsIt) {
  sight.work_waits = sight.wanted = false;
  for (int look = 0; look < 5; ++look) EXPECT_EQ(after(10ms, 10ms), Verdict::kLeave);
  sight.work_waits = true;  // But another P is free to take that work.
  for (int look = 0; look < 5; ++look) EXPECT_EQ(after(10ms, 10ms), Verdict::kAsk);
}

TEST_F(SliceWatchTest, TasksThatShareASliceAreAskedButNeverForced) {
  for (int look = 0; look < 5; ++look) {
    ++sight.run;
    EXPECT_EQ(after(10ms, 10ms), Verdict::kAsk);
  }
  ++sight.slice;
  EXPECT_EQ(after(10ms, 10ms), Verdict::kLeave);
}

TEST_F(SliceWatchTest, DeclaredCallLosesItsProcessorOnlyIfItIsSlow) {
  for (int look = 0; look < 5; ++look) {
    ++sight.call;
    EXPECT_EQ(after(100us, 100us), Verdict::kLeave);
  }
  EXPECT_EQ(after(100us, 100us), Verdict::kTakeBlocked);
}

TEST_F(SliceWatchTest, WithoutProcOnlyAStoppedClockMeansBlocked) {
  thread_state = ThreadState::kUnknown;
  EXPECT_EQ(after(1ms, 1us), Verdict::kLeave);
  EXPECT_EQ(after(1ms, 0us), Verdict::kTakeBlocked);
}

TEST(Patience, GrowsOnlyPastAFewPreemptedThreadsForEachProcessor) {
  EXPECT_EQ(patience(8, 2), patience(0, 2));
  EXPECT_GT(patience(10, 2), patience(8, 2));
  EXPECT_GT(patience(100, 2), patience(10, 2));
}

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

}  // namespace
}  // namespace weft::internal
