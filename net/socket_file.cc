#include "weft/net/socket_file.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <system_error>

#include "weft/base/os/syscall.h"

namespace weft::internal {
namespace {

// Without links, which may change. `path` itself if its directory cannot be reached from the root.
std::string from_root(const std::filesystem::path& path) {
  std::error_code error;
  const auto directory = std::filesystem::canonical(path.parent_path() / ".", error);
  return error ? path : directory / path.filename();
}

}  // namespace

SocketFile::SocketFile(const std::string& path)
    : paths_{path, from_root(path)}, process_(getpid()) {}

void SocketFile::adopt() { identity_ = socket_at(paths_.front()); }

void SocketFile::remove() const {
  if (!identity_ || getpid() != process_) return;
  for (const std::string& path : paths_) {
    if (socket_at(path) == identity_) system_call([&] { return unlink(path.c_str()); });
  }
}

std::optional<SocketFile::Identity> SocketFile::socket_at(const std::string& path) {
  struct stat status{};
  if (system_call([&] { return lstat(path.c_str(), &status); }) < 0) return std::nullopt;
  if (!S_ISSOCK(status.st_mode)) return std::nullopt;
  return Identity{.device = status.st_dev, .inode = status.st_ino};
}

}  // namespace weft::internal
