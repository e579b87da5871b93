// How a queue joins the benchmark: one file in designs/, with an adapter and a Registration.
//
//   struct Mine {
//     void push(Item);
//     std::optional<Item> pop();
//     bool empty() const;                     // Any thread: is there nothing for it to take?
//   };
//   const Registration<Mine> registration("mine", "what it promises less than weft's queues, if
//   anything");
//
// That is a queue that all threads share. These change it:
//
//   std::optional<Item> steal(Mine& mine);    // Each thread has its own, and robs the others.
//   bool share();                             // Shows hidden items to thieves, if any. For pools.
//   explicit Mine(Overflow&);                 // It is bounded, and sends its excess there.
//   static constexpr bool kOneThread = true;  // It is not concurrent, and needs no empty().

#ifndef WEFT_BENCH_QUEUES_DESIGN_H_
#define WEFT_BENCH_QUEUES_DESIGN_H_

#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

namespace weft::bench {

// Each design is compiled twice: plainly, to be timed, and with every memory access traced. The
// item types differ so that the linker cannot merge the two builds of a queue's template.
#ifdef WEFT_BENCH_TRACED
using Item = const void*;
#define WEFT_BENCH_OPERATION [[gnu::flatten]]
#else
using Item = void*;  // Never null.
#define WEFT_BENCH_OPERATION
#endif

// Where a bounded queue sends what does not fit.
class Overflow {
 public:
  virtual void push_batch(std::span<void* const> items) = 0;
  virtual void push_batch(std::span<const void* const> items) = 0;

 protected:
  ~Overflow() = default;
};

// A count and a checksum of items, by which a measure notices one that was lost or doubled.
struct Tally {
  void add(const void* item) {
    ++count;
    sum += std::bit_cast<std::uintptr_t>(item);
  }
  void add(const Tally& other) {
    count += other.count;
    sum += other.sum;
  }
  bool operator==(const Tally&) const = default;

  std::uint64_t count = 0;
  std::uint64_t sum = 0;
};

inline void* numbered_item(std::uintptr_t number) { return std::bit_cast<void*>(number); }

// An adapter as the measures see it. Null means no item.
class Queue {
 public:
  virtual ~Queue() = default;

  virtual void push(void* item) = 0;
  virtual void* pop() = 0;
  virtual void* steal(Queue& mine) = 0;  // A shared queue's is its pop().
  virtual bool share() = 0;
  virtual bool empty() const = 0;

  // Pushes the items numbered 1 to `depth` and pops as many, `rounds` times, with no virtual call
  // between. Returns what it popped.
  virtual Tally cycle(std::size_t depth, std::size_t rounds) = 0;
};

enum class Kind : std::uint8_t { kOneThread, kWorkStealing, kShared };

struct Design {
  const char* name = "";
  const char* caveat = "";
  Kind kind = Kind::kShared;
  bool traced = false;
  std::unique_ptr<Queue> (*make)(Overflow&) = nullptr;  // Null if the design is absent.
};

std::vector<Design>& all_designs();
void register_design(const Design& design) noexcept;

template <typename Adapter>
class Adapted final : public Queue {
 public:
  static constexpr bool kOneThread = requires { requires Adapter::kOneThread; };
  static constexpr bool kSteals = requires(Adapter& queue) { queue.steal(queue); };

  explicit Adapted(Overflow& overflow) : adapter_(construct(overflow)) {}

  WEFT_BENCH_OPERATION void push(void* item) override { adapter_.push(item); }
  WEFT_BENCH_OPERATION void* pop() override { return or_null(adapter_.pop()); }

  WEFT_BENCH_OPERATION void* steal([[maybe_unused]] Queue& mine) override {
    if constexpr (kSteals) {
      return or_null(adapter_.steal(static_cast<Adapted&>(mine).adapter_));
    } else {
      return pop();
    }
  }

  bool share() override {
    if constexpr (requires { adapter_.share(); }) return adapter_.share();
    return false;
  }

  bool empty() const override {
    if constexpr (!kOneThread) return adapter_.empty();
    return true;
  }

  Tally cycle(std::size_t depth, std::size_t rounds) override {
    Tally popped;
    for (std::size_t round = 0; round < rounds; ++round) {
      for (std::size_t i = 1; i <= depth; ++i) {
        adapter_.push(numbered_item(i));
        run_job();
      }
      for (std::size_t i = 0; i < depth; ++i) {
        const std::optional<Item> item = adapter_.pop();
        if (!item) break;
        popped.add(*item);
        run_job();
      }
    }
    return popped;
  }

 private:
  static Adapter construct([[maybe_unused]] Overflow& overflow) {
    if constexpr (std::constructible_from<Adapter, Overflow&>) {
      return Adapter(overflow);
    } else {
      return Adapter();
    }
  }

  static void* or_null(std::optional<Item> item) {
    return std::bit_cast<void*>(item.value_or(nullptr));
  }

  // Costs nothing, but like a real job it keeps the compiler from merging two operations.
  static void run_job() { asm volatile("" ::: "memory"); }

  alignas(64) Adapter adapter_;  // Off the cache line of the vtable pointer.
};

template <typename Adapter>
struct Registration {
  explicit Registration(const char* name, const char* caveat = "") noexcept {
    using Erased = Adapted<Adapter>;
    constexpr Kind kConcurrent = Erased::kSteals ? Kind::kWorkStealing : Kind::kShared;
    register_design({name, caveat, Erased::kOneThread ? Kind::kOneThread : kConcurrent,
                     !std::same_as<Item, void*>, [](Overflow& overflow) -> std::unique_ptr<Queue> {
                       return std::make_unique<Erased>(overflow);
                     }});
  }
};

// Stands in for a peer that is not installed, so that the benchmark says so.
template <typename Build = Item>
struct Absent {
  Absent(const char* name, const char* package) noexcept {
    register_design({.name = name, .caveat = package, .traced = !std::same_as<Build, void*>});
  }
};

}  // namespace weft::bench

#endif  // WEFT_BENCH_QUEUES_DESIGN_H_
