#include "weft/runtime/debug/dump.h"

#include <link.h>

#include <array>
#include <chrono>
#include <exception>
#include <string>
#include <system_error>
#include <thread>
#include <unordered_map>
#include <utility>
#include <vector>

#include "absl/debugging/symbolize.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "weft/base/clock.h"
#include "weft/runtime/debug/goroutine_groups.h"
#include "weft/runtime/debug/runtime_list.h"
#include "weft/runtime/goroutine/backtrace.h"
#include "weft/runtime/goroutine/blocking_scope.h"
#include "weft/runtime/goroutine/goroutine_machine.h"

namespace weft::internal {
namespace {

using State = Goroutine::State;

constexpr std::size_t kLongestName = 200;

// An address as addr2line wants it: the offset into its program or library.
std::string place_of(std::uintptr_t address) {
  struct Search {
    std::uintptr_t address;
    const char* module = "";  // As the loader names the program itself.
  } search{address};
  const auto try_module = [](dl_phdr_info* module, std::size_t /*size*/, void* erased) {
    Search& search = *static_cast<Search*>(erased);
    const std::uintptr_t offset = search.address - module->dlpi_addr;
    for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || offset - segment.p_vaddr >= segment.p_memsz) continue;
      search = {offset, module->dlpi_name};
      return 1;
    }
    return 0;
  };
  dl_iterate_phdr(try_module, &search);
  return absl::StrCat(search.module, "+0x", absl::Hex(search.address));
}

// Frames that every goroutine has, at one end of its stack or the other.
bool is_plumbing(std::string_view function) {
  return function.starts_with("weft::internal::GoroutineMachine::") ||
         function.starts_with("weft::internal::Context::") ||
         function.starts_with("std::__invoke") || function == "weft_stack_start";
}

std::string describe_frame(std::uintptr_t return_address) {
  const std::uintptr_t call = return_address - 1;
  std::array<char, 1024> name{};
  // NOLINTNEXTLINE(performance-no-int-to-ptr)
  const bool known = absl::Symbolize(reinterpret_cast<void*>(call), name.data(), name.size());
  if (known && is_plumbing(name.data())) return "";
  return absl::StrCat("    ", known ? name.data() : "??", " [", place_of(call), "]\n");
}

std::string describe_time(Duration time) {
  const auto millis = std::chrono::floor<std::chrono::milliseconds>(time).count();
  if (millis < 10'000) return absl::StrCat(millis, " ms");
  return absl::StrCat(millis / 1000, " s");
}

std::string describe_activity(const GoroutineGroup& group, TimePoint time) {
  const State state = group.key.state;
  if (state == State::kNew) return "not started";
  if (state == State::kRunnable) return "runnable";
  if (state == State::kRunning) return "running";

  std::string text = absl::StrCat("waiting on ", std::string(group.key.waits_on));
  if (group.object != nullptr) absl::StrAppend(&text, " (0x", absl::Hex(group.object), ")");
  const std::string shortest = describe_time(time - group.latest_wait);
  const std::string longest = describe_time(time - group.examples.front().waiting_since);
  absl::StrAppend(&text, " for ", shortest);
  if (longest != shortest) absl::StrAppend(&text, " to ", longest);
  if (state == State::kWaitingOnThread) text += ", keeping its thread";
  return text;
}

std::string describe_example(const GoroutineGroup::Example& example) {
  std::string text = absl::StrCat("goroutine ", example.id);
  if (example.name.empty()) return text;
  return absl::StrCat(text, " \"", absl::Utf8SafeCEscape(example.name.substr(0, kLongestName)),
                      "\"");
}

class Report {
 public:
  void add_runtime(int number, const std::vector<GoroutineGroup>& groups, TimePoint time) {
    std::size_t total = 0;
    for (const GoroutineGroup& group : groups) total += group.count;
    if (!text_.empty()) text_ += "\n";
    absl::StrAppend(&text_, "weft: runtime ", number, " has ", total,
                    total == 1 ? " goroutine\n" : " goroutines\n");
    for (const GoroutineGroup& group : groups) add_group(group, time);
  }

  std::string finish() { return text_.empty() ? "weft: there is no runtime\n" : std::move(text_); }

 private:
  void add_group(const GoroutineGroup& group, TimePoint time) {
    const GoroutineGroup::Key& key = group.key;
    absl::StrAppend(&text_, "\n",
                    group.count == 1 ? describe_example(group.examples.front())
                                     : absl::StrCat(group.count, " goroutines"),
                    ": ", describe_activity(group, time), ", started at ", std::string(key.file),
                    ":", key.line, "\n");
    if (group.count > 1) add_examples(group);
    for (const std::uintptr_t frame : key.frames) {
      const auto [entry, is_new] = frames_.try_emplace(frame);
      if (is_new) entry->second = describe_frame(frame);
      text_ += entry->second;
    }
    if (key.frames.size() == Backtrace::kMostFrames) text_ += "    ...\n";
  }

  void add_examples(const GoroutineGroup& group) {
    const char* separator = "  ";
    for (const GoroutineGroup::Example& example : group.examples) {
      absl::StrAppend(&text_, std::exchange(separator, ", "), describe_example(example));
    }
    const std::size_t others = group.count - group.examples.size();
    text_ += others != 0 ? absl::StrCat(" and ", others, " more\n") : "\n";
  }

  std::string text_;
  std::unordered_map<std::uintptr_t, std::string> frames_;
};

std::string describe_runtimes(const Goroutine* caller) {
  Report report;
  ListedRuntime::for_each([&](GoroutinePool& pool, int number) {
    const std::vector<GoroutineGroup> groups = group_goroutines(pool, caller);
    report.add_runtime(number, groups, now());
  });
  return report.finish();
}

// Unwinding and symbolizing may need more stack than a goroutine has left, so they get a thread.
// If there is none to be had they run here, where a declared call keeps us from being suspended.
std::string describe_from(const Goroutine& caller) {
  std::string text;
  std::exception_ptr error;
  const auto describe = [&] {
    try {
      text = describe_runtimes(&caller);
    } catch (...) {
      error = std::current_exception();
    }
  };
  static constinit CallSite site;
  const BlockingScope blocking(site);
  caller.fiber->context.call_as_stopped([&] {
    try {
      std::thread(describe).join();
    } catch (const std::system_error&) {
      describe();
    }
  });
  if (error) std::rethrow_exception(error);
  return text;
}

}  // namespace

std::string describe_goroutines() {
  const GoroutineMachine* machine = GoroutineMachine::current();
  return machine != nullptr ? describe_from(machine->running()) : describe_runtimes(nullptr);
}

}  // namespace weft::internal
