// The workloads on Boost.Fiber, at its best: work stealing, pooled stacks with no guard, and new
// fibers entered at once. WEFT_MAXPROCS sets the number of threads. It has no select.

#if __has_include(<boost/fiber/fiber.hpp>)  // Linters read this file with or without Boost.

#include <sys/mman.h>

#include <atomic>
#include <bit>
#include <boost/context/stack_context.hpp>
#include <boost/fiber/algo/work_stealing.hpp>
#include <boost/fiber/buffered_channel.hpp>
#include <boost/fiber/condition_variable.hpp>
#include <boost/fiber/fiber.hpp>
#include <boost/fiber/mutex.hpp>
#include <boost/fiber/operations.hpp>
#include <boost/fiber/unbuffered_channel.hpp>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <iostream>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "weft/bench/workloads/harness.h"
#include "weft/bench/workloads/workloads.h"

namespace weft::bench {
namespace {

namespace fibers = boost::fibers;
using boost::context::stack_context;

// Boost's own pool serves one thread only. A fiber may change threads, so these are not inlined.
class PooledStack {
 public:
  [[gnu::noinline]] static stack_context allocate() {
    if (spare_.empty()) map_slab();
    const stack_context stack = spare_.back();
    spare_.pop_back();
    return stack;
  }

  [[gnu::noinline]] static void deallocate(stack_context& stack) { spare_.push_back(stack); }

 private:
  static constexpr std::size_t kBytes = 64 << 10;
  static constexpr std::size_t kSlabBytes = 256 * kBytes;

  static void map_slab() {
    void* const slab = mmap(nullptr, kSlabBytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_STACK | MAP_ANON, -1, 0);
    if (slab == MAP_FAILED) throw std::bad_alloc();
    for (std::size_t top = kBytes; top <= kSlabBytes; top += kBytes) {
      spare_.push_back({.size = kBytes, .sp = static_cast<std::byte*>(slab) + top});
    }
  }

  static inline thread_local std::vector<stack_context> spare_;
};

template <typename Channel>
class Handle {
 public:
  Handle() : channel_(std::make_shared<Channel>()) {}

  // Boost's size is a power of two, and one slot stays empty: it gets at least the room asked for.
  explicit Handle(std::size_t capacity)
      : channel_(std::make_shared<Channel>(std::bit_ceil(capacity + 1))) {}

  void send(Int item) const { channel_->push(item); }
  void close() const { channel_->close(); }

  std::optional<Int> recv() const {
    Int item = 0;
    if (channel_->pop(item) != fibers::channel_op_status::success) return std::nullopt;
    return item;
  }

 private:
  std::shared_ptr<Channel> channel_;
};

// For one wait. The waiter holds a count of its own, so only the last done() takes the lock.
class Latch {
 public:
  void add(Int count) { pending_ += count; }

  void done() {
    if (--pending_ != 0) return;
    const std::lock_guard guard(lock_);
    open_ = true;
    opened_.notify_one();
  }

  void wait() {
    done();
    std::unique_lock guard(lock_);
    opened_.wait(guard, [this] { return open_; });
  }

 private:
  std::atomic<Int> pending_ = 1;
  fibers::mutex lock_;
  fibers::condition_variable opened_;
  bool open_ = false;
};

struct OnBoostFiber {
  using Buffered = Handle<fibers::buffered_channel<Int>>;
  using Unbuffered = Handle<fibers::unbuffered_channel<Int>>;
  using Mutex = fibers::mutex;
  using WaitGroup = Latch;

  template <typename F>
  static void go(F function) {
    fibers::fiber(fibers::launch::dispatch, std::allocator_arg, PooledStack(), std::move(function))
        .detach();
  }
  static void yield() { boost::this_fiber::yield(); }
  static void sleep_for(std::chrono::milliseconds time) { boost::this_fiber::sleep_for(time); }
  static int procs() { return procs_from_environment(); }

  static Result launch(const Workload& workload, Scale scale) {
    const auto join_pool = [] {
      fibers::use_scheduling_algorithm<fibers::algo::work_stealing>(procs());
    };
    for (int i = 1; i < procs(); ++i) {
      std::thread([join_pool] {
        join_pool();
        Unbuffered().recv();  // Runs other fibers until the process ends.
      }).detach();
    }
    if (procs() > 1) join_pool();  // A lone thief would look for a victim for ever.

    Result result{};
    fibers::fiber([&] { result = workload.body(scale); }).join();
    return result;
  }
};

}  // namespace
}  // namespace weft::bench

int main(int argc, char** argv) {
  const int status = weft::bench::workloads_main<weft::bench::OnBoostFiber>(argc, argv);
  std::cout.flush();
  std::_Exit(status);  // The other threads still use Boost's static objects.
}

#endif
