#include "weft/verification/engine/source_lines.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <cstdint>
#include <vector>

#include "weft/base/debug_lines.h"

namespace weft::internal::engine {
namespace {

// The callers that are in the program itself, innermost first, by their addresses in its file.
std::vector<std::uintptr_t> callers() {
  std::vector<std::uintptr_t> found;
  const auto visit = [](_Unwind_Context* frame, void* list) {
    constexpr std::size_t kMostFrames = 64;
    auto& addresses = *static_cast<std::vector<std::uintptr_t>*>(list);
    int interrupted = 0;
    // A return address is past its call.
    std::uintptr_t address = _Unwind_GetIPInfo(frame, &interrupted);
    if (interrupted == 0) --address;
    Dl_info info{};
    link_map* object = nullptr;
    if (dladdr1(reinterpret_cast<void*>(address), &info, reinterpret_cast<void**>(&object),
                RTLD_DL_LINKMAP) != 0 &&
        object->l_prev == nullptr) {
      addresses.push_back(address - object->l_addr);
    }
    return addresses.size() < kMostFrames ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(visit, &found);
  return found;
}

DebugLines& symbolizer() {
  static DebugLines& instance = *new DebugLines(DebugLines::own_program());
  return instance;
}

}  // namespace

std::string to_string(seam::Site site) {
  return site.line != 0 ? file_and_line(site.file, site.line) : "";
}

Author author_of(std::string_view file) {
  file = as_written(file);
  if (has_any(file, {"verification/engine/", "verification/threads/", "verification/threads.h",
                     "verification/model.h", "verification/model_seam.h", "base/atomic.h",
                     "base/native_seam.h"})) {
    return Author::kChecker;
  }
  if (has_any(file,
              {"/include/c++/", "-gnu/c++/", "/usr/lib/", "include/gtest/", "include/gmock/"}))
    return Author::kStandard;
  return has_any(file, {"/usr/include/"}) ? Author::kLibrary : Author::kUser;
}

void start_symbolizer() { symbolizer(); }

std::vector<seam::Site> find_calling_lines() {
  std::vector<seam::Site> found;
  for (const std::uintptr_t address : callers()) {
    for (const DebugLines::Line& line : symbolizer().at(address)) {
      found.emplace_back(line.file.c_str(), line.number);
      if (is_users_file(line.file)) return found;
    }
  }
  return found;
}

seam::Site find_calling_site() {
  const std::vector<seam::Site> lines = find_calling_lines();
  return !lines.empty() && is_users_file(lines.back().file) ? lines.back() : kNowhere;
}

}  // namespace weft::internal::engine
