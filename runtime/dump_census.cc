#include "weft/runtime/dump_census.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "weft/base/tsan_view.h"
#include "weft/fiber/backtrace.h"

namespace weft::internal {
namespace {

using State = Goroutine::State;

// One goroutine, as it was while held.
struct Sighting {
  const Goroutine* goroutine = nullptr;
  std::uint64_t id = 0;
  State state = State::kRunning;
  std::source_location origin;
  WaitReason reason;
  TimePoint waiting_since;
  Backtrace backtrace;
};

class Census {
 public:
  Census(GoroutinePool& pool, const Goroutine* caller) : pool_(pool), caller_(caller) {
    batch_.reserve(SlabPool::kMostSlots);
    // The unwinder sets itself up on first use, with locks.
    Context own;
    own.call_as_stopped([&] { Backtrace().take(*own.saved_frame()); });
  }

  // An M may be waiting for this goroutine inside the scheduler, where it keeps its P from the
  // suspended threads. So this neither allocates nor takes a lock that one of those may hold.
  void sight(const Goroutine& goroutine, bool held) {
    const State state = goroutine.state();
    if (state == State::kFree) return;
    Sighting& sighting = batch_.emplace_back();
    sighting.goroutine = &goroutine;
    sighting.id = goroutine.id.load(relaxed);
    sighting.origin = goroutine.origin.load(relaxed);
    if (held) sighting.state = state;
    if (sighting.state == State::kWaiting || sighting.state == State::kWaitingOnThread) {
      sighting.reason = goroutine.fiber->reason;
      sighting.waiting_since = goroutine.fiber->waiting_since;
    }
    if (held ? state != State::kNew : &goroutine == caller_) {
      sighting.backtrace.take(*goroutine.fiber->context.saved_frame());
    }
  }

  // Called while no goroutine is held.
  void count_batch() {
    for (const Sighting& sighting : batch_) count(sighting);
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
  GoroutineGroup& group_of(const Sighting& sighting) {
    const std::span<const std::uintptr_t> frames = sighting.backtrace.frames();
    const auto [entry, is_new] = places_.try_emplace({.state = sighting.state,
                                                      .waits_on = sighting.reason.what,
                                                      .file = sighting.origin.file_name(),
                                                      .line = sighting.origin.line(),
                                                      .frames = {frames.begin(), frames.end()}},
                                                     groups_.size());
    if (is_new) groups_.emplace_back().likeness = entry->first;
    return groups_[entry->second];
  }

  void count(const Sighting& sighting) {
    GoroutineGroup& group = group_of(sighting);
    const bool same_object = ++group.count == 1 || group.object == sighting.reason.object;
    group.object = same_object ? sighting.reason.object : nullptr;
    group.latest_wait = std::max(group.latest_wait, sighting.waiting_since);

    auto& examples = group.examples;
    const auto place = std::ranges::find_if(examples, [&](const GoroutineGroup::Example& other) {
      return std::tie(sighting.waiting_since, sighting.id) <
             std::tie(other.waiting_since, other.id);
    });
    if (place == examples.end() && examples.size() == GoroutineGroup::kMostExamples) return;
    examples.insert(place, {sighting.waiting_since, sighting.id, name_of(sighting)});
    if (examples.size() > GoroutineGroup::kMostExamples) examples.pop_back();
  }

  // The goroutine may have ended since, and its memory may serve another.
  std::string name_of(const Sighting& sighting) {
    std::string name = pool_.copy_name(*sighting.goroutine);
    if (sighting.goroutine->id.load(relaxed) != sighting.id) name.clear();
    return name;
  }

  GoroutinePool& pool_;
  const Goroutine* const caller_;
  std::vector<Sighting> batch_;
  std::vector<GoroutineGroup> groups_;
  std::map<GoroutineGroup::Likeness, std::size_t> places_;  // In groups_.
};

}  // namespace

std::vector<GoroutineGroup> group_goroutines(GoroutinePool& pool, const Goroutine* caller) {
  const TsanHidden hidden;
  Census census(pool, caller);
  pool.inspect([](Goroutine&) { return true; },
               [&](Goroutine& goroutine, bool held) { census.sight(goroutine, held); },
               [&] { census.count_batch(); });
  return census.finish();
}

}  // namespace weft::internal
