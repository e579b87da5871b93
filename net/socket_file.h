// The file that binding a Unix socket makes.
//
// Its name may come to mean another file, so it is known by its device and inode. An open socket
// holds that inode, and no other file can get the number. Linux removes only by name, so a file
// that takes the name between remove()'s check and its unlink(2) is still lost.

#ifndef WEFT_NET_SOCKET_FILE_H_
#define WEFT_NET_SOCKET_FILE_H_

#include <sys/types.h>

#include <array>
#include <optional>
#include <string>

namespace weft::internal {

class SocketFile {
 public:
  // Before the bind. Only this may throw, so that no exception leaves a file behind.
  explicit SocketFile(const std::string& path);

  // Right after the bind: the file now at the path is ours.
  void adopt();

  // Before the socket is closed. It does nothing in a forked child, whose parent still listens.
  void remove() const;

 private:
  struct Identity {
    bool operator==(const Identity&) const = default;
    dev_t device;
    ino_t inode;
  };

  static std::optional<Identity> socket_at(const std::string& path);

  // As given, and from the root. The second outlasts a chdir(2), and the first a renaming of the
  // working directory.
  std::array<std::string, 2> paths_;
  std::optional<Identity> identity_;
  pid_t process_;
};

}  // namespace weft::internal

#endif  // WEFT_NET_SOCKET_FILE_H_
