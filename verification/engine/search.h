// Makes every choice of an execution: who runs next, which store a load sees, when a wait times
// out. It plugs into Relacy in place of Relacy's own schedulers, whose bounded search keeps a woken
// thread from running until every other has, and cannot be capped.
//
// The systematic search is depth first, with a bound on preemptions (Musuvathi and Qadeer,
// "Iterative context bounding", PLDI 2007). A thread that yields twice waits for those that did
// not run in between, which keeps spin loops finite (their "Fair stateless model checking", PLDI
// 2008). The random search draws its rate of preemption anew for each execution, so that it finds
// both the faults that need many switches and those that need a long undisturbed run.

#ifndef WEFT_VERIFICATION_ENGINE_SEARCH_H_
#define WEFT_VERIFICATION_ENGINE_SEARCH_H_

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "weft/verification/model_seam.h"

namespace weft::internal {

// A bit for each thread.
using ThreadSet = unsigned;

constexpr ThreadSet only(int thread) { return 1U << thread; }

class Search {
 public:
  static Search systematic(int bound, std::int64_t executions);
  static Search random(std::int64_t executions);
  // The one execution that name() gave, or nothing if `name` is malformed.
  static std::optional<Search> replay(std::string_view name);

  void begin_execution();
  // Returns whether another execution follows.
  bool end_execution();

  // Who goes on after a step of `current` (-1 at the start). To pick one of `timed`, which are
  // asleep, is to time it out.
  int pick_thread(int current, bool yields, ThreadSet runnable, ThreadSet timed);
  // Forgets that `thread` yielded, since what it waited for has come.
  void on_wake(int thread) { waits_for_.at(thread) = 0; }

  // While false, the systematic search takes the first option of every choice.
  void set_branching(bool enabled) { branching_ = enabled; }

  unsigned pick(unsigned count);
  bool pick_stale_read();
  // Whether something that may fail for no reason does so.
  bool pick_spurious() { return is_random() && draw(8) == 0; }

  bool is_random() const { return bound_ < 0; }
  std::string name() const;
  std::int64_t executions() const { return executions_; }
  bool finished() const { return finished_; }
  bool bound_was_reached() const { return bound_was_reached_; }
  // The same choices led to different options: the model is not deterministic.
  bool diverged() const { return diverged_; }

 private:
  struct Choice {
    unsigned taken = 0;
    unsigned count = 0;  // 0: not known yet.
  };

  Search(int bound, std::int64_t limit) : bound_(bound), limit_(limit) {}

  int pick_systematically(int current, bool yields, ThreadSet runnable, ThreadSet timed);
  int pick_randomly(int current, bool yields, ThreadSet runnable, ThreadSet timed);
  bool within_bound(int spent);
  unsigned draw(unsigned count);

  int bound_;
  std::int64_t limit_;
  std::int64_t executions_ = 0;
  bool finished_ = false;
  bool bound_was_reached_ = false;
  bool diverged_ = false;

  std::vector<Choice> path_;
  std::size_t depth_ = 0;
  bool branching_ = true;
  int preemptions_ = 0;
  int stale_reads_ = 0;
  std::array<ThreadSet, seam::kMaxThreads> waits_for_{};
  std::array<ThreadSet, seam::kMaxThreads> idle_since_yield_{};

  std::uint64_t seed_ = 0;
  std::uint64_t random_state_ = 0;
  unsigned switch_odds_ = 1;
  unsigned timeout_odds_ = 1;
  unsigned stale_odds_ = 1;
};

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_ENGINE_SEARCH_H_
