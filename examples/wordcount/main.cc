// Prints the ten commonest words under a directory, and what the scheduler did to count them.
//
// Exits with 0, or 1 if something could not be read, or 2 if it gives no result.

#include <chrono>
#include <cstddef>
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

#include "absl/flags/flag.h"
#include "absl/flags/parse.h"
#include "absl/flags/usage.h"
#include "absl/strings/str_format.h"
#include "weft/examples/wordcount/pipeline.h"
#include "weft/weft.h"

ABSL_FLAG(bool, paths_on_stdin, false, "Count the files named on standard input, split by NUL.");

namespace wordcount {
namespace {

constexpr const char* kUsage = "usage: wordcount DIR, or wordcount --paths_on_stdin";
constexpr std::size_t kWordsShown = 10;
constexpr int kIncomplete = 1;
constexpr int kNoResult = 2;

void complain(const auto& message) { std::cerr << "wordcount: " << message << "\n"; }

void print_summary(const Tally& tally, std::chrono::duration<double> time,
                   const weft::Stats& stats) {
  std::cerr << absl::StreamFormat("%d words, %d distinct, in %.3f s on %d threads\n", tally.total(),
                                  tally.distinct(), time.count(), stats.threads);
  int index = 0;
  for (const weft::ProcessorStats& did : stats.processors) {
    std::cerr << absl::StreamFormat(
        "P%d: %d runs, %d spawns, %d steals, %d hand-offs, %d preemptions\n", index++, did.runs,
        did.spawns, did.steals, did.handoffs, did.preemptions);
  }
}

int count_and_print(PathSource& source) {
  int exit_status = 0;
  const auto start = std::chrono::steady_clock::now();
  weft::Runtime runtime;
  const Tally tally = runtime.run([&] {
    return count_words(source, [&](const absl::Status& error) {
      complain(error.message());
      exit_status = kIncomplete;
    });
  });
  print_summary(tally, std::chrono::steady_clock::now() - start, runtime.stats());

  for (const auto& [count, word] : tally.commonest(kWordsShown)) {
    std::cout << count << ' ' << word << '\n';
  }
  if (std::cout.flush()) return exit_status;
  complain("cannot write to standard output");
  return kNoResult;
}

absl::StatusOr<std::unique_ptr<PathSource>> choose_source(const std::vector<char*>& arguments) {
  const bool paths_on_stdin = absl::GetFlag(FLAGS_paths_on_stdin);
  if (paths_on_stdin && arguments.size() == 1) return std::make_unique<PathList>(std::cin);
  if (!paths_on_stdin && arguments.size() == 2) return TreeWalk::start(arguments[1]);
  return absl::InvalidArgumentError(kUsage);
}

}  // namespace
}  // namespace wordcount

int main(int argc, char** argv) {
  absl::SetProgramUsageMessage(wordcount::kUsage);
  const auto source = wordcount::choose_source(absl::ParseCommandLine(argc, argv));
  if (!source.ok()) {
    wordcount::complain(source.status().message());
    return wordcount::kNoResult;
  }
  try {
    return wordcount::count_and_print(**source);
  } catch (const std::invalid_argument& error) {  // The runtime refused WEFT_MAXPROCS.
    wordcount::complain(error.what());
    return wordcount::kNoResult;
  }
}
