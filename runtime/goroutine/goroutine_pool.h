// Where goroutines and their stacks come from and go back to: a small cache for each P, over
// pools that all share. Callers that are Ms are inside the scheduler; `processor` may be null.

#ifndef WEFT_RUNTIME_GOROUTINE_GOROUTINE_POOL_H_
#define WEFT_RUNTIME_GOROUTINE_GOROUTINE_POOL_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <new>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "weft/base/biased_lock.h"
#include "weft/base/lock.h"
#include "weft/base/tsan_view.h"
#include "weft/runtime/goroutine/goroutine.h"
#include "weft/runtime/goroutine/pool_link.h"
#include "weft/runtime/goroutine/slab_pool.h"
#include "weft/runtime/goroutine/stack.h"
#include "weft/sched/scheduler.h"

namespace weft::internal {

class GoroutinePool {
 public:
  GoroutinePool(Scheduler& scheduler, std::size_t default_stack_limit);
  ~GoroutinePool() { link_->cut(); }

  // The one that runs this pool's goroutines.
  Scheduler& scheduler() const { return scheduler_; }

  // A simulator uses one pool for many runs, and renews the link after each.
  const std::shared_ptr<PoolLink>& link() const { return link_; }
  void renew_link() { std::exchange(link_, std::make_shared<PoolLink>())->cut(); }

  // A free goroutine with a new id, or null if the kernel refuses memory.
  [[gnu::always_inline]] Goroutine* take(const Processor* processor) {
    if (processor == nullptr) [[unlikely]] {
      return take_shared();
    }
    const CacheUse cache(*processor);
    auto* goroutine = reinterpret_cast<Goroutine*>(cache->goroutines.take(goroutines_).address());
    if (goroutine == nullptr) [[unlikely]] {
      return nullptr;
    }
    prefetch(cache->goroutines.peek());
    if (cache->next_id % kIdBlock == 0) [[unlikely]] {
      cache->next_id = next_id_block_.fetch_add(kIdBlock, relaxed);
    }
    goroutine->id.store(cache->next_id++, relaxed);
    return goroutine;
  }

  void give(const Processor* processor, Goroutine& goroutine) {
    const SlabSlot slot = slot_of(goroutine);
    if (processor == nullptr) [[unlikely]] {
      goroutines_.give({&slot, 1});
    } else {
      CacheUse(*processor)->goroutines.give(goroutines_, slot);
    }
  }

  // A stack that will run `entry` for `goroutine`. If the kernel refuses one, the process ends.
  [[gnu::always_inline]] Fiber& take_fiber(const Processor& processor, const Goroutine& goroutine,
                                           Context::Entry entry) {
    const StackClass stack_class = goroutine.stack_class;
    SlabPool& pool = stacks(stack_class);
    const SlabSlot slot =
        stack_class == kDefaultStack ? CacheUse(processor)->stacks.take(pool) : take_one(pool);
    if (slot.address() == nullptr) die_without_stack(goroutine);

    const std::span<std::byte> usable = usable_stack(slot, pool.slot_size());
    // TSan would see races with the stack's last goroutine.
    if (tsan_views_goroutines() && !replace_pages(usable)) die_without_stack(goroutine);
    const std::span<std::byte> frames = usable.first(usable.size() - sizeof(Fiber));
    return *::new (usable.last(sizeof(Fiber)).data()) Fiber(frames, entry, slot, stack_class);
  }

  [[gnu::always_inline]] void give_fiber(const Processor* processor, Fiber& fiber) {
    const SlabSlot slot = fiber.slot;
    const StackClass stack_class = fiber.stack_class;
    std::destroy_at(&fiber);
    if (processor != nullptr && stack_class == kDefaultStack) [[likely]] {
      CacheUse(*processor)->stacks.give(default_stacks_, slot);
    } else {
      stacks(stack_class).give({&slot, 1});
    }
  }

  // Both of an ended goroutine, whose stack the caller has left.
  [[gnu::always_inline]] void give_with_fiber(const Processor* processor, Goroutine& goroutine) {
    Fiber& fiber = *goroutine.fiber;
    if (processor == nullptr || fiber.stack_class != kDefaultStack) [[unlikely]] {
      give(processor, goroutine);
      give_fiber(processor, fiber);
      return;
    }
    const SlabSlot stack = fiber.slot;
    std::destroy_at(&fiber);
    const CacheUse cache(*processor);
    cache->goroutines.give(goroutines_, slot_of(goroutine));
    cache->stacks.give(default_stacks_, stack);
  }

  StackClass class_for(std::size_t stack_limit) const;
  std::size_t limit_of(StackClass stack_class) const;

  // Names are on the heap, so these are called outside the scheduler. The first two are for the
  // goroutine's owner, and the third for a dump.
  static void set_name(Goroutine& goroutine, std::string_view name);
  void drop_name(Goroutine& goroutine);
  std::string copy_name(const Goroutine& goroutine);

  // Calls `visit` with every goroutine that is not free, saying whether it is stopped and held so.
  // It stays held for the visits to a few hundred others, so be brief. The caller must not be a
  // thread that can be suspended. After each slab's visits it calls `pause`, with none held and
  // their memory still in place.
  void inspect(absl::FunctionRef<void(Goroutine&, bool held)> visit,
               absl::FunctionRef<void()> pause);

  // Gives back the memory that has gone unused since the last call: free goroutines and stacks, and
  // the pages below the frames of goroutines that have not run.
  void trim();

 private:
  friend struct DebuggerMap;

  static constexpr std::uint64_t kIdBlock = 256;

  // Its lock lets the janitor empty it. Its owner is whoever holds the P.
  struct alignas(kCacheLine) Cache {
    Cache() { biased_lock.leave(); }

    BiasedLock biased_lock;
    std::uint64_t next_id = 0;
    SlotCache<256> goroutines;
    SlotCache<32> stacks;
  };

  class CacheUse {
   public:
    explicit CacheUse(const Processor& processor) : cache_(*static_cast<Cache*>(processor.cache)) {
      cache_.biased_lock.enter();
    }
    ~CacheUse() { cache_.biased_lock.leave(); }
    CacheUse(const CacheUse&) = delete;
    CacheUse& operator=(const CacheUse&) = delete;

    Cache* operator->() const { return &cache_; }

   private:
    Cache& cache_;
  };

  static SlabSlot slot_of(Goroutine& goroutine) {
    return {reinterpret_cast<std::byte*>(&goroutine), goroutine.slot_index};
  }

  // A free goroutine was often last used by another core.
  [[gnu::always_inline]] static void prefetch(const std::byte* goroutine) {
    __builtin_prefetch(goroutine, 1);
    if (goroutine != nullptr) __builtin_prefetch(goroutine + kCacheLine, 1);
  }

  Goroutine* take_shared();
  static SlabSlot take_one(SlabPool& pool);
  [[noreturn]] void die_without_stack(const Goroutine& goroutine) const;

  SlabPool& stacks(StackClass stack_class) {
    return stack_class == kDefaultStack ? default_stacks_ : other_stacks(stack_class);
  }
  SlabPool& other_stacks(StackClass stack_class);

  void empty_caches();
  void trim_parked_stacks();

  Scheduler& scheduler_;
  std::shared_ptr<PoolLink> link_ = std::make_shared<PoolLink>();
  std::vector<Cache> caches_;
  const std::size_t default_stack_limit_;
  std::deque<SlabPool> other_stacks_;  // One for each power of two.
  alignas(kCacheLine) SlabPool default_stacks_;
  alignas(kCacheLine) SlabPool goroutines_;
  Atomic<std::uint64_t> next_id_block_ = kIdBlock;
  Atomic<std::uint64_t> first_ids_ = 1;  // The ids below the first block, for outside threads.
  Lock names_lock_;                      // No name is freed while a dump copies it.
  Lock walk_lock_;                       // One walk at a time, and no slab is unmapped under it.
};

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_GOROUTINE_POOL_H_
