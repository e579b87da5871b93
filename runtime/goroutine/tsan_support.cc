#include "weft/runtime/goroutine/tsan_support.h"

#include <link.h>

#include <array>
#include <cinttypes>
#include <csignal>
#include <cstdio>
#include <span>
#include <string_view>

#include "weft/runtime/goroutine/sanitizer_hooks.h"

namespace weft::internal {
namespace {

void exempt(const void* address, std::size_t size) {
  AnnotateBenignRaceSized(__FILE__, __LINE__, address, size, "a thread's own memory");
}

int exempt_thread_locals(dl_phdr_info* module, std::size_t /*size*/, void* /*argument*/) {
  if (module->dlpi_tls_data == nullptr) return 0;
  for (const auto& segment : std::span(module->dlpi_phdr, module->dlpi_phnum)) {
    if (segment.p_type == PT_TLS) exempt(module->dlpi_tls_data, segment.p_memsz);
  }
  return 0;
}

}  // namespace

void tsan_exempt_thread_memory() {
  dl_iterate_phdr(exempt_thread_locals, nullptr);
  stack_t stack{};
  if (sigaltstack(nullptr, &stack) == 0) exempt(stack.ss_sp, stack.ss_size);
}

void tsan_name_fiber(const Goroutine& goroutine) {
  std::array<char, 64> text{};  // TSan keeps no more.
  const std::uint64_t id = goroutine.id.load(relaxed);
  if (const char* name = goroutine.name.get()) {
    std::snprintf(text.data(), text.size(), "goroutine %" PRIu64 " %s", id, name);
  } else {
    const std::source_location origin = goroutine.origin.load(relaxed);
    std::string_view file = origin.file_name();
    file.remove_prefix(file.rfind('/') + 1);
    std::snprintf(text.data(), text.size(), "goroutine %" PRIu64 " %.*s:%u", id,
                  static_cast<int>(file.size()), file.data(), static_cast<unsigned>(origin.line()));
  }
  __tsan_set_fiber_name(__tsan_get_current_fiber(), text.data());
}

}  // namespace weft::internal
