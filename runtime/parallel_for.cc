// Workers claim chunks from one counter, and size them by the clock. They keep one fork pending, a
// *recruit*, which starts when a P is free or a worker waits. So a loop inside a busy program costs
// one fork, and one whose calls sleep gets the workers to overlap them.
//
// A fork also starts when its starter is preempted, but then one more worker would only take from
// other goroutines. So where there has been a preemption, the workers beyond one for each P leave.

#include "weft/runtime/parallel_for.h"

#include <algorithm>
#include <chrono>
#include <exception>
#include <optional>
#include <utility>

#include "weft/base/atomic.h"
#include "weft/base/clock.h"
#include "weft/base/tsan_view.h"
#include "weft/base/waiter.h"
#include "weft/runtime/runtime.h"
#include "weft/runtime/task_group.h"
#include "weft/sched/machine.h"

namespace weft::internal {
namespace {

// Long enough to make a claim cheap, and short enough to give way promptly.
constexpr Duration kChunkTime = std::chrono::microseconds(50);
constexpr std::uint64_t kFastestGrowth = 8;
constexpr std::uint64_t kFastestShrinking = 16;

// Cheap calls say nothing of those that follow, so no chunk is more than this part of a P's share.
constexpr std::uint64_t kLeastChunksForEachP = 16;

constexpr std::uint64_t kMostWaitingWorkers = 256;

// Tells whether the P on which it was made has preempted a task since.
class PreemptionMark {
 public:
  PreemptionMark() {
    const TsanHidden hidden;
    Machine* const machine = Machine::current();
    if (machine == nullptr) return;  // In a simulation, where any step may be preempted.
    const InsideScheduler inside(machine);
    processor_ = machine->processor();
    if (processor_ != nullptr) preemptions_ = processor_->preemptions.get();
  }

  bool passed() const {
    return processor_ == nullptr || processor_->preemptions.get() != preemptions_;
  }

 private:
  const Processor* processor_ = nullptr;
  std::uint64_t preemptions_ = 0;
};

class Loop {
 public:
  Loop(std::uint64_t count, ChunkBody body, const void* loop, std::source_location origin)
      : count_(count), body_(body), loop_(loop), origin_(origin) {}

  void run() {
    work();
    group_.wait();
    if (error_) std::rethrow_exception(error_);
  }

 private:
  struct Chunk {
    std::uint64_t begin;
    std::uint64_t end;
  };

  void work() noexcept {
    try {
      PreemptionMark mark;
      TimePoint began = now();
      for (std::optional<Chunk> chunk = claim(1); chunk;) {
        if (chunk->end != count_) recruit();
        body_(loop_, chunk->begin, chunk->end);
        preemption_point("parallel_for");
        if (mark.passed()) {
          if (leave_if_surplus()) return;
          mark = {};
        }
        chunk = claim(next_size(chunk->end - chunk->begin, began));
      }
    } catch (...) {
      next_.store(count_, relaxed);
      if (!failed_.exchange(true, relaxed)) error_ = std::current_exception();
    }
  }

  void recruit() {
    if (recruiting_.load(relaxed) || workers_.load(relaxed) >= procs_ + kMostWaitingWorkers) return;
    if (recruiting_.exchange(true, relaxed)) return;
    const auto join_in = [this, mark = PreemptionMark()] {
      workers_.fetch_add(1, relaxed);
      recruiting_.store(false, relaxed);
      if (!mark.passed() || !leave_if_surplus()) work();
    };
    group_.go(join_in, origin_);
  }

  // Some worker always stays, to claim the rest.
  bool leave_if_surplus() {
    for (std::uint64_t workers = workers_.load(relaxed); workers > procs_;) {
      if (workers_.compare_exchange_weak(workers, workers - 1, relaxed, relaxed)) return true;
    }
    return false;
  }

  // After a chunk of `size` that ran since `began`, which this moves on.
  std::uint64_t next_size(std::uint64_t size, TimePoint& began) const {
    if (largest_chunk_ == 1) return 1;
    const TimePoint time = now();
    const Duration took = std::max(time - std::exchange(began, time), Duration(1));
    if (took > kChunkTime) return size / static_cast<std::uint64_t>(took / kChunkTime);
    const auto growth = std::min(static_cast<std::uint64_t>(kChunkTime / took), kFastestGrowth);
    return std::min(size * growth, largest_chunk_);
  }

  // Chunks shrink towards the end, so that the workers finish together (Polychronopoulos and Kuck,
  // "Guided Self-Scheduling", 1987). But not so far that a claim costs more than its calls.
  std::optional<Chunk> claim(std::uint64_t wanted) {
    std::uint64_t begin = next_.load(relaxed);
    while (begin != count_) {
      const std::uint64_t size =
          std::clamp((count_ - begin) / (2 * procs_), wanted / kFastestShrinking, wanted);
      const std::uint64_t end = begin + std::clamp<std::uint64_t>(size, 1, count_ - begin);
      if (next_.compare_exchange_weak(begin, end, relaxed, relaxed)) return Chunk{begin, end};
    }
    return std::nullopt;
  }

  const std::uint64_t count_;
  const ChunkBody body_;
  const void* const loop_;
  const std::source_location origin_;
  const std::uint64_t procs_ = static_cast<std::uint64_t>(procs());
  const std::uint64_t largest_chunk_ =
      std::max<std::uint64_t>(count_ / (kLeastChunksForEachP * procs_), 1);

  alignas(kCacheLine) Atomic<std::uint64_t> next_ = 0;
  Atomic<std::uint64_t> workers_ = 1;
  Atomic<bool> recruiting_ = false;
  Atomic<bool> failed_ = false;
  std::exception_ptr error_;  // Written by whoever raises `failed_`, and read after the wait.
  TaskGroup group_;
};

}  // namespace

void run_chunks(std::uint64_t count, ChunkBody body, const void* loop,
                std::source_location origin) {
  current_pool("weft::parallel_for");
  Loop(count, body, loop, origin).run();
}

}  // namespace weft::internal
