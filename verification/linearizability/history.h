// Records the calls that threads make on one object, and checks that they are linearizable: that
// some order of them, which keeps each call after those that had returned when it began, is one
// that a sequential specification accepts (Herlihy and Wing, TOPLAS 1990).
//
// It works the same in a model and on real threads. "Had returned" means happens-before, so calls
// that do not overlap see each other's effects, whatever their own memory orders.

#ifndef WEFT_VERIFICATION_LINEARIZABILITY_HISTORY_H_
#define WEFT_VERIFICATION_LINEARIZABILITY_HISTORY_H_

#include <algorithm>
#include <concepts>
#include <cstddef>
#include <limits>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "weft/base/atomic.h"

namespace weft::internal {

// A finished call, with its outcome.
struct Call {
  char kind;               // A letter that the specification knows.
  std::vector<int> items;  // What went in or came out.
};

// An object's state. apply() makes the call, and says whether its outcome is the right one.
template <typename Spec>
concept SequentialSpec = std::totally_ordered<Spec> && requires(Spec spec, const Call& call) {
  { spec.apply(call) } -> std::same_as<bool>;
};

class History {
 public:
  explicit History(int threads) : logs_(static_cast<std::size_t>(threads)) {}

  // A thread calls begin(), makes its call, and passes what happened to end(). A call that takes
  // effect in two steps may be reported as two.
  int begin() { return tick(); }
  void end(int thread, int began, const std::vector<Call>& steps) {
    const int ended = tick();
    for (const Call& step : steps) logs_.at(thread).push_back({step, began, ended});
  }

  // The rest is for when all threads have finished.

  // Wing and Gong's search, remembering dead ends as Lowe does ("Testing for linearizability").
  template <SequentialSpec Spec>
  bool is_linearizable(const Spec& initial) const {
    using State = std::pair<Cursors, Spec>;
    std::vector<State> open = {{Cursors(logs_.size()), initial}};
    std::set<State> seen;
    while (!open.empty()) {
      const State state = std::move(open.back());
      open.pop_back();
      const std::vector<std::size_t> threads = threads_that_may_go_next(state.first);
      if (threads.empty()) return true;
      for (const std::size_t thread : threads) {
        State next = state;
        const Call& call = logs_[thread][next.first[thread]++].call;
        if (next.second.apply(call) && seen.insert(next).second) open.push_back(std::move(next));
      }
    }
    return false;
  }

  std::string to_string() const {
    std::string text;
    for (std::size_t thread = 0; thread < logs_.size(); ++thread) {
      text.append("\nthread ").append(std::to_string(thread)).append(":");
      for (const auto& [call, began, ended] : logs_[thread]) {
        text.append(" [").append(std::to_string(began)).append("-").append(std::to_string(ended));
        text.append(" ").push_back(call.kind);
        for (const int item : call.items) text.append(" ").append(std::to_string(item));
        text.append("]");
      }
    }
    return text;
  }

 private:
  struct Entry {
    Call call;
    int began;
    int ended;
  };
  // How many of each thread's calls have been placed in the order.
  using Cursors = std::vector<std::size_t>;

  int tick() { return clock_.fetch_add(1, acq_rel); }

  // Those whose next call began before any unplaced call ended. Empty only when all are placed.
  std::vector<std::size_t> threads_that_may_go_next(const Cursors& cursors) const {
    std::vector<std::size_t> threads;
    int first_end = std::numeric_limits<int>::max();
    for (std::size_t thread = 0; thread < logs_.size(); ++thread) {
      if (cursors[thread] == logs_[thread].size()) continue;
      threads.push_back(thread);
      first_end = std::min(first_end, logs_[thread][cursors[thread]].ended);
    }
    std::erase_if(threads, [&](std::size_t t) { return logs_[t][cursors[t]].began > first_end; });
    return threads;
  }

  Atomic<int> clock_;
  std::vector<std::vector<Entry>> logs_;
};

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_LINEARIZABILITY_HISTORY_H_
