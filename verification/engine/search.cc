#include "weft/verification/engine/search.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "weft/verification/engine/heap.h"

namespace weft::internal {
namespace {

constexpr unsigned kLongestPath = 1'000'000;

unsigned size_of(ThreadSet set) { return static_cast<unsigned>(std::popcount(set)); }

int nth(ThreadSet set, unsigned n) {
  for (; n != 0; --n) set &= set - 1;
  return std::countr_zero(set);
}

// Takes `prefix` and then a number off the front of `text`.
bool consume(std::string_view& text, char prefix, unsigned& number) {
  if (!text.starts_with(prefix)) return false;
  const auto [end, error] = std::from_chars(text.data() + 1, text.data() + text.size(), number);
  if (error != std::errc()) return false;
  text.remove_prefix(static_cast<std::size_t>(end - text.data()));
  return true;
}

}  // namespace

Search Search::systematic(int bound, std::int64_t executions) { return {bound, executions}; }

Search Search::random(std::int64_t executions) { return {-1, executions}; }

// "r" and a seed; or "s", the bound, and ".depth-option" for each choice but the first option.
std::string Search::name() const {
  if (is_random()) return 'r' + std::to_string(seed_);
  std::string name = 's' + std::to_string(bound_);
  for (std::size_t i = 0; i < path_.size(); ++i) {
    if (path_[i].taken != 0) name += '.' + std::to_string(i) + '-' + std::to_string(path_[i].taken);
  }
  return name;
}

std::optional<Search> Search::replay(std::string_view name) {
  Search search = random(1);
  unsigned number = 0;
  if (consume(name, 'r', number)) {
    search.seed_ = number;
  } else if (consume(name, 's', number) && number < kLongestPath) {
    search.bound_ = static_cast<int>(number);
    while (consume(name, '.', number)) {
      if (number < search.path_.size() || number > kLongestPath) return std::nullopt;
      search.path_.resize(number + 1);
      if (!consume(name, '-', search.path_.back().taken)) return std::nullopt;
    }
  } else {
    return std::nullopt;
  }
  if (!name.empty()) return std::nullopt;
  return search;
}

void Search::begin_execution() {
  ++executions_;
  depth_ = 0;
  branching_ = true;
  preemptions_ = stale_reads_ = 0;
  waits_for_ = idle_since_yield_ = {};
  if (is_random()) {
    random_state_ = seed_;
    switch_odds_ = 1U << draw(5);
    timeout_odds_ = 2U << draw(5);
    stale_odds_ = 2U << draw(3);
  }
}

bool Search::end_execution() {
  if (is_random()) {
    ++seed_;
  } else {
    diverged_ = diverged_ || depth_ < path_.size();
    while (!path_.empty() && ++path_.back().taken >= path_.back().count) path_.pop_back();
    finished_ = path_.empty();
  }
  return !finished_ && !diverged_ && executions_ < limit_;
}

unsigned Search::pick(unsigned count) {
  if (count == 1) return 0;
  if (is_random()) return draw(count);
  if (!branching_) {
    bound_was_reached_ = true;  // Options are left untried, so the search is not exhaustive.
    return 0;
  }
  if (depth_ == path_.size()) {
    const heap::Untracked untracked;
    path_.emplace_back();
  }
  Choice& choice = path_[depth_++];
  if (choice.count == 0) choice.count = count;
  if (choice.count == count && choice.taken < count) return choice.taken;
  diverged_ = true;
  return 0;
}

bool Search::pick_stale_read() {
  if (is_random()) return draw(stale_odds_) == 0;
  if (!within_bound(stale_reads_) || pick(2) == 0) return false;
  ++stale_reads_;
  return true;
}

int Search::pick_thread(int current, bool yields, ThreadSet runnable, ThreadSet timed) {
  if (is_random()) return pick_randomly(current, yields, runnable, timed);

  if (yields) {
    waits_for_.at(current) = std::exchange(idle_since_yield_.at(current), ~only(current));
  }
  const ThreadSet enabled = runnable | timed;
  ThreadSet fair = 0;
  for (int thread = 0; thread < seam::kMaxThreads; ++thread) {
    if ((waits_for_[thread] & enabled) == 0) fair |= only(thread);
  }
  const int next = pick_systematically(current, yields, runnable & fair, timed & fair);
  for (int thread = 0; thread < seam::kMaxThreads; ++thread) {
    waits_for_[thread] &= ~only(next);
    idle_since_yield_[thread] &= ~only(next);
  }
  waits_for_.at(next) = 0;
  return next;
}

int Search::pick_systematically(int current, bool yields, ThreadSet runnable, ThreadSet timed) {
  // The options that are not preemptions: go on; else run another; else whatever is left.
  const ThreadSet self = current < 0 ? 0 : only(current) & runnable;
  ThreadSet free = yields ? 0 : self;
  if (free == 0) free = runnable & ~self;
  if (free == 0) free = self != 0 ? self : timed;

  ThreadSet costly = (runnable | timed) & ~free;
  if (costly != 0 && !within_bound(preemptions_)) costly = 0;
  const unsigned choice = pick(size_of(free | costly));
  if (choice < size_of(free)) return nth(free, choice);
  ++preemptions_;
  return nth(costly, choice - size_of(free));
}

int Search::pick_randomly(int current, bool yields, ThreadSet runnable, ThreadSet timed) {
  if (runnable == 0 || (timed != 0 && draw(timeout_odds_) == 0)) {
    return nth(timed, draw(size_of(timed)));
  }
  const bool can_go_on = current >= 0 && !yields && (runnable & only(current)) != 0;
  if (can_go_on && draw(switch_odds_) != 0) return current;
  return nth(runnable, draw(size_of(runnable)));
}

bool Search::within_bound(int spent) {
  if (spent < bound_) return true;
  bound_was_reached_ = true;
  return false;
}

// SplitMix64 (Steele, Lea and Flood), so that a seed means the same with every standard library.
unsigned Search::draw(unsigned count) {
  std::uint64_t bits = random_state_ += 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return static_cast<unsigned>((((bits ^ (bits >> 31)) >> 32) * count) >> 32);
}

}  // namespace weft::internal
