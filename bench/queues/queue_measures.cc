// The measures of a queue on its own, with no job between one operation and the next.

#include <algorithm>
#include <atomic>
#include <bit>
#include <cstdint>
#include <thread>
#include <utility>
#include <vector>

#include "weft/base/atomic.h"
#include "weft/bench/queues/measures.h"
#include "weft/bench/queues/rig.h"

namespace weft::bench {
namespace {

// One operation in this many is timed. It is prime, so that it keeps step with no block or segment.
constexpr int kSampleEvery = 127;

// What one thread did, on cache lines of its own.
struct alignas(128) Log {
  Tally in;
  Tally out;
  std::uint64_t steal_attempts = 0;
  std::uint64_t steals = 0;
  Samples latencies;
};

class Run {
 public:
  Run(const Design& design, int threads)
      : queues_(design, threads), logs_(static_cast<std::size_t>(threads)) {}

  Queue& queue(int thread) const { return queues_.of(thread); }
  Log& total() { return total_; }

  // Runs body(index, log) on each thread, and adds up the logs.
  template <typename Body>
  Result operator()(Body body) {
    Result result;
    result.elapsed = run_threads(static_cast<int>(logs_.size()), [&](int index) {
      body(index, logs_[static_cast<std::size_t>(index)]);
    });
    for (const Log& log : logs_) {
      total_.in.add(log.in);
      total_.out.add(log.out);
      total_.steal_attempts += log.steal_attempts;
      total_.steals += log.steals;
      total_.latencies.add(log.latencies);
    }
    result.items = total_.out.count;
    total_.out.add(queues_.drain());
    result.items_match = total_.in == total_.out;
    if (total_.latencies.size() > 0) total_.latencies.report(result);
    return result;
  }

 private:
  QueueSet queues_;
  std::vector<Log> logs_;
  Log total_;
};

void cycle_for(Nanoseconds length, Queue& queue, std::size_t depth, Log& log) {
  const std::size_t rounds = 10'000 / depth;
  const Clock::time_point end = Clock::now() + length;
  do {
    log.out.add(queue.cycle(depth, rounds));
    log.in.add(Tally{rounds * depth, rounds * (depth * (depth + 1) / 2)});
  } while (Clock::now() < end);
}

void spin_for(Nanoseconds pause) {
  if (pause == Nanoseconds(0)) return;
  const Clock::time_point end = Clock::now() + pause;
  while (Clock::now() < end) spin_hint();
}

// Spins at first, and then gives the core to whichever thread it is waiting for.
void back_off(int failures) {
  if (failures < 100) {
    spin_hint();
  } else {
    std::this_thread::yield();
  }
}

double ratio(std::uint64_t part, std::uint64_t whole) {
  return static_cast<double>(part) / static_cast<double>(std::max<std::uint64_t>(whole, 1));
}

// Producers and consumers on one queue. A window of credits bounds the backlog, so that the measure
// is one of passing items on and not of allocating. Credits move in lots, to cost next to nothing.
class Pipe {
 public:
  Pipe(Queue& queue, int producers) : queue_(queue), producers_(producers) {}

  void produce(Nanoseconds length, Log& log) {
    const Clock::time_point end = Clock::now() + length;
    for (int failures = 0; Clock::now() < end;) {
      if (backlog_.load() >= kWindow) {
        back_off(++failures);
        continue;
      }
      failures = 0;
      backlog_ += kSampleEvery;
      // The first of a lot is the time of its push; the rest are too small to be a time.
      push(static_cast<std::uintptr_t>(Nanoseconds(Clock::now().time_since_epoch()).count()), log);
      for (std::uintptr_t number = 1; number < kSampleEvery; ++number) push(number, log);
    }
    --producers_;
  }

  void consume(Log& log) {
    int owed = 0;
    for (int failures = 0; failures == 0 || producers_.load() > 0;) {
      const void* item = queue_.pop();
      if (item == nullptr) {
        if (++failures == 100) backlog_ -= std::exchange(owed, 0);
        back_off(failures);
        continue;
      }
      failures = 0;
      log.out.add(item);
      if (const auto number = std::bit_cast<std::intptr_t>(item); number >= kSampleEvery) {
        log.latencies.add(Clock::now().time_since_epoch() - Nanoseconds(number));
      }
      if (++owed == kSampleEvery) backlog_ -= std::exchange(owed, 0);
    }
  }

 private:
  static constexpr int kWindow = 4096;

  void push(std::uintptr_t number, Log& log) {
    queue_.push(numbered_item(number));
    log.in.add(numbered_item(number));
  }

  Queue& queue_;
  std::atomic<int> producers_;
  alignas(128) std::atomic<int> backlog_ = 0;
};

}  // namespace

Result measure_owner(const Design& design, Nanoseconds length, std::size_t depth) {
  Run run(design, 1);
  return run([&](int /*index*/, Log& log) { cycle_for(length, run.queue(0), depth, log); });
}

Result measure_steal(const Design& design, Nanoseconds length, int thieves, Nanoseconds pause) {
  constexpr std::size_t kDepth = 200;
  Run run(design, 1 + thieves);
  alignas(128) std::atomic<bool> done = false;
  std::atomic<std::uint64_t> stolen = 0;
  Result result = run([&](int index, Log& log) {
    Queue& victim = run.queue(0);
    Queue& mine = run.queue(index);
    if (index == 0) {
      cycle_for(length, mine, kDepth, log);
      done = true;
      return;
    }
    for (; !done; spin_for(pause)) {
      ++log.steal_attempts;
      const void* item = victim.steal(mine);
      if (item != nullptr) ++log.steals;
      for (; item != nullptr; item = &mine != &victim ? mine.pop() : nullptr) log.out.add(item);
    }
    stolen += log.out.count;
  });
  result.counters["steal_success"] = ratio(run.total().steals, run.total().steal_attempts);
  result.counters["stolen_share"] = ratio(stolen, result.items);
  return result;
}

Result measure_many_to_many(const Design& design, Nanoseconds length, int threads) {
  Run run(design, threads);
  const int producers = threads / 2;
  Pipe pipe(run.queue(0), producers);
  return run([&](int index, Log& log) {
    if (index < producers) {
      pipe.produce(length, log);
    } else {
      pipe.consume(log);
    }
  });
}

Result measure_pairs(const Design& design, Nanoseconds length, int threads) {
  Run run(design, threads);
  return run([&](int index, Log& log) {
    Queue& queue = run.queue(index);
    const auto pairs = [&](std::size_t count) {
      log.out.add(queue.cycle(1, count));
      log.in.add(Tally{count, count});
    };
    const Clock::time_point end = Clock::now() + length;
    for (Clock::time_point after; after < end;) {
      pairs(kSampleEvery - 1);
      const Clock::time_point before = Clock::now();
      pairs(1);
      after = Clock::now();
      log.latencies.add(after - before);
    }
  });
}

}  // namespace weft::bench
