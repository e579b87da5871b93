// The ways in which a Run fails.

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <mutex>
#include <set>

#include "absl/strings/str_cat.h"
#include "weft/base/lock.h"
#include "weft/base/os/proc_fs.h"
#include "weft/runtime/goroutine/backtrace.h"
#include "weft/sim/report.h"
#include "weft/sim/run.h"

extern "C" WEFT_OPAQUE void weft_sim_failed() { asm volatile(""); }

namespace weft::internal::simulation {
namespace {

constexpr std::size_t kMostSurvivorsListed = 40;

// The simulation's, its supervisor's, and one of ThreadSanitizer's.
bool has_other_threads() { return count_threads() > (under_tsan() ? 3 : 2); }

// The locks that the goroutines of failed runs hold for good, in all the process.
constinit Lock abandoned_lock;
std::set<const void*>& abandoned_holds() {
  static auto& holds = *new std::set<const void*>;
  return holds;
}

bool is_abandoned(const void* lock) {
  const std::lock_guard guard(abandoned_lock);
  return abandoned_holds().contains(lock);
}

}  // namespace

void Run::fail(Cause cause, std::string text) {
  if (record_.failure) return;
  if (has_waited_pinned_) {
    text += " (a goroutine has waited under a PinThread, but in a simulation all share one thread)";
  }
  record_.failure = Failure{cause, std::move(text)};
  weft_sim_failed();
}

void Run::fail_in_step(Cause cause, const std::string& predicate) {
  fail(cause, absl::StrCat(introduce(record_, running_->id), " ", predicate));
  failed_in_step_ = true;
  end_step();
  std::abort();
}

void Run::refuse(const char* what) {
  if (running_ == nullptr) return;
  fail_in_step(Cause::kRefused, absl::StrCat("uses ", what, ", which a simulation cannot control"));
}

void Run::note_real_wake() {
  if (running_ == nullptr) return;
  fail(Cause::kUncontrolled,
       introduce(record_, running_->id) +
           " wakes a real thread or a real weft::Runtime, which a simulation cannot control");
}

bool Run::keep_last_words(std::string_view line) {
  constexpr std::string_view kFatal = "weft: fatal: ";
  if (running_ == nullptr || !line.starts_with(kFatal)) return false;
  if (last_words_.empty())
    last_words_ = {words_.data(), line.copy(words_.data(), words_.size(), kFatal.size())};
  return true;
}

void Run::die() {
  if (running_ == nullptr) return;
  if (signal_cause_) {
    weft_sim_failed();
    failed_in_step_ = true;
    end_step();
  }
  const std::string words(last_words_);
  if (words.find("(started at ") != std::string::npos) fail(Cause::kFatal, words);
  fail_in_step(Cause::kFatal, "has met a fatal error: " + words);
}

void Run::on_failed_assert(const char* condition, const char* file, unsigned line) {
  if (running_ == nullptr) return;
  fail_in_step(Cause::kFatal, absl::StrCat("fails assert(", condition, ") at ", file, ":", line));
}

void Run::on_abort() {
  if (running_ != nullptr) fail_in_step(Cause::kFatal, "calls abort()");
}

// If no goroutine holds one, it is a real thread's, which will let it go.
void Run::on_busy_mutex() {
  if (running_ == nullptr) return;
  const auto holder = std::ranges::find_if(actors_, [&](const Actor& each) {
    return &each != running_ && each.state != Actor::State::kEnded && each.ties.locks > 0;
  });
  if (holder == actors_.end()) return;
  fail_in_step(
      Cause::kUncontrolled,
      absl::StrCat("blocks its thread on a std::mutex, while ", introduce(record_, holder->id),
                   " holds one across a call that could wait. Use a weft::Mutex"));
}

void Run::fail_as_stuck() {
  const auto is_live = [&](const Holder& holder) {
    return actors_[holder.goroutine - kMain].state != Actor::State::kEnded;
  };
  const auto waits_for_another = [&](const Actor& each) {
    const auto held = holders_.find(each.reason.object);
    return each.state == Actor::State::kWaiting && held != holders_.end() &&
           std::ranges::any_of(held->second, is_live);
  };
  const bool main_has_ended = actors_.front().state == Actor::State::kEnded;
  const bool is_leak = main_has_ended && std::ranges::none_of(actors_, waits_for_another);
  std::string text = is_leak ? "leak: " : "deadlock: ";
  text += main_has_ended ? "main has returned, but those that are left can never end"
                         : "every goroutine waits, and no timer is set";
  if (std::ranges::any_of(actors_, [](const Actor& each) {
        return each.state == Actor::State::kWaiting && is_abandoned(each.reason.object);
      })) {
    text += ". One waits for a lock that an earlier run held when it failed";
  }
  if (has_other_threads())
    text += " (the process has real threads, but a simulation waits for none)";
  fail(is_leak ? Cause::kLeak : Cause::kDeadlock, text);
  list_survivors();
}

void Run::fail_as_endless() {
  const bool main_has_ended = actors_.front().state == Actor::State::kEnded;
  fail(Cause::kTooManySteps,
       absl::StrCat(
           "too many steps: the run has not ended after ", setting_.max_steps,
           main_has_ended ? ". Main has returned, so those that are left may never end" : "",
           ". Time moves only while every goroutine waits. If the run is only long, raise "
           "Options::max_steps"));
  list_survivors();
}

void Run::list_survivors() {
  Failure& failure = *record_.failure;
  for (const Actor& actor : actors_) {
    if (actor.state == Actor::State::kEnded) continue;
    if (failure.survivors.size() == kMostSurvivorsListed) {
      ++failure.other_survivors;
      continue;
    }
    Survivor& survivor = failure.survivors.emplace_back(
        Survivor{actor.id, nullptr, nullptr, calls_of(actor), {}, kNobody});
    if (actor.state != Actor::State::kWaiting) continue;
    survivor.waits_on = actor.reason.what;
    survivor.object = actor.reason.object;
    if (survivor.object == nullptr) continue;
    survivor.holders = holders_[survivor.object];
    const auto task = std::ranges::find_if(actors_, [&](const Actor& each) {
      return each.scope == survivor.object && each.state != Actor::State::kEnded;
    });
    if (task != actors_.end()) survivor.task = task->id;
  }
}

Calls Run::calls_of(const Actor& actor) {
  if (actor.state == Actor::State::kNew) return nullptr;
  Backtrace backtrace;
  backtrace.take(*actor.goroutine->fiber->context.saved_frame());
  return std::make_shared<std::vector<std::uintptr_t>>(backtrace.frames().begin(),
                                                       backtrace.frames().end());
}

// The stacks stay. ThreadSanitizer has room for only so many fibers, so those go, unless one has
// stopped inside the sanitizer's own signal handler.
void Run::abandon() {
  for (const std::lock_guard guard(abandoned_lock); const auto& [lock, holders] : holders_) {
    if (!holders.empty()) abandoned_holds().insert(lock);
  }
  for (const Actor& actor : actors_) {
    if (actor.state == Actor::State::kNew || actor.state == Actor::State::kEnded) continue;
    ++record_.abandoned_stacks;
    if (!signal_cause_) std::destroy_at(&actor.goroutine->fiber->context);
  }
}

}  // namespace weft::internal::simulation
