// What /proc says of this process's threads. Reading one thread's state allocates nothing.

#ifndef WEFT_BASE_OS_PROC_FS_H_
#define WEFT_BASE_OS_PROC_FS_H_

#include <optional>

namespace weft::internal {

// The state letter of proc_pid_stat(5), such as 'R' or 'S'; nothing if it cannot be read.
std::optional<char> thread_state_letter(int thread_id);

// The number of threads in the process; nothing if it cannot be read.
std::optional<int> count_threads();

// Whether every thread but the caller is in an interruptible sleep.
bool all_other_threads_sleep();

}  // namespace weft::internal

#endif  // WEFT_BASE_OS_PROC_FS_H_
