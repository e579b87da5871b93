// What tasks leave for their group's owner is plain data, so that a sanitizer checks the group's
// ordering too. Counters that tasks share are relaxed, so that they add none.

#include "weft/verification/random/groups.h"

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <utility>
#include <vector>

#include "weft/base/atomic.h"
#include "weft/weft.h"

namespace weft::internal {
namespace {

using Clock = std::chrono::steady_clock;

// The exception that causes a stop, and the one that a task throws because of a stop.
struct Cause {};
struct Consequence {};

enum class Thrown : std::uint8_t { kNothing, kCause, kConsequence };

template <typename Call>
Thrown thrown_by(Call call) {
  try {
    call();
  } catch (const Cause&) {
    return Thrown::kCause;
  } catch (const Consequence&) {
    return Thrown::kConsequence;
  }
  return Thrown::kNothing;
}

void dawdle(Dice& dice) {
  if (dice.one_in(2)) yield();
  if (dice.one_in(4)) sleep_for(dice.delay());
}

// Whether a timed wait, in either form, saw the group's end.
bool wait_briefly(TaskGroup& group, Verdict& verdict, Dice& dice) {
  const Duration delay = dice.delay();
  const TimePoint deadline = Clock::now() + delay;
  if (dice.one_in(2) ? group.wait_for(delay) : group.wait_until(deadline)) return true;
  verdict.expect_reached(deadline);
  return false;
}

void wait_somehow(TaskGroup& group, Verdict& verdict, Dice& dice) {
  while (!dice.one_in(3)) {
    if (wait_briefly(group, verdict, dice)) return;
  }
  group.wait();
}

// Tasks under a limit. The first ones wait for each other, so the limit must be met as well as
// kept.
class Batch {
 public:
  Batch(Verdict& verdict, int limit, std::size_t tasks)
      : verdict_(verdict),
        limit_(static_cast<std::size_t>(limit)),
        together_(limit == 0 ? tasks : std::min(limit_, tasks)),
        records_(tasks) {
    gathering_.add(static_cast<std::int64_t>(together_));
  }

  void run(TaskGroup& group, Dice& dice) {
    for (std::size_t index = 0; index < records_.size(); ++index) {
      group.go([this, index, own = dice.split(), capture = Capture(&records_[index])]() mutable {
        work(index, own);
      });
      if (dice.one_in(4)) dawdle(dice);
    }
    wait_somehow(group, verdict_, dice);
    for (const Record& record : records_) {
      verdict_.expect(record.runs == 1, "a group's task did not run exactly once");
      verdict_.expect(record.released, "a task's captures outlived its group's wait");
    }
  }

 private:
  struct Record {
    int runs = 0;
    bool released = false;
  };

  struct Release {
    void operator()(Record* record) const {
      yield();  // Lets a waiter that was woken too soon get ahead.
      record->released = true;
    }
  };
  using Capture = std::unique_ptr<Record, Release>;

  void work(std::size_t index, Dice& dice) {
    const std::size_t others = running_.fetch_add(1, relaxed);
    verdict_.expect(limit_ == 0 || others < limit_, "a group ran more tasks than its limit");
    if (limit_ == 1) verdict_.expect(started_++ == index, "queued tasks started out of order");
    if (index < together_) {
      gathering_.done();
      gathering_.wait();
    }
    dawdle(dice);
    ++records_[index].runs;
    running_.fetch_sub(1, relaxed);
  }

  Verdict& verdict_;
  const std::size_t limit_;
  const std::size_t together_;
  std::vector<Record> records_;
  WaitGroup gathering_;
  Atomic<std::size_t> running_ = 0;
  std::size_t started_ = 0;  // Only under a limit of 1, which orders the tasks.
};

void run_batches(Runtime& runtime, Verdict& verdict, Dice& dice) {
  const int limit = static_cast<int>(dice.below(4));
  TaskGroup group(runtime, {.limit = limit});
  do {
    Batch(verdict, limit, dice.below(8)).run(group, dice);
  } while (dice.one_in(2));
  verdict.expect(!group.stop_token().stop_requested(), "a group stopped with no cause");
}

// Nested groups, each under the token of the one above. The leaves wait until they are stopped.
class Tree {
 public:
  Tree(Runtime& runtime, Verdict& verdict, Dice& dice)
      : runtime_(runtime),
        verdict_(verdict),
        ending_(static_cast<Ending>(dice.below(kEndings))),
        width_(1 + dice.below(3)),
        height_(1 + dice.below(width_ == 3 ? 2 : 3)),
        runs_(leaves_under(height_)) {
    never_done_.add(1);
  }

  void run(Dice& dice) {
    const Thrown thrown = thrown_by([&] { run_root(dice); });
    verdict_.expect(thrown == (throws() ? Thrown::kCause : Thrown::kNothing),
                    "the wrong exception, or none, came out of a group");
    for (const int runs : runs_) {
      verdict_.expect(runs == 1, "a stopped group's task did not run exactly once");
    }
    verdict_.expect(above_.stop_requested() == (ending_ == Ending::kParentStops),
                    "a group's stop reached its parent");
  }

 private:
  enum class Ending : std::uint8_t { kStop, kParentStops, kDestructor, kLeafThrows, kOwnerThrows };
  static constexpr std::size_t kEndings = 5;

  bool throws() const { return ending_ == Ending::kLeafThrows || ending_ == Ending::kOwnerThrows; }

  std::size_t leaves_under(std::size_t height) const {
    std::size_t leaves = 1;
    for (; height > 0; --height) leaves *= width_;
    return leaves;
  }

  static TaskGroupOptions options_under(std::stop_token parent, Dice& dice) {
    return {.limit = static_cast<int>(dice.below(3)), .parent = std::move(parent)};
  }

  void run_root(Dice& dice) {
    TaskGroup root(runtime_, options_under(above_.get_token(), dice));
    branch(root, height_, 0, dice);
    if (ending_ != Ending::kLeafThrows && dice.one_in(2)) {
      verdict_.expect(!wait_briefly(root, verdict_, dice), "a wait ended with tasks left");
    }
    if (ending_ == Ending::kDestructor) return;
    if (ending_ == Ending::kOwnerThrows) throw Cause();
    if (ending_ == Ending::kStop) root.request_stop();
    if (ending_ == Ending::kParentStops) above_.request_stop();
    try {
      wait_somehow(root, verdict_, dice);
    } catch (...) {
      verdict_.expect(thrown_by([&] { root.wait(); }) == Thrown::kNothing,
                      "a group rethrew an exception twice");
      throw;
    }
  }

  void branch(TaskGroup& group, std::size_t height, std::size_t first_leaf, Dice& dice) {
    for (std::size_t child = 0; child < width_; ++child) {
      const std::size_t first = first_leaf + child * leaves_under(height - 1);
      group.go([this, height, first, own = dice.split()](const std::stop_token& stop) mutable {
        if (height == 1) return leaf(first, stop, own);
        TaskGroup inner(options_under(stop, own));
        branch(inner, height - 1, first, own);
        wait_somehow(inner, verdict_, own);
      });
    }
  }

  // The one that throws is the first, which no limit can queue behind a sibling.
  void leaf(std::size_t index, const std::stop_token& stop, Dice& dice) {
    dawdle(dice);
    const bool is_cause = ending_ == Ending::kLeafThrows && index == 0;
    if (!is_cause) {
      verdict_.expect(wait_for_stop(stop, dice), "a wait that only a stop can end gave a result");
      verdict_.expect(stop.stop_requested(), "a wait was stopped with no request");
    }
    ++runs_[index];
    if (is_cause) throw Cause();
    if (throws() && dice.one_in(2)) throw Consequence();
  }

  // Whether the call that it chose reported the stop.
  bool wait_for_stop(const std::stop_token& stop, Dice& dice) {
    constexpr std::chrono::hours kForEver(24);
    switch (dice.below(6)) {
      case 0:
        return never_read_.send(1, stop) == ChanStatus::kStopped;
      case 1:
        return never_written_.recv(stop).status == ChanStatus::kStopped;
      case 2:
        return !sleep_for(kForEver, stop);
      case 3:
        return !sleep_until(Clock::now() + kForEver, stop);
      case 4:
        return !never_done_.wait(stop);
      default:
        return select(on_recv(never_written_, [](std::optional<int>) { return false; }),
                      on_stop(stop, [] { return true; }));
    }
  }

  Runtime& runtime_;
  Verdict& verdict_;
  const Ending ending_;
  const std::size_t width_;
  const std::size_t height_;
  std::vector<int> runs_;  // For each leaf.
  std::stop_source above_;
  const Chan<int> never_read_;
  const Chan<int> never_written_;
  WaitGroup never_done_;
};

// Senders and receivers that go on until a receiver has had enough and stops them all. The values
// that were reported as sent are exactly those that were received or are still buffered.
class Stream {
 public:
  Stream(Verdict& verdict, Dice& dice)
      : verdict_(verdict),
        chan_(dice.below(3)),
        enough_(1 + dice.below(8)),
        throws_(dice.one_in(2)),
        sent_(1 + dice.below(3)),
        received_(1 + dice.below(3)) {}

  void run(Runtime& runtime, Dice& dice) {
    TaskGroup group(runtime);
    for (Values& values : received_) {
      group.go([&, own = dice.split()]() mutable { receive(group, values, own); });
    }
    // A member adds these, perhaps while the owner waits, and perhaps after the stop.
    group.go([&, own = dice.split()]() mutable {
      for (std::size_t index = 0; index < sent_.size(); ++index) {
        group.go([this, index, its = own.split()](const std::stop_token& stop) mutable {
          send(index, stop, its);
        });
        dawdle(own);
      }
    });
    const Thrown thrown = thrown_by([&] { wait_somehow(group, verdict_, dice); });
    verdict_.expect(thrown == (throws_ ? Thrown::kCause : Thrown::kNothing),
                    "the wrong exception, or none, came out of a group");
    while (const Received<Value> left = chan_.try_recv()) received_[0].push_back(**left.value);
    verdict_.expect(merged(sent_) == merged(received_), "a stop lost or invented a value");
  }

 private:
  using Value = std::unique_ptr<std::size_t>;
  using Values = std::vector<std::size_t>;

  static Values merged(const std::vector<Values>& lists) {
    Values all;
    for (const Values& list : lists) all.insert(all.end(), list.begin(), list.end());
    std::ranges::sort(all);
    return all;
  }

  void nap(const std::stop_token& stop, Dice& dice) {
    if (!dice.one_in(4)) return;
    const Duration delay = dice.delay();
    const TimePoint deadline = Clock::now() + delay;
    if (dice.one_in(2) ? sleep_for(delay, stop) : sleep_until(deadline, stop)) {
      verdict_.expect_reached(deadline);
    } else {
      verdict_.expect(stop.stop_requested(), "a wait was stopped with no request");
    }
  }

  void check(ChanStatus status, bool stopped_before, const std::stop_token& stop) {
    if (status == ChanStatus::kOk) {
      verdict_.expect(!stopped_before, "a call with a stopped token moved a value");
    } else {
      verdict_.expect(status == ChanStatus::kStopped && stop.stop_requested(),
                      "a wait was stopped with no request");
    }
  }

  void send(std::size_t index, const std::stop_token& stop, Dice& dice) {
    for (std::size_t number = index;; number += sent_.size()) {
      nap(stop, dice);
      Value value = std::make_unique<std::size_t>(number);
      const bool stopped_before = stop.stop_requested();
      const ChanStatus status = chan_.send(std::move(value), stop);
      check(status, stopped_before, stop);
      if (status != ChanStatus::kOk) {
        // NOLINTNEXTLINE(bugprone-use-after-move): only a send that succeeds moves the value.
        verdict_.expect(value != nullptr, "an unsent value was taken");
        return;
      }
      sent_[index].push_back(number);
    }
  }

  void receive(TaskGroup& group, Values& values, Dice& dice) {
    const std::stop_token stop = group.stop_token();
    while (true) {
      nap(stop, dice);
      const bool stopped_before = stop.stop_requested();
      const Received<Value> received = chan_.recv(stop);
      check(received.status, stopped_before, stop);
      if (!received) return;
      values.push_back(**received.value);
      if (values.size() != enough_) continue;
      if (throws_) throw Cause();
      group.request_stop();
    }
  }

  Verdict& verdict_;
  const Chan<Value> chan_;
  const std::size_t enough_;
  const bool throws_;
  std::vector<Values> sent_;      // By each sender.
  std::vector<Values> received_;  // By each receiver.
};

}  // namespace

void run_random_group(Runtime& runtime, Verdict& verdict, Dice& dice) {
  switch (dice.below(3)) {
    case 0:
      return run_batches(runtime, verdict, dice);
    case 1:
      return Tree(runtime, verdict, dice).run(dice);
    default:
      return Stream(verdict, dice).run(runtime, dice);
  }
}

}  // namespace weft::internal
