// How many CPUs this process may use.

#ifndef WEFT_BASE_OS_CPU_LIMIT_H_
#define WEFT_BASE_OS_CPU_LIMIT_H_

#include <optional>
#include <string>

namespace weft::internal {

// The tightest CPU quota on the process's cgroup and its parents, in v1 or v2, rounded up to whole
// CPUs. Nothing if there is none, or none that can be read. `root` stands before every path.
std::optional<int> cgroup_cpu_limit(const std::string& root = "");

// The size of the affinity mask, capped by the cgroup's quota.
int usable_cpus(const std::string& root = "");

}  // namespace weft::internal

#endif  // WEFT_BASE_OS_CPU_LIMIT_H_
