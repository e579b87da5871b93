// Counts writes to shared cache lines, as a machine with a core and an endless cache for each
// thread would see them. Its user synchronises it.

#ifndef WEFT_BENCH_QUEUES_LINE_DIRECTORY_H_
#define WEFT_BENCH_QUEUES_LINE_DIRECTORY_H_

#include <cstddef>
#include <cstdint>
#include <unordered_map>

namespace weft::bench {

enum class Access : std::uint8_t {
  kRead,
  kWrite,
  kLockedWrite,  // A read-modify-write or a seq_cst store: a locked instruction on x86-64.
};

class LineDirectory {
 public:
  struct Counts {
    std::uint64_t shared_writes = 0;  // To a line that another thread uses, earlier or later.
    std::uint64_t invalidations = 0;  // To a line that was in another thread's cache just then.
    std::uint64_t locked = 0;
  };

  // `thread` is from 0 to 63.
  void record(int thread, std::uintptr_t address, std::size_t size, Access access) {
    const std::uint64_t me = std::uint64_t{1} << thread;
    if (access == Access::kLockedWrite) ++counts_.locked;
    for (std::uintptr_t at = address / kLine * kLine; at < address + size; at += kLine) {
      Line& line = lines_[at];
      line.users |= me;
      line.holders |= me;
      if (access == Access::kRead) continue;
      ++line.writes;
      if (line.holders != me) ++counts_.invalidations;
      line.holders = me;
    }
  }

  void record_fence() { ++counts_.locked; }

  // Zeroes the counts, and leaves the caches warm.
  void restart() {
    counts_ = {};
    for (auto& [address, line] : lines_) line.writes = 0;
  }

  Counts counts() const {
    Counts counts = counts_;
    for (const auto& [address, line] : lines_) {
      const bool shared = (line.users & (line.users - 1)) != 0;
      if (shared) counts.shared_writes += line.writes;
    }
    return counts;
  }

 private:
  static constexpr std::uintptr_t kLine = 64;

  struct Line {
    std::uint64_t users = 0;    // A bit for each thread that has ever touched it.
    std::uint64_t holders = 0;  // A bit for each that has it in its cache.
    std::uint64_t writes = 0;
  };

  std::unordered_map<std::uintptr_t, Line> lines_;
  Counts counts_;
};

}  // namespace weft::bench

#endif  // WEFT_BENCH_QUEUES_LINE_DIRECTORY_H_
