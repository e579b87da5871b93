// For the tests of what happens on an older kernel, or in a sandbox.

#ifndef WEFT_BASE_SANDBOX_TESTING_H_
#define WEFT_BASE_SANDBOX_TESTING_H_

#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstddef>
#include <cstdint>
#include <span>

#include "weft/base/fatal.h"

namespace weft::internal {

inline void install_seccomp_filter(std::span<sock_filter> filter) {
  const sock_fprog program{static_cast<std::uint16_t>(filter.size()), filter.data()};
  check(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0,
        "this test needs seccomp");
}

// Makes a system call fail for this thread and those it creates, as an older kernel or a sandbox
// would; with `third_argument`, only for that value. It cannot be undone: use it in a death test.
inline void refuse_system_call(std::uint32_t number, std::uint32_t error,
                               std::uint32_t third_argument = 0) {
  const std::uint8_t skip_unless_matching = third_argument != 0 ? 1 : 0;
  std::array<sock_filter, 6> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 3),
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, args[2])),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, third_argument, 0, skip_unless_matching),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | error),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  install_seccomp_filter(filter);
}

// Runs `handler` in place of this thread's next system call, however it is made. Only _exit is let
// through, and the handler must end with it: use this in a child process.
inline void trap_system_calls(void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO;
  check(sigaction(SIGSYS, &action, nullptr) == 0, "cannot handle SIGSYS");
  std::array<sock_filter, 4> filter = {{
      BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
      BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 1, 0),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRAP),
      BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
  }};
  install_seccomp_filter(filter);
}

// As a kernel before 6.13 does.
inline void refuse_guard_regions() {
  constexpr std::uint32_t kMadvGuardInstall = 102;
  refuse_system_call(SYS_madvise, EINVAL, kMadvGuardInstall);
}

}  // namespace weft::internal

#endif  // WEFT_BASE_SANDBOX_TESTING_H_
