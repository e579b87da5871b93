#include "weft/sim/call_sites.h"

#include <dlfcn.h>
#include <link.h>
#include <unwind.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <map>
#include <mutex>
#include <span>
#include <string_view>

#include "absl/debugging/symbolize.h"
#include "weft/base/debug_lines.h"

namespace weft::internal::simulation {
namespace {

constexpr std::array<const char*, 9> kWeftFolders = {
    "base/", "channel/", "net/", "queues/", "runtime/", "sched/", "sim/", "sync/", "tls/"};

struct Place {
  const link_map* module = nullptr;  // Null for a library of the system's.
  std::string_view function;         // Empty unless it is exported.
};

Place place_of(void* address) {
  Dl_info info{};
  link_map* module = nullptr;
  if (dladdr1(address, &info, reinterpret_cast<void**>(&module), RTLD_DL_LINKMAP) == 0) return {};
  const std::string_view path = module->l_name;
  return {path.starts_with("/lib") || path.starts_with("/usr/lib") ? nullptr : module,
          info.dli_sname != nullptr ? info.dli_sname : ""};
}

// A sanitizer's or a faster allocator's operator new does not pass through malloc.
bool is_allocator(std::string_view function) {
  const auto is_operator = [&](const char* mangled) { return function.starts_with(mangled); };
  const auto is_call = [&](const char* name) { return function.ends_with(name); };
  return std::ranges::any_of(std::array{"_Znw", "_Zna", "_Zdl", "_Zda"}, is_operator) ||
         std::ranges::any_of(std::array{"alloc", "free", "memalign", "strdup", "strndup"}, is_call);
}

class Finder {
 public:
  Finder() {
    constexpr std::string_view kOwnFile = "sim/call_sites.cc";
    for (const DebugLines::Line& line : lines_at(reinterpret_cast<void*>(&users_call_site))) {
      const std::string_view file = as_written(line.file);
      if (file.ends_with(kOwnFile)) weft_root_ = file.substr(0, file.size() - kOwnFile.size());
    }
  }

  CallSite find(std::span<const std::uintptr_t> return_addresses) {
    for (const std::uintptr_t return_address : return_addresses) {
      void* const call = reinterpret_cast<void*>(return_address - 1);
      const std::span<const DebugLines::Line> lines = lines_at(call);
      for (const DebugLines::Line& line : lines) {
        if (is_users_file(as_written(line.file)))
          return {file_and_line(line.file, line.number), true};
      }
      if (!lines.empty() || place_of(call).module == nullptr) continue;
      std::array<char, 256> name{};
      if (absl::Symbolize(call, name.data(), name.size()) && is_users_function(name.data())) {
        return {name.data()};
      }
    }
    return {};
  }

 private:
  std::span<const DebugLines::Line> lines_at(void* address) {
    const link_map* const module = place_of(address).module;
    if (module == nullptr) return {};
    const std::string path = module->l_prev == nullptr ? DebugLines::own_program() : module->l_name;
    DebugLines& lines = modules_.try_emplace(path, path).first->second;
    return lines.at(reinterpret_cast<std::uintptr_t>(address) - module->l_addr);
  }

  bool is_users_file(std::string_view file) const {
    if (file.ends_with("_test.cc")) return true;
    const auto is_in = [&](const char* folder) {
      return file.starts_with(weft_root_ + folder) ||
             has_any(file, {std::string("weft/") + folder});
    };
    return std::ranges::none_of(kWeftFolders, is_in) &&
           !has_any(file, {"/usr/include/", "/usr/lib/", "/include/c++/", "absl/"});
  }

  static bool is_users_function(std::string_view name) {
    const auto starts = [&](const char* prefix) { return name.starts_with(prefix); };
    return has_any(name, {"TestBody", "weft_sim_"}) ||
           std::ranges::none_of(std::array{"weft", "std::", "absl::", "pthread_", "_"}, starts);
  }

  std::map<std::string, DebugLines> modules_;
  std::string weft_root_ = "weft/";  // Of its sources, as the debug information has it.
};

}  // namespace

CallSite users_call_site(const Calls& calls) {
  if (!calls) return {};
  static std::mutex mutex;
  const std::lock_guard guard(mutex);
  static auto* const finder = new Finder;
  return finder->find(*calls);
}

Interrupted what_was_interrupted() {
  struct Search {
    int frames_left = 32;
    bool is_past_handler = false;
    Interrupted found = Interrupted::kOwnCode;
  } search;
  const auto visit = [](_Unwind_Context* frame, void* erased) {
    Search& search = *static_cast<Search*>(erased);
    int was_interrupted = 0;
    const std::uintptr_t address = _Unwind_GetIPInfo(frame, &was_interrupted);
    if (address == 0) return _URC_END_OF_STACK;
    search.is_past_handler |= was_interrupted != 0;
    if (!search.is_past_handler) return _URC_NO_REASON;
    const Place place = place_of(reinterpret_cast<void*>(address));
    if (is_allocator(place.function)) {
      search.found = Interrupted::kAllocator;
      return _URC_END_OF_STACK;
    }
    if (place.module == nullptr) search.found = Interrupted::kLibrary;
    return --search.frames_left == 0 ? _URC_END_OF_STACK : _URC_NO_REASON;
  };
  _Unwind_Backtrace(visit, &search);
  return search.found;
}

std::string to_string(std::source_location location) {
  return file_and_line(location.file_name(), static_cast<int>(location.line()));
}

}  // namespace weft::internal::simulation
