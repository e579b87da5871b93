// One execution's threads: who sleeps on what, the virtual clock, the trace and the verdict.
// A part of engine.cc.

#ifndef WEFT_VERIFICATION_ENGINE_EXECUTION_H_
#define WEFT_VERIFICATION_ENGINE_EXECUTION_H_

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <locale>
#include <sstream>
#include <string>

#include "weft/verification/engine/engine.h"
#include "weft/verification/engine/heap.h"
#include "weft/verification/engine/relacy.h"

namespace weft::internal {

inline std::ostream& operator<<(std::ostream& out, Site site) {
  std::string_view file = site.file;
  // Bazel reaches headers through a tree of links, which has the path of the #include.
  if (const auto links = file.find("/_virtual_includes/"); links != std::string_view::npos) {
    file.remove_prefix(file.find('/', file.find('/', links + 1) + 1) + 1);
  }
  return out << file << ':' << site.line;
}

// Editors read a report's "file:line", so the program's locale must not group its digits.
inline std::ostringstream plain_stream() {
  std::ostringstream stream;
  stream.imbue(std::locale::classic());
  return stream;
}

class Execution {
 public:
  static constexpr int kThreads = seam::kMaxThreads;
  static constexpr Site kNowhere{"", 0};

  Execution(const Job& job, Search& search, std::string* trace)
      : job_(job), search_(search), trace_(trace) {}

  const Job& job() const { return job_; }
  Search& search() const { return search_; }
  const std::string& failure() const { return failure_; }
  TimePoint now() const { return now_; }
  int thread() const { return alone_ ? kThreads : running_; }
  void set_alone(bool alone) { alone_ = alone; }
  void set_timeouts(bool enabled) { timeouts_ = enabled; }

  // What Relacy asks of a scheduler.

  int begin() {
    search_.begin_execution();
    live_ = runnable_ = only(job_.type.threads) - 1;
    started_ = timed_ = timed_out_ = 0;
    now_ = kStart;
    timeouts_ = job_.bounds.timeouts;
    running_ = -1;
    return pick_next(false);
  }

  int pick_next(bool yields) {
    const bool asleep = running_ >= 0 && (runnable_ & only(running_)) == 0;
    if (asleep) yields = (can_time_out() & only(running_)) != 0;
    running_ = search_.pick_thread(running_, yields, runnable_, can_time_out());
    if ((runnable_ & only(running_)) == 0) advance_clock_to(sleeps_.at(running_).deadline);
    return running_;
  }

  // Returns whether any thread can go on.
  bool stop_running(bool ended) {
    runnable_ &= ~only(running_);
    if (ended) live_ &= ~only(running_);
    if ((runnable_ | can_time_out()) == 0) wake(sleepers_on(this));
    return (runnable_ | can_time_out()) != 0;
  }

  bool all_ended() const { return live_ == 0; }

  // What the model's threads do.

  // Lets another thread run first.
  void step(Site site) {
    last_site_ = site;
    // To preempt a thread before its first step is the same as to start it later.
    if (!alone_ && (started_ & only(running_)) == 0) {
      started_ |= only(running_);
      if (!search_.is_random()) return;
    }
    const OwnExceptions own;
    rl::ctx().sched();
  }

  void yield(Site site) {
    last_site_ = site;
    const OwnExceptions own;
    rl::ctx().yield(1, {});
  }

  // Returns false if `deadline` came before a wake.
  bool sleep(const void* key, TimePoint deadline, const char* what, Site site) {
    if (alone_) {
      if (deadline >= kLatest) fail(site, "deadlock: ", what, " while no other thread runs");
      now_ = std::max(now_, deadline);
      return false;
    }
    const int self = running_;
    log(site, "sleeps in ", what);
    sleeps_.at(self) = {key, deadline, what, site};
    timed_out_ &= ~only(self);
    if (deadline < kLatest) timed_ |= only(self);
    rl::thread_info_base& info = *rl::ctx().threadx_;
    const rl::timestamp_t last_yield = info.last_yield_;
    {
      const OwnExceptions own;
      rl::ctx().park_current_thread(false, false, false, {});
    }
    if ((timed_out_ & only(self)) != 0) {
      log(site, "times out");
      return false;
    }
    // Relacy takes a sleep for a yield, after which no load repeats a stale value. Only a loop
    // that polls needs that.
    info.last_yield_ = last_yield;
    return true;
  }

  ThreadSet sleepers_on(const void* key) const {
    ThreadSet found = 0;
    for_each(live_ & ~runnable_, [&](int thread) {
      if (sleeps_.at(thread).key == key) found |= only(thread);
    });
    return found;
  }

  void wake(ThreadSet threads) {
    runnable_ |= threads;
    timed_ &= ~threads;
    for_each(threads, [&](int thread) { search_.on_wake(thread); });
  }

  void wait_until_quiet(Site site) {
    if (!alone_) sleep(this, kNever, "wait_until_quiet", site);
  }

  void advance_clock_to(TimePoint when) {
    now_ = std::max(now_, when);
    for_each(timed_, [&](int thread) {
      if (sleeps_.at(thread).deadline > now_) return;
      timed_out_ |= only(thread);
      wake(only(thread));
    });
  }

  // The verdict.

  template <typename... Parts>
  void log(Site site, const Parts&... parts) {
    if (trace_ != nullptr) [[unlikely]] {
      append_to_trace(site, parts...);
    }
  }

  template <typename... Parts>
  [[noreturn, gnu::cold, gnu::noinline]] void fail(Site site, const Parts&... parts) {
    {
      const heap::Untracked untracked;
      std::ostringstream text = plain_stream();
      if (site.line != 0) text << site << ": ";
      (text << ... << parts);
      failure_ = text.str();
    }
    log(site, "FAILS");
    const OwnExceptions abandoned;
    rl::ctx().fail_test("", rl::test_result_user_assert_failed, {});
    __builtin_unreachable();
  }

  // Words for a failure that Relacy found itself.
  std::string explain(rl::test_result_e result) const {
    std::ostringstream text = plain_stream();
    if (result == rl::test_result_deadlock) {
      text << "deadlock";
      for_each(live_, [&](int thread) {
        const Sleep& sleep = sleeps_.at(thread);
        text << "\n  thread " << thread << " sleeps in " << sleep.what << " at " << sleep.site;
      });
    } else if (result == rl::test_result_livelock) {
      text << last_site_ << ": livelock: more than " << job_.bounds.steps
           << " steps (does a waiting loop lack spin_hint()?)";
    } else {
      text << rl::test_result_str(result);
    }
    return text.str();
  }

  template <typename Visit>
  static void for_each(ThreadSet threads, Visit visit) {
    for (; threads != 0; threads &= threads - 1) visit(std::countr_zero(threads));
  }

 private:
  static constexpr TimePoint kStart{std::chrono::hours(1)};

  struct Sleep {
    const void* key = nullptr;
    TimePoint deadline;
    const char* what = "";
    Site site;
  };

  // Model threads share one real thread, and so its record of exceptions in flight (the Itanium
  // ABI's __cxa_eh_globals: a pointer and a count). This sets it aside across a switch.
  class OwnExceptions {
   public:
    OwnExceptions() {
      std::memcpy(saved_.data(), globals_, saved_.size());
      std::memset(globals_, 0, saved_.size());
    }
    ~OwnExceptions() { std::memcpy(globals_, saved_.data(), saved_.size()); }
    OwnExceptions(const OwnExceptions&) = delete;
    OwnExceptions& operator=(const OwnExceptions&) = delete;

   private:
    void* globals_ = abi::__cxa_get_globals();
    std::array<char, sizeof(void*) + sizeof(unsigned)> saved_{};
  };

  ThreadSet can_time_out() const { return timeouts_ ? timed_ : 0; }

  template <typename... Parts>
  [[gnu::cold, gnu::noinline]] void append_to_trace(Site site, const Parts&... parts) {
    const heap::Untracked untracked;
    std::ostringstream text = plain_stream();
    text << "  " << (alone_ ? "model   " : "thread " + std::to_string(running_)) << "  ";
    if (site.line != 0) text << site << "  ";
    (text << ... << parts) << '\n';
    *trace_ += text.str();
  }

  const Job& job_;
  Search& search_;
  std::string* trace_;
  std::string failure_;

  int running_ = -1;
  bool alone_ = true;  // In the model's constructor, check() or destructor.
  ThreadSet live_ = 0;
  ThreadSet runnable_ = 0;
  ThreadSet started_ = 0;
  ThreadSet timed_ = 0;  // Asleep with a deadline.
  ThreadSet timed_out_ = 0;
  std::array<Sleep, kThreads> sleeps_{};
  Site last_site_ = kNowhere;

  TimePoint now_ = kStart;
  bool timeouts_ = true;
};

}  // namespace weft::internal

#endif  // WEFT_VERIFICATION_ENGINE_EXECUTION_H_
