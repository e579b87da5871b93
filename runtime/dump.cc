// weft::dump_goroutines.

#include <ostream>
#include <string>

#include "absl/strings/str_cat.h"
#include "weft/runtime/core.h"
#include "weft/runtime/goroutine.h"
#include "weft/runtime/runtime.h"

namespace weft {
namespace {

using internal::Goroutine;

std::string activity(const Goroutine& goroutine, bool held) {
  if (!held) return "running";
  switch (goroutine.state()) {
    case Goroutine::State::kNew:
      return "not started";
    case Goroutine::State::kWaiting:
    case Goroutine::State::kWaitingOnThread:
      return absl::StrCat("waiting on ", goroutine.fiber->reason.what);
    default:
      return "runnable";
  }
}

}  // namespace

void dump_goroutines(std::ostream& out) {
  std::string text;
  const auto describe_all = [&](internal::Core& core) {
    const auto describe = [&](Goroutine& goroutine, bool held) {
      const std::source_location origin = goroutine.origin.load(relaxed);
      absl::StrAppend(&text, "goroutine ", goroutine.id.load(relaxed), " \"",
                      core.pool().copy_name(goroutine), "\": ", activity(goroutine, held),
                      ", started at ", origin.file_name(), ":", origin.line(), "\n");
    };
    core.pool().inspect([](Goroutine&) { return true; }, describe);
  };
  blocking([&] { internal::Core::for_each(describe_all); });
  out << text;
}

}  // namespace weft
