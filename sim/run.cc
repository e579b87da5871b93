#include "weft/sim/run.h"

#include <algorithm>
#include <cstring>
#include <new>

#include "weft/base/errno_keeper.h"
#include "weft/base/tsan_view.h"
#include "weft/runtime/launch.h"
#include "weft/runtime/options.h"
#include "weft/sim/network.h"

namespace weft::internal {
namespace {

using Running = ThreadLocal<Simulator, Simulator*>;

}  // namespace

Simulator* running_simulator() noexcept { return Running::get(); }

std::shared_ptr<Kernel> simulated_kernel() { return simulation::Run::current()->network(); }

}  // namespace weft::internal

namespace weft::internal::simulation {

Run::Run(const Stage& stage, Strategy& strategy, const Setting& setting)
    : stage_(stage), strategy_(strategy), setting_(setting) {
  nanoseconds = kStartTime.time_since_epoch().count();
}

Record Run::perform(const Stage& stage, const Program& program, Strategy& strategy,
                    const Setting& setting) {
  std::unique_ptr<Run> run(new Run(stage, strategy, setting));
  Running::set(run.get());
  LibcView::install(run.get());
  run->start_main(program);
  run->loop();
  step_aside();

  stage.pool.renew_link();
  if (run->network_ != nullptr) run->network_->end();
  if (run->live_ == 0) return std::move(run->record_);
  run->abandon();
  return std::move(run.release()->record_);
}

void Run::step_aside() {
  LibcView::install(nullptr);
  Running::set(nullptr);
}

void Run::start_main(const Program& program) {
  const GoOptions options{.name = "main", .stack_limit = kMainStack};
  void* const closure = reserve_goroutine(&pool(), &options);
  ::new (closure) const Program*(&program);
  Goroutine& main = Goroutine::of_closure(closure);
  main.body = [](void* stored) { (*static_cast<const Program**>(stored))->main(); };
  main.origin.store(program.origin, relaxed);
  start(main, kNobody, /*scope=*/nullptr);
}

// --- The loop.

void Run::loop() {
  while (live_ != 0 && !record_.failure) {
    expire_timers();
    if (woken_from_outside_.load(relaxed)) {
      fail(Cause::kUncontrolled,
           "a real thread, which a simulation cannot control, woke a goroutine");
    } else if (runnable_.empty()) {
      if (!advance_clock()) fail_as_stuck();
    } else if (record_.path.steps == setting_.max_steps) {
      fail_as_endless();
    } else {
      const auto [rank, id] = runnable_.top();
      runnable_.pop();
      present_ = rank;
      take_step(actors_[id - kMain]);
    }
  }
}

// Returns false if nothing is due, ever.
bool Run::advance_clock() {
  const TimePoint next =
      std::min(timers_.earliest(), network_ != nullptr ? network_->next_event() : kNever);
  if (next >= kLatest) return false;
  nanoseconds = next.time_since_epoch().count();
  return true;
}

// All that is due becomes runnable together, so it runs in any order.
void Run::expire_timers() {
  if (network_ != nullptr) network_->deliver_due();
  expiring_ = true;
  while (timers_.earliest() <= now()) timers_.resume_due(now());
  expiring_ = false;
}

void Run::make_runnable(Actor& actor) {
  runnable_.emplace(strategy_.rank(actor.id, present_), actor.id);
}

void Run::take_step(Actor& actor) {
  record_step(actor);
  Goroutine& goroutine = *actor.goroutine;
  if (std::exchange(actor.state, Actor::State::kRunnable) == Actor::State::kNew) {
    const TsanHidden hidden;
    body_ = goroutine.body;
    goroutine.fiber =
        &pool().take_fiber(pool().scheduler().processors().front(), goroutine, enter_goroutine);
  }

  running_ = &actor;
  ties = actor.ties;
  asked_for_thread_id = false;
  calls_on_thread_ = 0;
  switch_between(stage_.context, goroutine.fiber->context, /*final=*/false);
  actor.ties = ties;
  running_ = nullptr;

  if (actor.state == Actor::State::kEnded) return retire(actor);
  actor.calls = is_tracing() || failed_in_step_ ? calls_of(actor) : nullptr;
  if (failed_in_step_) {
    if (signal_cause_) {
      stage_.supervisor.recover();
      fail(*signal_cause_, std::string(last_words_));
    }
    if (!record_.failure->calls) record_.failure->calls = actor.calls;
  } else if (actor.state == Actor::State::kWaiting) {
    record_.log.add({now(), actor.id, "waits on ", actor.reason.what, actor.calls});
  } else {
    make_runnable(actor);
  }
}

void Run::record_step(const Actor& actor) {
  std::vector<Plan::Slice>& slices = record_.plan.slices;
  if (slices.empty() || slices.back().goroutine != actor.id) slices.push_back({actor.id, 0});
  ++slices.back().steps;

  // FNV-1a, by words. A call's name is known by its ends and its length, which is quick.
  constexpr std::uint32_t kPrime = 16'777'619;
  const std::string_view call = actor.next;
  Path& path = record_.path;
  for (const std::int64_t word :
       {std::int64_t{actor.id}, nanoseconds % kPrime,
        static_cast<std::int64_t>(call.size() << 16) | call.front() << 8 | call.back()}) {
    path.hash = (path.hash ^ static_cast<std::uint32_t>(word)) * kPrime;
  }
  ++path.steps;
  record_.passed_checkpoint |= path == setting_.checkpoint;
  record_.log.add({now(), actor.id, actor.next, "", actor.calls});
}

// Only for the steps that the log will keep.
bool Run::is_tracing() const {
  if (!setting_.checkpoint) return false;
  const std::int64_t step = record_.path.steps;
  constexpr std::int64_t kKept = EventLog::kKeptAtEachEnd;
  return step < kKept || std::abs(setting_.checkpoint->steps - step) < 2 * kKept;
}

void Run::retire(Actor& actor) {
  --live_;
  record_.log.add({now(), actor.id, "ends"});
  const TsanHidden hidden;
  pool().drop_name(*actor.goroutine);
  pool().give_fiber(&pool().scheduler().processors().front(), *actor.goroutine->fiber);
  pool().give(/*processor=*/nullptr, *actor.goroutine);
}

// --- Switching.

// To ThreadSanitizer each step follows the last, since all of them use the simulator's own data.
void Run::switch_between(Context& from, Context& to, bool final) {
  if (under_tsan()) __tsan_release(this);
  {
    const TsanHidden hidden;
    from.switch_to(to, this, exceptions_, final);
  }
  if (under_tsan()) __tsan_acquire(this);
}

void Run::enter_goroutine(void* run) {
  TsanHidden::end();
  if (under_tsan()) __tsan_acquire(run);
  Run& self = *static_cast<Run*>(run);
  Actor& actor = *self.running_;
  actor.goroutine->fiber->context.arrive();
  self.stage_.supervisor.begin_watch();
  actor.goroutine->run(self.body_);
  self.stage_.supervisor.end_watch();  // One that has ended cannot fail.
  actor.state = Actor::State::kEnded;
  self.end_step();
}

void Run::end_step() {
  const ErrnoKeeper keeper;
  stage_.supervisor.end_watch();
  switch_between(running_->goroutine->fiber->context, stage_.context,
                 /*final=*/running_->state == Actor::State::kEnded);
  stage_.supervisor.begin_watch();
}

// --- What the running goroutine calls.

void Run::step(const char* call, bool could_wait) {
  if (running_ == nullptr || (!could_wait && must_keep_thread())) return;
  running_->next = call;
  end_step();
}

// A call that never waits promises not to change threads, and all goroutines here have the same
// one. Another would block on a lock that this one holds, or change the thread_locals that it has
// pinned. And std::stop_source asks for the thread's id before it runs callbacks, since a
// callback's destructor waits only for another thread. The last two wear off, in case the goroutine
// goes on to poll.
bool Run::must_keep_thread() {
  constexpr int kMostCallsOnThread = 10'000;
  return holds_thread_lock() ||
         ((ties.pins > 0 || asked_for_thread_id) && ++calls_on_thread_ < kMostCallsOnThread);
}

bool Run::park(Waiter& waiter, const WaitReason& reason, TimePoint deadline) {
  if (running_ == nullptr) return waiter.block_thread(deadline);
  const bool timed = deadline < kLatest;
  if (waiter.commit_suspension(*running_, timed)) {
    WaitTimer timer(deadline, waiter);
    if (timed) timers_.add(timer);
    running_->state = Actor::State::kWaiting;
    running_->reason = reason;
    has_waited_pinned_ |= ties.pins > 0;
    end_step();
    if (timed) timers_.cancel(timer);
  }
  return waiter.finish_wait();
}

void Run::note_blocking(int change) {
  if (running_ != nullptr) running_->blocking_calls += change;
}

// Inside blocking() it stands for slow work, and takes virtual time.
bool Run::on_sleep(std::int64_t span) {
  if (running_ == nullptr) return false;
  if (running_->blocking_calls == 0) {
    fail_in_step(Cause::kRefused,
                 "blocks its thread in a real sleep, which a simulation cannot control. Use "
                 "weft::sleep_for, or put it in weft::blocking");
  }
  const TimePoint end = deadline_after(Duration(span));
  if (holds_thread_lock() && end < kLatest) {
    nanoseconds = end.time_since_epoch().count();
  } else {
    Waiter waiter;
    park(waiter, {"a sleep in blocking()"}, end);
  }
  return true;
}

void Run::Actor::resume() {
  if (Run* const waker = current(); waker != &run) {
    run.woken_from_outside_.store(true, relaxed);
    if (waker == nullptr) return;
    return waker->fail(Cause::kUncontrolled,
                       "a goroutine of an earlier run, which failed, still waits on an object that "
                       "this run uses. Make such objects inside the simulation");
  }
  state = State::kRunnable;
  next = run.expiring_ ? "wakes on time" : "wakes";
  run.make_runnable(*this);
}

void Run::start(Goroutine& goroutine, std::uint64_t parent, const void* scope) {
  if (goroutine.scheduler != &pool().scheduler()) refuse("a real weft::Runtime");
  const auto id = static_cast<GoroutineId>(actors_.size() + kMain);
  const char* const name = goroutine.name.get();
  const Identity& identity = record_.goroutines.emplace_back(
      Identity{name != nullptr ? name : "", goroutine.origin.load(relaxed),
               static_cast<GoroutineId>(parent)});
  goroutine.id.store(id, relaxed);

  Actor& actor = actors_.emplace_back(*this, goroutine, id);
  actor.scope = scope;
  if (identity.parent != kNobody) actor.host = actors_[identity.parent - kMain].host;
  ++live_;
  if (running_ != nullptr) record_.log.add({now(), running_->id, "starts ", "", {}, id});
  strategy_.add(identity.parent, identity.origin);
  make_runnable(actor);
}

std::uint32_t Run::choose(Decision kind, std::uint32_t bound, Draw draw) {
  const auto number = static_cast<std::uint32_t>(kind);
  const std::uint32_t index = running_->draws.at(number)++ * kDecisions + number;
  const std::uint32_t value = std::min(strategy_.choose(running_->id, index, draw), bound - 1);
  if (value != 0) record_.plan.choices.push_back({running_->id, index, value});
  return value;
}

std::uint32_t Run::choose_below(std::uint32_t bound) {
  return choose(Decision::kSelect, bound, [bound](Dice& dice) { return dice.below(bound); });
}

void Run::note(absl::FunctionRef<std::string()> describe) {
  if (!is_tracing()) return;
  record_.log.add(
      {now(), running_ != nullptr ? running_->id : kNobody, record_.log.keep(describe())});
}

void Run::note_hold(const void* lock) {
  if (running_ != nullptr) holders_[lock].push_back({running_->id, running_->calls});
}

// Whoever is responsible may release a lock, and then it is taken for the oldest holder's.
void Run::release(const char* call, const void* lock, std::ptrdiff_t count) {
  step(call, /*could_wait=*/false);
  if (running_ == nullptr) return;
  for (std::vector<Holder>& holders = holders_[lock]; count > 0 && !holders.empty(); --count) {
    const auto own = std::ranges::find(holders, running_->id, &Holder::goroutine);
    holders.erase(own != holders.end() ? own : holders.begin());
  }
}

const std::shared_ptr<Network>& Run::network() {
  if (network_ == nullptr) network_ = std::make_shared<Network>(*this, setting_.network);
  return network_;
}

}  // namespace weft::internal::simulation
