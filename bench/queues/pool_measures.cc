// The measures of a queue inside a thread pool.

#include <algorithm>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#include "weft/base/event.h"
#include "weft/bench/queues/measures.h"
#include "weft/bench/queues/pool.h"
#include "weft/bench/queues/rig.h"

namespace weft::bench {
namespace {

using std::chrono::milliseconds;

// A chain of dependent multiplications. Unlike a wait for the clock, it needs a core throughout.
[[gnu::noinline]] void compute(std::int64_t steps) {
  std::uint64_t state = 1;
  for (std::int64_t i = 0; i < steps; ++i) {
    state = state * state + 1;
    asm volatile("" : "+r"(state));
  }
}

std::int64_t steps_for(Nanoseconds job) {
  static constexpr std::int64_t kTrialSteps = 100'000;
  static const Nanoseconds trial_time = [] {
    Nanoseconds best = Nanoseconds::max();
    for (int trial = 0; trial < 50; ++trial) {
      const Clock::time_point start = Clock::now();
      compute(kTrialSteps);
      best = std::min<Nanoseconds>(best, Clock::now() - start);
    }
    return best;
  }();
  return job * kTrialSteps / trial_time;
}

enum class Shape : std::uint8_t {
  kForkJoin,  // Each inner node spawns its two children.
  kFanOut,    // The root spawns every leaf.
};

// Rounds of jobs, which are the leaves of a binary tree. Node 1 is the root, and node n has the
// children 2n and 2n + 1. Finished jobs join up the tree, so that no one counter is fought over.
class Rounds final : Pool::Runner {
 public:
  Rounds(const Design& design, int threads, Nanoseconds job, Shape shape)
      : shape_(shape),
        steps_(steps_for(job)),
        leaves_(leaves_for(threads, job)),
        sample_every_(job < std::chrono::microseconds(10) ? 31 : 1),
        nodes_(2 * leaves_),
        logs_(static_cast<std::size_t>(threads)),
        pool_(design, threads, *this) {}

  // Runs one round after another, until one ends after `deadline`. Returns how long that took.
  Nanoseconds run_until(Clock::time_point deadline) {
    deadline_ = deadline;
    const Clock::time_point start = Clock::now();
    submitted_ = start;
    pool_.submit(&nodes_[1]);
    finished_.wait();
    return end_ - start;
  }

  // From the submission of the last run_until() to the start of its last round.
  Nanoseconds wake_latency() const { return round_start_ - submitted_; }
  Nanoseconds cpu_time() { return pool_.cpu_time(); }

  Result finish(Nanoseconds elapsed) {
    pool_.stop();
    Result result;
    result.elapsed = elapsed;
    Samples latencies;
    for (const Log& log : logs_) {
      result.items += log.jobs;
      latencies.add(log.latencies);
    }
    result.items_match = result.items == rounds_ * leaves_;
    latencies.report(result);
    pool_.report(result);
    return result;
  }

 private:
  struct alignas(64) Node {
    std::atomic<unsigned> arrivals = 0;  // Odd while one child has finished and the other has not.
    Clock::time_point spawned;           // Zero unless this node is sampled.
  };

  struct alignas(128) Log {
    std::uint64_t jobs = 0;
    int until_sample = 1;
    Samples latencies;
  };

  // About 2 ms of work for each thread, but no more jobs than a bounded peer can hold.
  static std::size_t leaves_for(int threads, Nanoseconds job) {
    const auto wanted = static_cast<std::size_t>(threads * (milliseconds(2) / job));
    return std::bit_floor(std::clamp<std::size_t>(wanted, 2, 4096));
  }

  void run(void* job, int worker) override {
    auto* node = static_cast<Node*>(job);
    const auto index = static_cast<std::size_t>(node - nodes_.data());
    if (index >= leaves_) {
      Log& log = logs_[static_cast<std::size_t>(worker)];
      if (node->spawned != Clock::time_point()) log.latencies.add(Clock::now() - node->spawned);
      compute(steps_);
      ++log.jobs;
      join(index, worker);
      return;
    }
    if (index == 1) round_start_ = Clock::now();
    const std::size_t first = shape_ == Shape::kFanOut ? leaves_ : 2 * index;
    const std::size_t count = shape_ == Shape::kFanOut ? leaves_ : 2;
    for (std::size_t child = first; child < first + count; ++child) spawn(child, worker);
  }

  void spawn(std::size_t index, int worker) {
    if (index >= leaves_) {
      int& until_sample = logs_[static_cast<std::size_t>(worker)].until_sample;
      const bool sampled = --until_sample == 0;
      if (sampled) until_sample = sample_every_;
      nodes_[index].spawned = sampled ? Clock::now() : Clock::time_point();
    }
    pool_.spawn(&nodes_[index], worker);
  }

  void join(std::size_t index, int worker) {
    for (index /= 2; index > 0; index /= 2) {
      if (nodes_[index].arrivals.fetch_add(1, std::memory_order_acq_rel) % 2 == 0) return;
    }
    ++rounds_;
    end_ = Clock::now();
    if (end_ < deadline_) {
      spawn(1, worker);
    } else {
      finished_.post();
    }
  }

  const Shape shape_;
  const std::int64_t steps_;
  const std::size_t leaves_;
  const int sample_every_;
  std::vector<Node> nodes_;
  std::vector<Log> logs_;

  // Whoever starts or ends a round has these to itself.
  alignas(128) std::uint64_t rounds_ = 0;
  Clock::time_point deadline_;
  Clock::time_point submitted_;
  Clock::time_point round_start_;
  Clock::time_point end_;
  internal::Event finished_;

  Pool pool_;
};

Result measure_rounds(const Design& design, Nanoseconds length, int threads, Nanoseconds job,
                      Shape shape) {
  Rounds rounds(design, threads, job, shape);
  return rounds.finish(rounds.run_until(Clock::now() + length));
}

}  // namespace

Result measure_fork_join(const Design& design, Nanoseconds length, int threads, Nanoseconds job) {
  return measure_rounds(design, length, threads, job, Shape::kForkJoin);
}

Result measure_fan_out(const Design& design, Nanoseconds length, int threads, Nanoseconds job) {
  return measure_rounds(design, length, threads, job, Shape::kFanOut);
}

Result measure_frames(const Design& design, Nanoseconds length, int threads, Nanoseconds job) {
  constexpr milliseconds kFrame(16);
  Rounds rounds(design, threads, job, Shape::kFanOut);
  Samples wakes;
  Samples bursts;
  Nanoseconds busy{0};
  Nanoseconds idle{0};
  Nanoseconds idle_cpu{0};
  const std::int64_t frames = std::max<std::int64_t>(length / kFrame, 3);
  for (std::int64_t frame = 0; frame < frames; ++frame) {
    const Clock::time_point start = Clock::now();
    const Nanoseconds burst = rounds.run_until(start);
    busy += burst;
    bursts.add(burst);
    wakes.add(rounds.wake_latency());

    const Nanoseconds cpu_before = rounds.cpu_time();
    const Clock::time_point gap_start = Clock::now();
    std::this_thread::sleep_until(std::max(start + kFrame, gap_start + milliseconds(1)));
    idle += Clock::now() - gap_start;
    idle_cpu += rounds.cpu_time() - cpu_before;
  }
  Result result = rounds.finish(busy);
  result.counters["frames"] = static_cast<double>(frames);
  result.counters["burst_p50_ns"] = bursts.percentile(50);
  result.counters["wake_p50_ns"] = wakes.percentile(50);
  result.counters["wake_max_ns"] = wakes.percentile(100);
  result.counters["idle_cpu"] = std::chrono::duration<double>(idle_cpu) / idle;
  return result;
}

}  // namespace weft::bench
