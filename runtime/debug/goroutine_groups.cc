#include "weft/runtime/debug/goroutine_groups.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "weft/base/tsan_view.h"
#include "weft/runtime/goroutine/backtrace.h"

namespace weft::internal {
namespace {

using State = Goroutine::State;

// One goroutine, as it was while held.
struct Snapshot {
  const Goroutine* goroutine = nullptr;
  std::uint64_t id = 0;
  State state = State::kRunning;
  std::source_location origin;
  WaitReason reason;
  TimePoint waiting_since;
  Backtrace backtrace;
};

class Grouper {
 public:
  Grouper(GoroutinePool& pool, const Goroutine* caller) : pool_(pool), caller_(caller) {
    batch_.reserve(SlabPool::kMostSlots);
    // The unwinder sets itself up on first use, with locks.
    Context own;
    own.call_as_stopped([&] { Backtrace().take(*own.saved_frame()); });
  }

  // An M may be waiting for this goroutine inside the scheduler, where it keeps its P from the
  // suspended threads. So this neither allocates nor takes a lock that one of those may hold.
  void take_snapshot(const Goroutine& goroutine, bool held) {
    const State state = goroutine.state();
    if (state == State::kFree) return;
    Snapshot& snapshot = batch_.emplace_back();
    snapshot.goroutine = &goroutine;
    snapshot.id = goroutine.id.load(relaxed);
    snapshot.origin = goroutine.origin.load(relaxed);
    if (held) snapshot.state = state;
    if (snapshot.state == State::kWaiting || snapshot.state == State::kWaitingOnThread) {
      snapshot.reason = goroutine.fiber->reason;
      snapshot.waiting_since = goroutine.fiber->waiting_since;
    }
    if (held ? state != State::kNew : &goroutine == caller_) {
      snapshot.backtrace.take(*goroutine.fiber->context.saved_frame());
    }
  }

  // Called while no goroutine is held.
  void count_batch() {
    for (const Snapshot& snapshot : batch_) count(snapshot);
    batch_.clear();
  }

  std::vector<GoroutineGroup> finish() {
    std::ranges::sort(groups_, [](const GoroutineGroup& a, const GoroutineGroup& b) {
      if (a.count != b.count) return a.count > b.count;
      return a.examples.front().id < b.examples.front().id;
    });
    return std::move(groups_);
  }

 private:
  GoroutineGroup& group_of(const Snapshot& snapshot) {
    const std::span<const std::uintptr_t> frames = snapshot.backtrace.frames();
    const auto [entry, is_new] = places_.try_emplace({.state = snapshot.state,
                                                      .waits_on = snapshot.reason.what,
                                                      .file = snapshot.origin.file_name(),
                                                      .line = snapshot.origin.line(),
                                                      .frames = {frames.begin(), frames.end()}},
                                                     groups_.size());
    if (is_new) groups_.emplace_back().key = entry->first;
    return groups_[entry->second];
  }

  void count(const Snapshot& snapshot) {
    GoroutineGroup& group = group_of(snapshot);
    const bool same_object = ++group.count == 1 || group.object == snapshot.reason.object;
    group.object = same_object ? snapshot.reason.object : nullptr;
    group.latest_wait = std::max(group.latest_wait, snapshot.waiting_since);

    auto& examples = group.examples;
    const auto place = std::ranges::find_if(examples, [&](const GoroutineGroup::Example& other) {
      return std::tie(snapshot.waiting_since, snapshot.id) <
             std::tie(other.waiting_since, other.id);
    });
    if (place == examples.end() && examples.size() == GoroutineGroup::kMostExamples) return;
    examples.insert(place, {snapshot.waiting_since, snapshot.id, name_of(snapshot)});
    if (examples.size() > GoroutineGroup::kMostExamples) examples.pop_back();
  }

  // The goroutine may have ended since, and its memory may serve another.
  std::string name_of(const Snapshot& snapshot) {
    std::string name = pool_.copy_name(*snapshot.goroutine);
    if (snapshot.goroutine->id.load(relaxed) != snapshot.id) name.clear();
    return name;
  }

  GoroutinePool& pool_;
  const Goroutine* const caller_;
  std::vector<Snapshot> batch_;
  std::vector<GoroutineGroup> groups_;
  std::map<GoroutineGroup::Key, std::size_t> places_;  // In groups_.
};

}  // namespace

std::vector<GoroutineGroup> group_goroutines(GoroutinePool& pool, const Goroutine* caller) {
  const TsanHidden hidden;
  Grouper grouper(pool, caller);
  pool.inspect([&](Goroutine& goroutine, bool held) { grouper.take_snapshot(goroutine, held); },
               [&] { grouper.count_batch(); });
  return grouper.finish();
}

}  // namespace weft::internal
