#include "weft/sim/sim.h"

#include <cstdlib>
#include <memory>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "weft/runtime/goroutine/sanitizer_hooks.h"
#include "weft/sim/network.h"
#include "weft/sim/report.h"
#include "weft/sim/run.h"
#include "weft/sim/shrink.h"

namespace weft::internal::simulation {
namespace {

constexpr const char* kReplayVariable = "WEFT_SIM_REPLAY";
constexpr int kProcs = 4;  // What weft::procs() says, on any machine.

void require(bool holds, const char* field, const char* rule) {
  if (!holds)
    throw std::invalid_argument(absl::StrCat("weft::sim: Options::", field, " must be ", rule));
}

Limits checked_limits(const sim::Options& options) {
  require(options.runs > 0, "runs", "at least 1");
  require(options.max_steps > 0, "max_steps", "at least 1");
  require(options.patience.count() > 0 && options.patience <= std::chrono::hours(24), "patience",
          "from 1 ms to a day");
  const sim::NetworkOptions& network = options.network;
  for (const auto& [field, time] : {std::pair{"network.delay", network.delay},
                                    {"network.longest_partition", network.longest_partition}}) {
    require(time >= Duration::zero() && time <= std::chrono::hours(1), field, "from 0 to an hour");
  }
  for (const auto& [field, probability] :
       {std::pair{"network.short_writes", network.short_writes},
        {"network.resets", network.resets},
        {"network.refusals", network.refusals},
        {"network.lost_datagrams", network.lost_datagrams},
        {"network.reordered_datagrams", network.reordered_datagrams},
        {"network.partitions", network.partitions}}) {
    require(probability >= 0 && probability <= 1, field, "from 0 to 1");
  }
  return {static_cast<std::uint32_t>(options.max_steps), options.patience};
}

// What a failed run owned is never freed, so LeakSanitizer is told to look away.
struct LeakAmnesty {
  LeakAmnesty() {
    if (__lsan_disable != nullptr) __lsan_disable();
  }
  ~LeakAmnesty() {
    if (__lsan_enable != nullptr) __lsan_enable();
  }
};

// Runs one program again and again, on the calling thread.
class Session {
 public:
  Session(const Program& program, Limits limits, bool is_replay)
      : program_(program),
        limits_(limits),
        supervisor_(limits.patience, /*spares_debugger=*/is_replay) {}

  ~Session() {
    if (has_failed_) static_cast<void>(memory_.release());
  }

  Record perform(Strategy& strategy, const sim::NetworkOptions& network = {},
                 std::optional<Path> checkpoint = {}) {
    Record record = Run::perform({memory_->pool, context_, supervisor_}, program_, strategy,
                                 {limits_.steps, network, checkpoint});
    has_failed_ |= record.failure.has_value();
    return record;
  }

  Record trace(const Plan& plan, Path path) {
    PlanStrategy strategy(plan);
    return perform(strategy, {}, path);
  }

  sim::Result report(const Record& record, const Plan& plan) const {
    return {.failure = describe_failure(record),
            .trace = describe_steps(record),
            .replay = Replay{limits_, record.path, plan}.encode()};
  }

  sim::Result shrink_and_report(const Record& failed) {
    if (failed.failure->cause == Cause::kUncontrolled) return report(failed, failed.plan);
    if (const auto shrunk = shrink(failed, [this](Strategy& each) { return perform(each); })) {
      const Record traced = trace(shrunk->plan, shrunk->path);
      if (traced.path == shrunk->path && fail_alike(traced, failed))
        return report(traced, shrunk->plan);
    }
    sim::Result result = report(failed, failed.plan);
    result.failure +=
        "\nIts replay took another path, so the program is not deterministic. It may keep state "
        "from "
        "run to run, or depend on addresses, files, real threads or random numbers of its own";
    return result;
  }

 private:
  // The scheduler never runs. A pool needs one.
  struct Memory {
    Scheduler scheduler{kProcs, /*max_threads=*/kProcs, /*idle_release=*/Duration::max()};
    GoroutinePool pool{scheduler, Options().stack_limit};
  };

  const LeakAmnesty amnesty_;
  const Program& program_;
  const Limits limits_;
  std::unique_ptr<Memory> memory_ = std::make_unique<Memory>();
  Context context_;
  Supervisor supervisor_;
  bool has_failed_ = false;
};

void check_caller() {
  if (running_goroutine() != nullptr) {
    throw std::logic_error("weft::sim: a simulation was started from a goroutine");
  }
}

Run& own_run(const char* caller) {
  Run* const run = Run::current();
  if (run == nullptr)
    throw std::logic_error(absl::StrCat(caller, " was called outside a simulation"));
  return *run;
}

void set_partition(const char* caller, std::string_view host, std::string_view other, bool cut) {
  Run& run = own_run(caller);
  simulation_point(cut ? "partition" : "heal");
  Links& links = run.network()->links();
  links.cut_until(links.find_host(host), links.find_host(other), cut ? kNever : run.now());
}

}  // namespace

sim::Result explore_program(const Program& program, const sim::Options& options) {
  const Limits limits = checked_limits(options);
  const char* const wanted = std::getenv(kReplayVariable);  // NOLINT(concurrency-mt-unsafe)
  if (wanted != nullptr && *wanted != '\0') return replay_program(program, wanted);

  check_caller();
  Session session(program, limits, /*is_replay=*/false);
  RandomStrategy strategy(options.seed, limits.steps);
  sim::Result result;
  int runs = 0;
  for (; runs < options.runs && result.passed(); ++runs) {
    strategy.begin_run();
    const Record record = session.perform(strategy, options.network);
    if (record.failure) result = session.shrink_and_report(record);
  }
  result.runs = runs;
  return result;
}

sim::Result replay_program(const Program& program, std::string_view text) {
  check_caller();
  const std::string trimmed(absl::StripAsciiWhitespace({text.data(), text.size()}));
  const std::optional<Replay> replay = Replay::decode(trimmed);
  sim::Result result;
  if (!replay) {
    result.failure =
        absl::StrCat("\"", absl::CEscape(trimmed), "\" is not a valid replay, or not all of one");
    return result;
  }
  Session session(program, replay->limits, /*is_replay=*/true);
  const Record record = session.trace(replay->plan, replay->path);
  result = session.report(record, replay->plan);
  result.replay = trimmed;
  result.runs = 1;
  if (record.passed_checkpoint) return result;
  result.failure = absl::StrCat(
      "the replay diverged: it took another path than the run that it was made from. The program "
      "has "
      "changed, or is not deterministic",
      result.passed() ? "" : ". On that path: ", result.failure);
  return result;
}

OnHost::OnHost(std::string_view host) {
  Run& run = own_run("weft::sim::go_on");
  const Host there = run.network()->links().add_host(host);
  before_ = std::exchange(run.host(), there);
}

OnHost::~OnHost() { Run::current()->host() = before_; }

void fail_after_step(const std::string& cause) {
  own_run("an expectation").fail(Cause::kFatal, cause);
}

}  // namespace weft::internal::simulation

namespace weft::sim {

std::ostream& operator<<(std::ostream& out, const Result& result) {
  if (result.passed())
    return out << "passed " << result.runs << (result.runs == 1 ? " run\n" : " runs\n");
  out << result.failure << "\n";
  if (result.replay.empty()) return out;
  return out << "\nThe steps:\n"
             << result.trace << "\nFound in run " << result.runs
             << ". To run it again: " << internal::simulation::kReplayVariable << "="
             << result.replay << "\n";
}

void partition(std::string_view host, std::string_view other) {
  internal::simulation::set_partition("weft::sim::partition", host, other, /*cut=*/true);
}

void heal(std::string_view host, std::string_view other) {
  internal::simulation::set_partition("weft::sim::heal", host, other, /*cut=*/false);
}

}  // namespace weft::sim
