// Finding and reading files. Every call here may block its thread, so a goroutine makes it inside
// weft::blocking. Paths may be longer than PATH_MAX. Each error names its path.

#ifndef WEFT_EXAMPLES_WORDCOUNT_FILES_H_
#define WEFT_EXAMPLES_WORDCOUNT_FILES_H_

#include <dirent.h>

#include <cstddef>
#include <istream>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"

namespace wordcount {

using PathOrError = absl::StatusOr<std::string>;

class PathSource {
 public:
  virtual ~PathSource() = default;

  // Returns nothing at the end. An error is not the end.
  virtual std::optional<PathOrError> next() = 0;
};

// The regular files under a directory. It follows no symlink below the root, and however deep the
// tree is, it has one directory open.
class TreeWalk final : public PathSource {
 public:
  static absl::StatusOr<std::unique_ptr<PathSource>> start(std::string root);

  std::optional<PathOrError> next() override;

 private:
  struct CloseDirectory {
    void operator()(DIR* directory) const { closedir(directory); }
  };

  absl::Status enter(std::string path, int flags);
  std::optional<PathOrError> next_in_directory();

  std::unique_ptr<DIR, CloseDirectory> directory_;
  std::string prefix_;  // The path of directory_, ending in a slash.
  std::vector<std::string> unvisited_;
};

// Paths that each end in a NUL, as `git ls-files -z` and `find -print0` write them.
class PathList final : public PathSource {
 public:
  explicit PathList(std::istream& input) : input_(input) {}

  std::optional<PathOrError> next() override;

 private:
  std::istream& input_;
};

class RegularFile {
 public:
  // Returns nothing if `path` names something else, such as a symlink or a FIFO.
  static absl::StatusOr<std::optional<RegularFile>> open(std::string path);

  RegularFile(RegularFile&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}
  ~RegularFile();

  // Returns 0 at the end of the file.
  absl::StatusOr<std::size_t> read(std::span<char> buffer);

 private:
  RegularFile(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {}

  int descriptor_;
  std::string path_;
};

}  // namespace wordcount

#endif  // WEFT_EXAMPLES_WORDCOUNT_FILES_H_
