// adopt() and adopt_listener(), of stream.h.

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdint>
#include <string>
#include <utility>

#include "weft/base/simulator.h"
#include "weft/net/open.h"
#include "weft/net/stream.h"

namespace weft::internal {
namespace {

enum class FileKind : std::uint8_t { kConnection, kListener, kPipeOrTerminal, kOther };

int socket_option(int fd, int name) {
  int value = 0;
  socklen_t size = sizeof value;
  system_call([&] { return getsockopt(fd, SOL_SOCKET, name, &value, &size); });
  return value;
}

absl::StatusOr<FileKind> kind_of(int fd) {
  struct stat status{};
  if (const int error = error_of(system_call([&] { return fstat(fd, &status); }))) {
    return errno_status(error);
  }
  if (S_ISSOCK(status.st_mode) && socket_option(fd, SO_TYPE) == SOCK_STREAM) {
    return socket_option(fd, SO_ACCEPTCONN) != 0 ? FileKind::kListener : FileKind::kConnection;
  }
  const bool is_terminal = system_call([&] { return isatty(fd) - 1; }) == 0;
  return S_ISFIFO(status.st_mode) || is_terminal ? FileKind::kPipeOrTerminal : FileKind::kOther;
}

int set_flags(int fd) {
  const int flags = fcntl(fd, F_GETFL);
  if (flags < 0 || fcntl(fd, F_SETFL, flags | O_NONBLOCK) < 0) return -1;
  return fcntl(fd, F_SETFD, FD_CLOEXEC);
}

// An error gives only the cause.
Opened take_over(int fd, bool as_listener) {
  simulate<&Simulator::refuse>("a real descriptor");
  const absl::StatusOr<FileKind> kind = kind_of(fd);
  if (!kind.ok()) return kind.status();
  if (*kind == FileKind::kOther || (*kind == FileKind::kListener) != as_listener) {
    return absl::InvalidArgumentError(
        as_listener ? "it is not a stream socket that listens"
                    : "it is not a stream's connection, a pipe or a terminal");
  }
  if (const int error = error_of(system_call([&] { return set_flags(fd); }))) {
    return errno_status(error);
  }
  if (*kind == FileKind::kPipeOrTerminal) return Descriptor::adopt(fd, linux_files());

  auto descriptor = Descriptor::adopt(fd, linux_sockets());
  descriptor->set_option(IPPROTO_TCP, TCP_NODELAY, 1).IgnoreError();  // It may be a Unix socket.
  if (as_listener) {
    descriptor->address = descriptor->local_address();
  } else {
    system_call([&] { return descriptor->kernel().getpeername(fd, descriptor->address); });
  }
  return descriptor;
}

}  // namespace
}  // namespace weft::internal

namespace weft::net {

absl::StatusOr<Conn> adopt(int fd) {
  internal::Opened opened = internal::take_over(fd, /*as_listener=*/false);
  if (!opened.ok()) return internal::in_context("adopt", std::to_string(fd), opened.status());
  return Conn(*std::move(opened));
}

absl::StatusOr<Listener> adopt_listener(int fd) {
  internal::Opened opened = internal::take_over(fd, /*as_listener=*/true);
  if (!opened.ok())
    return internal::in_context("adopt_listener", std::to_string(fd), opened.status());
  return Listener(*std::move(opened));
}

}  // namespace weft::net
