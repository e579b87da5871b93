#include "weft/examples/wordcount/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <climits>
#include <string_view>
#include <system_error>

#include "absl/status/status.h"
#include "absl/strings/escaping.h"

namespace wordcount {
namespace {

// As absl::ErrnoToStatus, whose table of messages TSan cannot follow in a prebuilt Abseil.
absl::Status status_of(int error, const std::string& subject) {
  return {absl::ErrnoToStatusCode(error), subject + ": " + std::generic_category().message(error)};
}

// Escaped, since a name may hold a newline or a terminal's control codes.
absl::Status failure(int error, const std::string& path) {
  return status_of(error, absl::Utf8SafeCEscape(path));
}

// As open(2), in as many steps as the length of the path requires.
int open_path(std::string_view path, int flags) {
  constexpr std::size_t kNone = std::string_view::npos;
  int opened = AT_FDCWD;
  do {
    const std::size_t slash = path.size() < PATH_MAX ? kNone : path.rfind('/', PATH_MAX - 2);
    const std::string step(path.substr(0, slash == kNone ? kNone : slash + 1));
    path.remove_prefix(std::min(path.find_first_not_of('/', step.size()), path.size()));

    const int parent = opened;
    opened = openat(parent, step.c_str(), O_CLOEXEC | (path.empty() ? flags : O_PATH));
    const int error = errno;
    if (parent != AT_FDCWD) close(parent);
    errno = error;
  } while (opened >= 0 && !path.empty());
  return opened;
}

}  // namespace

absl::StatusOr<std::unique_ptr<PathSource>> TreeWalk::start(std::string root) {
  auto walk = std::make_unique<TreeWalk>();
  if (absl::Status status = walk->enter(std::move(root), 0); !status.ok()) return status;
  return walk;
}

std::optional<PathOrError> TreeWalk::next() {
  while (true) {
    if (directory_ != nullptr) {
      if (std::optional<PathOrError> found = next_in_directory()) return found;
    }
    if (unvisited_.empty()) return std::nullopt;
    std::string path = std::move(unvisited_.back());
    unvisited_.pop_back();
    if (absl::Status status = enter(std::move(path), O_NOFOLLOW); !status.ok()) return status;
  }
}

absl::Status TreeWalk::enter(std::string path, int flags) {
  const int descriptor = open_path(path, O_RDONLY | O_DIRECTORY | flags);
  if (descriptor < 0) return failure(errno, path);
  directory_.reset(fdopendir(descriptor));
  if (directory_ == nullptr) {
    const int error = errno;
    close(descriptor);
    return failure(error, path);
  }
  prefix_ = std::move(path);
  if (!prefix_.ends_with('/')) prefix_ += '/';
  return absl::OkStatus();
}

// Closes the directory when it has no more to give.
std::optional<PathOrError> TreeWalk::next_in_directory() {
  for (errno = 0; const dirent* entry = readdir(directory_.get()); errno = 0) {
    const std::string_view name = entry->d_name;
    if (name == "." || name == "..") continue;
    std::string path = prefix_ + entry->d_name;

    struct stat about = {};
    about.st_mode = DTTOIF(entry->d_type);
    if (entry->d_type == DT_UNKNOWN &&
        fstatat(dirfd(directory_.get()), entry->d_name, &about, AT_SYMLINK_NOFOLLOW) != 0) {
      return failure(errno, path);
    }
    if (S_ISREG(about.st_mode)) return path;
    if (S_ISDIR(about.st_mode)) unvisited_.push_back(std::move(path));
  }
  const int error = errno;
  directory_.reset();
  if (error != 0) return failure(error, prefix_);
  return std::nullopt;
}

std::optional<PathOrError> PathList::next() {
  std::string path;
  if (!std::getline(input_, path, '\0')) return std::nullopt;
  return path;
}

absl::StatusOr<std::optional<RegularFile>> RegularFile::open(std::string path) {
  // Without O_NONBLOCK, opening a FIFO would wait for a writer.
  const int descriptor = open_path(path, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY);
  if (descriptor < 0) {
    if (errno == ELOOP || errno == ENXIO) return std::nullopt;  // A symlink, or a socket.
    return failure(errno, path);
  }
  RegularFile file(descriptor, std::move(path));
  struct stat about = {};
  if (fstat(descriptor, &about) != 0) return failure(errno, file.path_);
  if (!S_ISREG(about.st_mode)) return std::nullopt;
  return file;
}

RegularFile::~RegularFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

absl::StatusOr<std::size_t> RegularFile::read(std::span<char> buffer) {
  const ssize_t size = TEMP_FAILURE_RETRY(::read(descriptor_, buffer.data(), buffer.size()));
  if (size < 0) return failure(errno, path_);
  return static_cast<std::size_t>(size);
}

}  // namespace wordcount
