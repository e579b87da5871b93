#include "weft/runtime/goroutine_pool.h"

#include <array>
#include <bit>
#include <memory>

#include "weft/base/asymmetric_fence.h"
#include "weft/base/tsan_view.h"
#include "weft/fiber/stack.h"

namespace weft::internal {
namespace {

constexpr int kSmallestClass = std::countr_zero(kSmallestStack);
constexpr int kLargestClass = std::countr_zero(kLargestStack);

// What a leaf function may use below the stack pointer, on x86-64.
constexpr std::size_t kRedZone = 128;

std::size_t construct_goroutines(std::span<std::byte> memory, std::size_t slot_size) {
  for (std::size_t index = 0; index * slot_size < memory.size(); ++index) {
    ::new (&memory[index * slot_size]) Goroutine(static_cast<std::uint16_t>(index));
  }
  return 0;
}

constexpr SlabPool::Shape kGoroutineShape = {
    .slot_size = sizeof(Goroutine),
    .slots = SlabPool::kMostSlots,
    .prepare = construct_goroutines,
    .retire = nullptr,
    .discard_idle_slots = false,
};

[[noreturn]] void die_without_stack(const Goroutine& goroutine, std::size_t limit) {
  Message message;
  message.append("fatal: out of memory or address space: cannot map a stack of ");
  message.append(limit);
  message.append(" bytes for ");
  goroutine.describe(message);
  message.append("; lower stack_limit, or raise `ulimit -v` or vm.max_map_count");
  message.print();
  die();
}

}  // namespace

GoroutinePool::GoroutinePool(int procs, std::size_t default_stack_limit)
    : caches_(static_cast<std::size_t>(procs)),
      default_stack_limit_(default_stack_limit),
      goroutines_(kGoroutineShape) {
  stacks_.emplace_back(stack_shape(default_stack_limit));
  for (int log2 = kSmallestClass; log2 <= kLargestClass; ++log2) {
    stacks_.emplace_back(stack_shape(std::size_t{1} << log2));
  }
}

StackClass GoroutinePool::class_for(std::size_t stack_limit) const {
  if (stack_limit == 0 || stack_limit == default_stack_limit_) return kDefaultStack;
  return static_cast<StackClass>(std::bit_width(stack_limit - 1));
}

std::size_t GoroutinePool::limit_of(StackClass stack_class) const {
  return stack_class == kDefaultStack ? default_stack_limit_ : std::size_t{1} << stack_class;
}

SlabPool& GoroutinePool::stacks(StackClass stack_class) {
  if (stack_class == kDefaultStack) return stacks_.front();
  return stacks_[static_cast<std::size_t>(stack_class - kSmallestClass) + 1];
}

Goroutine* GoroutinePool::take_shared() {
  SlabSlot slot;
  if (goroutines_.take({&slot, 1}) == 0) return nullptr;
  std::uint64_t id = first_ids_.fetch_add(1, relaxed);
  if (id >= kIdBlock) id = next_id_block_.fetch_add(kIdBlock, relaxed);
  auto* goroutine = reinterpret_cast<Goroutine*>(slot.address());
  goroutine->id.store(id, relaxed);
  return goroutine;
}

Fiber& GoroutinePool::take_fiber(const Processor& processor, const Goroutine& goroutine,
                                 Context::Entry entry) {
  const StackClass stack_class = goroutine.stack_class;
  SlabPool& pool = stacks(stack_class);
  SlabSlot slot;
  if (stack_class == kDefaultStack) {
    slot = CacheUse(*this, processor)->stacks.take(pool);
  } else {
    pool.take({&slot, 1});
  }
  if (slot.address() == nullptr) die_without_stack(goroutine, limit_of(stack_class));

  const std::span<std::byte> usable = usable_stack(slot, pool.slot_size());
  // TSan would see races with the stack's last goroutine.
  if (tsan_views_goroutines() && !replace_pages(usable)) {
    die_without_stack(goroutine, limit_of(stack_class));
  }
  const std::span<std::byte> frames = usable.first(usable.size() - sizeof(Fiber));
  return *::new (usable.last(sizeof(Fiber)).data()) Fiber(frames, entry, slot, stack_class);
}

void GoroutinePool::give_fiber(const Processor* processor, Fiber& fiber) {
  const SlabSlot slot = fiber.slot;
  const StackClass stack_class = fiber.stack_class;
  std::destroy_at(&fiber);
  if (processor != nullptr && stack_class == kDefaultStack) {
    CacheUse(*this, *processor)->stacks.give(stacks(stack_class), slot);
  } else {
    stacks(stack_class).give({&slot, 1});
  }
}

void GoroutinePool::set_name(Goroutine& goroutine, std::string_view name) {
  auto* copy = new char[name.size() + 1];
  copy[name.copy(copy, name.size())] = '\0';
  // Release, with the acquire in copy_name(): publishes the text.
  // Unmodelled: the pool maps real stacks, so no model runs it. A dump would read half a name.
  goroutine.name.store(copy, release);
}

void GoroutinePool::drop_name(Goroutine& goroutine) {
  std::unique_lock guard(names_lock_);
  const char* name = goroutine.name.exchange(nullptr, relaxed);
  guard.unlock();
  delete[] name;
}

std::string GoroutinePool::copy_name(const Goroutine& goroutine) {
  const std::lock_guard guard(names_lock_);
  // Acquire, with the release in set_name().
  // Unmodelled: the pool maps real stacks, so no model runs it. A dump would read half a name.
  const char* name = goroutine.name.load(acquire);
  return name != nullptr ? name : "";
}

void GoroutinePool::inspect(absl::FunctionRef<bool(Goroutine&)> choose,
                            absl::FunctionRef<void(Goroutine&, bool held)> visit,
                            absl::FunctionRef<void()> pause) {
  const std::lock_guard guard(walk_lock_);
  goroutines_.for_each_slab([&](std::span<std::byte> memory) {
    std::array<Goroutine*, SlabPool::kMostSlots> chosen{};
    std::size_t count = 0;
    for (Goroutine& goroutine : std::span(reinterpret_cast<Goroutine*>(memory.data()),
                                          memory.size() / sizeof(Goroutine))) {
      if (goroutine.state() == Goroutine::State::kFree || !choose(goroutine)) continue;
      goroutine.lease.request();
      chosen[count++] = &goroutine;
    }
    if (count == 0) return;
    // Unmodelled: no model runs the pool. The Lease models need this fence in the same steps.
    heavy_fence();  // With the light fence of each lease's tenant.
    for (Goroutine* goroutine : std::span(chosen).first(count)) {
      visit(*goroutine, goroutine->lease.granted());
      goroutine->lease.restore();
    }
    pause();
  });
}

void GoroutinePool::trim() {
  trim_parked_stacks();
  const std::lock_guard guard(walk_lock_);
  empty_caches();
  goroutines_.trim();
  for (SlabPool& pool : stacks_) pool.trim();
}

// A busy P reuses the same few stacks, which would never look idle. So their pages go at once.
void GoroutinePool::empty_caches() {
  SlabPool& pool = stacks(kDefaultStack);
  for (Cache& cache : caches_) cache.lease.request();
  // Unmodelled: no model runs the pool. The Lease models need this fence in the same steps.
  heavy_fence();  // With the light fence of each lease's tenant.
  for (Cache& cache : caches_) {
    SlotCache<32> taken;
    if (cache.lease.granted()) {
      goroutines_.give(cache.goroutines.slots());
      cache.goroutines.clear();
      std::swap(taken, cache.stacks);
    }
    cache.lease.restore();
    for (const SlabSlot slot : taken.slots()) discard_pages({slot.address(), pool.slot_size()});
    pool.give(taken.slots());
  }
}

void GoroutinePool::trim_parked_stacks() {
  constexpr std::uint8_t kTrimmed = 2;
  const auto parked_since_last_sweep = [](Goroutine& goroutine) {
    const std::uint8_t sweeps = goroutine.idle_sweeps.load(relaxed);
    if (goroutine.state() != Goroutine::State::kWaiting || sweeps == kTrimmed) return false;
    if (sweeps == 0) goroutine.idle_sweeps.store(1, relaxed);
    return sweeps != 0;
  };
  inspect(parked_since_last_sweep, [](Goroutine& goroutine, bool held) {
    if (!held || goroutine.state() != Goroutine::State::kWaiting) return;
    const Fiber& fiber = *goroutine.fiber;
    std::byte* const bottom = fiber.slot.address() + kStackGuard;
    const auto* in_use = reinterpret_cast<const std::byte*>(fiber.context.saved_frame()) - kRedZone;
    if (in_use > bottom) discard_pages({bottom, static_cast<std::size_t>(in_use - bottom)});
    goroutine.idle_sweeps.store(kTrimmed, relaxed);
  });
}

}  // namespace weft::internal
