// One execution's shared memory, on Relacy's store histories and vector clocks. A part of
// engine.cc.
//
// Where it differs from Relacy's own atomics:
//   - An object's construction and destruction must be ordered with its uses.
//   - Seq_cst operations and fences constrain each other, and release sequences are C++20's.
//   - A heavy fence pairs only with light fences. rl::systemwide_fence would order every thread's
//     accesses, and so hide a missing light fence.

#ifndef WEFT_VERIFICATION_ENGINE_MEMORY_H_
#define WEFT_VERIFICATION_ENGINE_MEMORY_H_

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <utility>
#include <vector>

#include "weft/verification/engine/execution.h"

namespace weft::internal {

// The checker's record of an Atomic, a Shared or a Mutex.
struct Object {
  using Kind = seam::Handle::Kind;
  static constexpr int kThreads = Execution::kThreads;

  struct Use {
    rl::timestamp_t time = 0;
    Site site = Execution::kNowhere;
  };

  // User-provided, so that making one does not zero Relacy's histories first.
  Object(Kind of_kind, std::uint32_t with_number, Site at)
      : kind(of_kind), number(with_number), created_at(at) {}

  std::uint64_t newest() const { return values.at(stores.current_index_ % values.size()); }

  Kind kind;
  std::uint32_t number;
  Site created_at;
  int creator = 0;
  rl::timestamp_t creation_time = 0;
  bool destroyed = false;
  std::array<Use, kThreads> last_use{};

  rl::atomic_data_impl<kThreads> stores;
  std::array<std::uint64_t, rl::atomic_history_size> values{};
  std::array<std::uint64_t, rl::atomic_history_size> fences_before{};

  rl::var_data_impl<kThreads> accesses;

  rl::sync_var<kThreads> releases;
  bool locked = false;
};

inline std::ostream& operator<<(std::ostream& out, const Object& object) {
  constexpr std::array kNames = {"atomic#", "shared#", "lock#"};
  return out << kNames.at(static_cast<std::size_t>(object.kind)) << object.number;
}

class Memory {
 public:
  explicit Memory(Execution& execution) : execution_(execution) {}

  void reset() {
    object_count_ = 0;
    fence_count_ = 0;
    last_fence_ = {};
    light_fences_.iteration_begin();
    heavy_fences_.iteration_begin();
  }

  // Lifetimes.

  Object& create(Object::Kind kind, std::uint64_t value, Site site, bool is_static) {
    if (object_count_ == objects_.size()) {
      const heap::Untracked untracked;
      objects_.push_back(std::make_unique<std::optional<Object>>());
    }
    Object& object = objects_[object_count_]->emplace(kind, object_count_, site);
    ++object_count_;
    if (is_static) {
      // As if written before any thread began.
      const unsigned slot = self().atomic_init(&object.stores);
      std::ranges::fill(object.stores.history_[slot].first_seen_order_, 0);
      object.values.at(slot) = value;
      return object;
    }
    if (kind == Object::Kind::kAtomic) store(object, value, relaxed);
    object.creator = self().index_;
    object.creation_time = ++self().own_acq_rel_order_;
    return object;
  }

  Object* find(std::uint32_t number) {
    return number < object_count_ ? &**objects_[number] : nullptr;
  }

  void check_alive(const Object& object, Site site) {
    if (object.destroyed) execution_.fail(site, "use of ", object, " after its destruction");
  }

  // Follows each access, so that what the access acquired counts.
  void record_use(Object& object, Site site) {
    if (self().acq_rel_order_[object.creator] < object.creation_time) {
      execution_.fail(site, "data race: this use of ", object,
                      " is not ordered after its construction by thread ", object.creator);
    }
    object.last_use.at(self().index_) = {self().own_acq_rel_order_, site};
  }

  void destroy(Object& object) {
    if (object.destroyed) execution_.fail(Execution::kNowhere, object, " is destroyed twice");
    if (object.locked) execution_.fail(Execution::kNowhere, object, " is destroyed while held");
    for (int thread = 0; thread < kThreads; ++thread) {
      const Object::Use& use = object.last_use.at(thread);
      if (self().acq_rel_order_[thread] >= use.time) continue;
      execution_.fail(use.site, "data race: this use of ", object, " by thread ", thread,
                      " is not ordered before its destruction");
    }
    object.destroyed = true;
  }

  // Plain data.

  void access(Object& object, bool writes, Site site) {
    if (writes ? object.accesses.store(self()) : object.accesses.load(self())) return;
    for (int thread = 0; thread < kThreads; ++thread) {
      const rl::timestamp_t seen = self().acq_rel_order_[thread];
      if (seen < object.accesses.store_acq_rel_timestamp_[thread] ||
          (writes && seen < object.accesses.load_acq_rel_timestamp_[thread])) {
        execution_.fail(site, "data race on ", object, " with thread ", thread,
                        ", which last used it at ", object.last_use.at(thread).site);
      }
    }
  }

  // Atomics.

  std::uint64_t load(Object& object, MemoryOrder order, Site site) {
    stale_steps_left_ = stale_steps_allowed(object, order);
    rl::atomic_data* data = &object.stores;
    const unsigned slot = order == relaxed   ? self().atomic_load_relaxed(data)
                          : order == seq_cst ? self().atomic_load_seq_cst(data)
                                             : self().atomic_load_acquire(data);
    if (slot >= object.values.size()) {
      execution_.fail(site, "data race: ", object, " is read before its construction is visible");
    }
    return object.values.at(slot);
  }

  // Relacy asks this, during load(), for each step that it could take back in the history.
  bool take_older_store() {
    return stale_steps_left_-- > 0 && execution_.search().pick_stale_read();
  }

  static std::uint64_t load_newest(Object& object, MemoryOrder order) {
    rl::atomic_data* data = &object.stores;
    return object.values.at(order == relaxed ? self().atomic_load_relaxed_rmw(data)
                                             : self().atomic_load_acquire_rmw(data));
  }

  void store(Object& object, std::uint64_t value, MemoryOrder order) {
    rl::atomic_data* data = &object.stores;
    // Relacy lets a store continue its own thread's release sequence, as C++11 did and C++20 does
    // not. So it is not told whose the last store was.
    auto& last = object.stores.history_[object.stores.current_index_ % rl::atomic_history_size];
    const int last_writer = std::exchange(last.thread_id_, -1);
    fill(object, value,
         order == relaxed   ? self().atomic_store_relaxed(data)
         : order == seq_cst ? self().atomic_store_seq_cst(data)
                            : self().atomic_store_release(data));
    last.thread_id_ = last_writer;
  }

  void update(Object& object, std::uint64_t value, MemoryOrder order) {
    rl::atomic_data* data = &object.stores;
    bool aba = false;
    fill(object, value,
         order == relaxed   ? self().atomic_rmw_relaxed(data, aba)
         : order == acquire ? self().atomic_rmw_acquire(data, aba)
         : order == release ? self().atomic_rmw_release(data, aba)
         : order == acq_rel ? self().atomic_rmw_acq_rel(data, aba)
                            : self().atomic_rmw_seq_cst(data, aba));
  }

  // Fences.

  void fence(MemoryOrder order) {
    if (order == seq_cst) {
      clocks().atomic_thread_fence_seq_cst(rl::ctx().seq_cst_fence_order_);
      last_fence_.at(self().index_) = ++fence_count_;
      return;
    }
    if (order == acquire || order == acq_rel) clocks().atomic_thread_fence_acquire();
    if (order == release || order == acq_rel) clocks().atomic_thread_fence_release();
  }

  void light_fence() {
    heavy_fences_.acquire(&self());
    light_fences_.release(&self());
  }

  void heavy_fence() {
    light_fences_.acquire(&self());
    fence(seq_cst);
    heavy_fences_.release(&self());
  }

  static rl::thread_info_base& self() { return *rl::ctx().threadx_; }

 private:
  static constexpr int kThreads = Execution::kThreads;

  static rl::thread_info<kThreads>& clocks() {
    return static_cast<rl::thread_info<kThreads>&>(self());
  }

  void fill(Object& object, std::uint64_t value, unsigned slot) const {
    object.values.at(slot) = value;
    object.fences_before.at(slot) = fence_count_;
  }

  // [atomics.order]: a load after a seq_cst fence sees any earlier seq_cst store, and a seq_cst
  // load sees any store that happens before an earlier seq_cst fence.
  int stale_steps_allowed(const Object& object, MemoryOrder order) const {
    int steps = 0;
    for (unsigned index = object.stores.current_index_; index > 1 && steps < 2; --index, ++steps) {
      const std::size_t slot = index % rl::atomic_history_size;
      const auto& store = object.stores.history_[slot];
      if (store.seq_cst_ && object.fences_before.at(slot) < last_fence_.at(self().index_)) break;
      const rl::timestamp_t fenced = rl::ctx().seq_cst_fence_order_[store.thread_id_];
      if (order == seq_cst && fenced >= store.acq_rel_timestamp_) break;
    }
    return steps;
  }

  Execution& execution_;
  std::vector<std::unique_ptr<std::optional<Object>>> objects_;  // Reused by each execution.
  std::uint32_t object_count_ = 0;
  int stale_steps_left_ = 0;
  std::uint64_t fence_count_ = 0;
  std::array<std::uint64_t, kThreads> last_fence_{};
  rl::sync_var<kThreads> light_fences_;
  rl::sync_var<kThreads> heavy_fences_;
};

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_ENGINE_MEMORY_H_
