#include "weft/base/os/proc_fs.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cstring>
#include <memory>
#include <string_view>

namespace weft::internal {
namespace {

constexpr const char* kTasks = "/proc/self/task/";

}  // namespace

std::optional<char> thread_state_letter(int thread_id) {
  std::array<char, 64> path{};
  char* end = path.data() + std::string_view(kTasks).copy(path.data(), path.size());
  end = std::to_chars(end, path.data() + path.size(), thread_id).ptr;
  std::string_view("/stat").copy(end, sizeof "/stat");

  // Raw calls, so that neither a sanitizer nor a preloaded library runs code that may allocate.
  const long file = syscall(SYS_openat, AT_FDCWD, path.data(), O_RDONLY | O_CLOEXEC);
  if (file < 0) return std::nullopt;
  std::array<char, 64> text{};
  const long size = syscall(SYS_read, file, text.data(), text.size());
  syscall(SYS_close, file);
  if (size <= 0) return std::nullopt;

  // "pid (name) S ...". The name, of at most 15 bytes, may itself hold a parenthesis.
  const std::string_view line(text.data(), static_cast<std::size_t>(size));
  const std::size_t name_end = line.rfind(')');
  if (name_end == std::string_view::npos || name_end + 2 >= line.size()) return std::nullopt;
  return line[name_end + 2];
}

std::optional<int> count_threads() {
  struct stat status{};
  if (stat(kTasks, &status) != 0) return std::nullopt;
  return static_cast<int>(status.st_nlink) - 2;  // A link for each entry, plus "." and "..".
}

bool all_other_threads_sleep() {
  const std::unique_ptr<DIR, int (*)(DIR*)> tasks(opendir(kTasks), closedir);
  if (tasks == nullptr) return false;
  const int self = gettid();
  // NOLINTNEXTLINE(concurrency-mt-unsafe): the stream is ours alone.
  while (const dirent* entry = readdir(tasks.get())) {
    int id = 0;
    std::from_chars(entry->d_name, entry->d_name + std::strlen(entry->d_name), id);
    if (id != 0 && id != self && thread_state_letter(id) != 'S') return false;
  }
  return true;
}

}  // namespace weft::internal
