// From addresses of code to lines of source, for the reports of the checker and the simulator.
//
// It asks addr2line, and so is slow, and finds nothing in code without debug information. One
// thread at a time.

#ifndef WEFT_BASE_DEBUG_LINES_H_
#define WEFT_BASE_DEBUG_LINES_H_

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace weft::internal {

// Takes off what Bazel adds: it compiles in a folder of this name, and reaches headers through a
// tree of links, which has the path of the #include.
inline std::string_view as_written(std::string_view file) {
  if (const auto links = file.find("/_virtual_includes/"); links != std::string_view::npos) {
    file.remove_prefix(file.find('/', file.find('/', links + 1) + 1) + 1);
  }
  constexpr std::string_view kRoot = "/proc/self/cwd/";
  if (file.starts_with(kRoot)) file.remove_prefix(kRoot.size());
  while (file.starts_with("./")) file.remove_prefix(2);
  return file;
}

inline std::string file_and_line(std::string_view file, int line) {
  return std::string(as_written(file)) + ':' + std::to_string(line);
}

// For telling whose a file or a function is.
inline bool has_any(std::string_view name, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](auto part) { return name.find(part) != name.npos; });
}

// The lines of one program or library. Keep it for good: its addr2line takes long to start, and
// ends with this process.
class DebugLines {
 public:
  struct Line {
    std::string file;
    int number = 0;
  };

  static std::string own_program() { return "/proc/" + std::to_string(getpid()) + "/exe"; }

  explicit DebugLines(std::string path) {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) return;
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    std::array<std::string, 3> words = {"addr2line", "-aie", std::move(path)};
    const std::array<char*, 4> arguments = {words[0].data(), words[1].data(), words[2].data()};
    posix_spawnp(nullptr, arguments[0], &actions, nullptr, arguments.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    close(ends[1]);
    stream_ = fdopen(ends[0], "r");
  }

  // The lines that are inlined at `address` in the file, innermost first. They last.
  const std::vector<Line>& at(std::uintptr_t address) {
    const auto [known, is_new] = lines_.try_emplace(address);
    if (is_new && stream_ != nullptr) known->second = ask(address);
    return known->second;
  }

 private:
  // An answer is the address and then any number of lines, so a second question marks its end.
  std::vector<Line> ask(std::uintptr_t address) {
    std::array<char, 4096> text{};
    const int size = std::snprintf(text.data(), text.size(), "%" PRIxPTR "\n0\n", address);
    send(fileno(stream_), text.data(), static_cast<std::size_t>(size), MSG_NOSIGNAL);
    std::vector<Line> found;
    for (int answers = 0;
         answers < 2 && std::fgets(text.data(), text.size(), stream_) != nullptr;) {
      const std::string_view line = text.data();
      const std::string_view file = line.substr(0, line.rfind(':'));
      if (file == line) {
        ++answers;
      } else if (const int number = std::atoi(&text[file.size() + 1]);
                 answers == 1 && number != 0) {
        found.push_back({std::string(file), number});
      }
    }
    return found;
  }

  std::FILE* stream_ = nullptr;
  std::map<std::uintptr_t, std::vector<Line>> lines_;
};

}  // namespace weft::internal

#endif  // WEFT_BASE_DEBUG_LINES_H_
