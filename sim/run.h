// One run of a simulation: the scheduler, the clock, and the far side of every seam.
//
// The calling thread's own stack runs the loop. It picks a goroutine, switches to it, and gets the
// thread back at that goroutine's next weft call: a *step*. When none can run, the clock jumps to
// the next timer. Timers and waits are the shipped ones, and so are the goroutines and their
// stacks.
//
// A run that fails just ends its loop. Nothing unwinds, since a destructor might wait, or find a
// lock taken. Objects that outlive it may still point at its goroutines, so it is never destroyed.

#ifndef WEFT_SIM_RUN_H_
#define WEFT_SIM_RUN_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <queue>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "weft/runtime/goroutine/simulated_runtime.h"
#include "weft/sim/libc_hooks.h"
#include "weft/sim/record.h"
#include "weft/sim/sim.h"
#include "weft/sim/strategy.h"
#include "weft/sim/supervisor.h"

namespace weft::internal::simulation {

class Network;

class Run final : public SimulatedRuntime, private LibcView {
 public:
  // What runs that follow each other on one thread share.
  struct Stage {
    GoroutinePool& pool;
    Context& context;  // The thread's own.
    Supervisor& supervisor;
  };

  struct Setting {
    std::uint32_t max_steps;
    sim::NetworkOptions network = {};  // A plan has no use for them.

    // The path that it is expected to begin with. It then takes backtraces, for a trace of that.
    std::optional<Path> checkpoint = {};
  };

  static Record perform(const Stage& stage, const Program& program, Strategy& strategy,
                        const Setting& setting);

  static Run* current() { return static_cast<Run*>(Simulator::current()); }

  // --- For the network.

  const std::shared_ptr<Network>& network();
  TimePoint now() const { return TimePoint(Duration(nanoseconds)); }
  int& host() { return running_->host; }  // The running goroutine's.

  // The running goroutine's next draw, which is below `bound`. 0 must be the plainest outcome.
  std::uint32_t choose(Decision kind, std::uint32_t bound, Draw draw);

  // Adds `describe()` to the trace, if one is being made.
  void note(absl::FunctionRef<std::string()> describe);

  // --- Failing. The first failure counts.

  void fail(Cause cause, std::string text);

  // Whether the running goroutine has a lock of the C library's.
  bool holds_thread_lock() const { return ties.locks > 0; }

  // From the running goroutine, whose name goes before `predicate`.
  [[noreturn]] void fail_in_step(Cause cause, const std::string& predicate);

  // For the supervisor: a signal handler is about to die(), which then allocates nothing; or the
  // step cannot end, and the process must, as it would outside a simulation.
  void note_signal_handler(Cause cause) { signal_cause_ = cause; }
  static void step_aside();

  // --- The seams.

  void step(const char* call, bool could_wait) override;
  bool park(Waiter& waiter, const WaitReason& reason, TimePoint deadline) override;
  std::uint32_t choose_below(std::uint32_t bound) override;
  void note_hold(const void* lock) override;
  void release(const char* call, const void* lock, std::ptrdiff_t count) override;
  void forget_holds(const void* lock) override { holders_.erase(lock); }
  void note_pin(int change) override { ties.pins += change; }
  void note_blocking(int change) override;
  void note_real_wake() override;
  void refuse(const char* what) override;
  bool keep_last_words(std::string_view line) override;
  void die() override;

  GoroutinePool& pool() override { return stage_.pool; }
  TimerQueue& timers() override { return timers_; }
  Goroutine* running() override { return running_ != nullptr ? running_->goroutine : nullptr; }
  void start(Goroutine& goroutine, std::uint64_t parent, const void* scope) override;
  std::uint64_t spawns() const override { return actors_.size(); }
  std::size_t live_goroutines() const override { return live_; }

 private:
  // A goroutine, as the simulator knows it.
  struct Actor final : Resumable {
    enum class State : std::uint8_t { kNew, kRunnable, kWaiting, kEnded };

    Actor(Run& run, Goroutine& goroutine, GoroutineId id)
        : run(run), goroutine(&goroutine), id(id) {}
    void resume() override;

    Run& run;
    Goroutine* const goroutine;
    const GoroutineId id;
    State state = State::kNew;
    const char* next = "starts";  // What its next step does.
    WaitReason reason;
    Calls calls;  // Where it has stopped.
    const void* scope = nullptr;
    int host = 0;
    std::array<std::uint32_t, kDecisions> draws = {};
    int blocking_calls = 0;
    Ties ties;  // While it is stopped.
  };

  Run(const Stage& stage, Strategy& strategy, const Setting& setting);

  static void enter_goroutine(void* run);
  void start_main(const Program& program);
  void loop();
  bool advance_clock();
  void expire_timers();
  void make_runnable(Actor& actor);
  void take_step(Actor& actor);
  void record_step(const Actor& actor);
  void end_step();
  void switch_between(Context& from, Context& to, bool final);
  void retire(Actor& actor);
  bool is_tracing() const;
  bool must_keep_thread();

  // In run_failures.cc.
  static Calls calls_of(const Actor& actor);
  void fail_as_stuck();
  void fail_as_endless();
  void list_survivors();
  void abandon();
  void on_thread_start() override { refuse("a real thread"); }
  void on_failed_assert(const char* condition, const char* file, unsigned line) override;
  void on_abort() override;
  void on_busy_mutex() override;
  bool on_sleep(std::int64_t span) override;

  const Stage stage_;
  Strategy& strategy_;
  const Setting setting_;
  ExceptionState& exceptions_ = ExceptionState::of_this_thread();
  Record record_;

  std::deque<Actor> actors_;  // By their numbers.
  std::size_t live_ = 0;
  using Ranked = std::pair<Rank, GoroutineId>;
  std::priority_queue<Ranked, std::vector<Ranked>, std::greater<>> runnable_;
  Rank present_ = 0;
  Actor* running_ = nullptr;
  Body body_ = nullptr;  // Of the goroutine that is about to start.
  int calls_on_thread_ = 0;

  TimerQueue timers_;
  bool expiring_ = false;
  std::shared_ptr<Network> network_;
  std::unordered_map<const void*, std::vector<Holder>> holders_;

  std::array<char, 1024> words_{};
  std::string_view last_words_;  // In `words_`.
  bool has_waited_pinned_ = false;
  bool failed_in_step_ = false;
  std::optional<Cause> signal_cause_;
  Atomic<bool> woken_from_outside_ = false;  // Written by any thread.
};

}  // namespace weft::internal::simulation

#endif  // WEFT_SIM_RUN_H_
