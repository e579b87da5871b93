#include "weft/runtime/debug/trace_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cerrno>
#include <mutex>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "weft/base/fatal.h"
#include "weft/runtime/debug/utf8.h"

namespace weft::internal {
namespace {

// It holds an event, so that every later one can start with a comma.
constexpr std::string_view kOpening =
    "[\n"
    R"({"ph":"M","pid":0,"name":"process_name","args":{"name":"weft"}})";
constexpr std::string_view kClosing = "\n]\n";

constinit Lock files_lock;
constinit IntrusiveList<TraceFile> files;

// Returns 0 or the error.
int write_at(int descriptor, std::string_view text, off_t offset) {
  while (!text.empty()) {
    const ssize_t count = pwrite(descriptor, text.data(), text.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) return count < 0 ? errno : EIO;
    text.remove_prefix(static_cast<std::size_t>(count));
    offset += count;
  }
  return 0;
}

// Replaces what the file holds with an empty trace. Returns what is wrong, if anything is.
std::string begin_trace(int descriptor, const struct stat& identity) {
  if (S_ISREG(identity.st_mode)) {
    if (flock(descriptor, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
      return "another process traces to it; put %p in the name to give each its own";
    }
    if (ftruncate(descriptor, 0) != 0) return std::generic_category().message(errno);
  }
  const int error = write_at(descriptor, std::string(kOpening).append(kClosing), 0);
  if (error == ESPIPE) return "it is a pipe or a terminal";
  return error != 0 ? std::generic_category().message(error) : "";
}

[[noreturn]] void refuse(const std::string& path, const std::string& problem) {
  throw std::invalid_argument(
      absl::StrCat("weft: WEFT_TRACE is \"", path, "\", which cannot be written: ", problem));
}

}  // namespace

void append_json_escaped(std::string& out, std::string_view text) {
  while (!text.empty()) {
    const std::size_t length = sequence_length(text);
    const auto first = static_cast<unsigned char>(text[0]);
    if (length == 0) {
      out += "\\ufffd";
    } else if (first < ' ') {
      absl::StrAppend(&out, "\\u", absl::Hex(first, absl::kZeroPad4));
    } else {
      if (first == '"' || first == '\\') out += '\\';
      out += text.substr(0, length);
    }
    text.remove_prefix(length != 0 ? length : 1);
  }
}

TraceFile::TraceFile(std::string path, int descriptor, const struct stat& identity)
    : path_(std::move(path)),
      descriptor_(descriptor),
      identity_(identity),
      end_(static_cast<off_t>(kOpening.size())) {}

TraceFile& TraceFile::open(std::string_view pattern) {
  const std::string path =
      absl::StrReplaceAll(std::string(pattern), {{"%p", absl::StrCat(getpid())}});
  const std::lock_guard guard(files_lock);
  // Without O_NONBLOCK, a named pipe would wait here for a reader.
  const int descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, 0666);
  if (descriptor < 0) refuse(path, std::generic_category().message(errno));

  struct stat identity{};
  fstat(descriptor, &identity);
  for (TraceFile* file = files.front(); file != nullptr; file = files.next(*file)) {
    if (file->identity_.st_dev == identity.st_dev && file->identity_.st_ino == identity.st_ino) {
      close(descriptor);
      return *file;
    }
  }
  if (const std::string problem = begin_trace(descriptor, identity); !problem.empty()) {
    close(descriptor);
    refuse(path, problem);
  }
  files.push_back(*new TraceFile(path, descriptor, identity));
  return *files.back();
}

void TraceFile::append(std::string events) {
  const auto size = static_cast<off_t>(events.size());
  events += kClosing;
  const std::lock_guard guard(lock_);
  if (failed_) return;
  const int error = write_at(descriptor_, events, end_);
  if (error == 0) {
    end_ += size;
    return;
  }
  failed_ = true;
  const bool whole =
      ftruncate(descriptor_, end_) == 0 && write_at(descriptor_, kClosing, end_) == 0;
  warn("warning: the WEFT_TRACE file ", path_,
       whole ? " ends early: " : " is cut short: ", std::generic_category().message(error));
}

}  // namespace weft::internal
