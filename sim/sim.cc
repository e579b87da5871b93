#include "weft/sim/sim.h"

#include <cstdlib>
#include <memory>
#include <optional>
#include <ostream>
#include <stdexcept>
#include <utility>
#include <variant>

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

// A run whose plan is longer, even when shrunk, is known by its seed and number instead.
constexpr std::size_t kLongestReplay = 1000;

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

sim::Result report(const Record& record, std::string replay) {
  return {describe_failure(record), describe_steps(record), std::move(replay)};
}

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

  // Up to `search.run` runs. Returns the first that fails, or the last, and leaves its number
  // there.
  Record look(Search& search, std::optional<Path> checkpoint = {}) {
    RandomStrategy strategy(search.seed, limits_.steps);
    for (std::uint32_t run = 1;; ++run) {
      strategy.begin_run();
      supervisor_.note_run(run);
      const bool is_last = run == search.run;
      Record record = perform(strategy, search.network, is_last ? checkpoint : std::nullopt);
      if (!is_last && !record.failure) continue;
      search.run = run;
      return record;
    }
  }

  Record trace(const Plan& plan, Path path) {
    PlanStrategy strategy(plan);
    return perform(strategy, {}, path);
  }
  Record trace(Search search, Path path) { return look(search, path); }

  sim::Result shrink_and_report(const Record& failed, const Search& search) {
    const auto replay_of = [&](Path path, const auto& route) {
      return Replay{limits_, path, route}.encode();
    };
    const std::string planned = replay_of(failed.path, failed.plan);
    const std::string whole =
        planned.size() <= kLongestReplay ? planned : replay_of(failed.path, search);
    if (failed.failure->cause == Cause::kUncontrolled) return report(failed, whole);

    if (const auto shrunk = shrink(failed, [this](Strategy& each) { return perform(each); })) {
      const std::string text = replay_of(shrunk->path, shrunk->plan);
      const bool is_short = text.size() <= kLongestReplay;
      const Path path = is_short ? shrunk->path : failed.path;
      const Record traced = trace(is_short ? shrunk->plan : failed.plan, path);
      if (traced.path == path && fail_alike(traced, failed)) {
        return report(traced, is_short ? text : whole);
      }
    }
    sim::Result result = report(failed, whole);
    result.failure +=
        "\nIts replay took another path, so the program is not deterministic. It may keep state "
        "from run to run, such as a lock that the failure left taken, or depend on addresses, "
        "files, real threads or random numbers of its own";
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
  Search search{options.seed, static_cast<std::uint32_t>(options.runs), options.network};
  const Record last = session.look(search);
  sim::Result result = last.failure ? session.shrink_and_report(last, search) : sim::Result();
  result.runs = static_cast<int>(search.run);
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
  const Record record = std::visit(
      [&](const auto& route) { return session.trace(route, replay->path); }, replay->route);
  result = report(record, trimmed);
  result.runs = 1;
  if (record.passed_checkpoint) return result;
  result.failure = absl::StrCat(
      "the replay diverged: it took another path than the run that it was made from. The program "
      "has changed, or is not deterministic",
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
