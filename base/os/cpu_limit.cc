#include "weft/base/os/cpu_limit.h"

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <fstream>
#include <limits>
#include <locale>
#include <sstream>
#include <string_view>
#include <vector>

namespace weft::internal {
namespace {

// One cgroup hierarchy that can hold a CPU quota, and the process's place in it.
struct Membership {
  bool v2;
  std::string path;
};

// The program's locale must not say what a digit or a space is in the kernel's files.
template <typename Stream>
Stream in_c_locale(Stream stream) {
  stream.imbue(std::locale::classic());
  return stream;
}

std::ifstream open_file(const std::string& path) { return in_c_locale(std::ifstream(path)); }

bool lists_cpu(const std::string& names) {
  return ("," + names + ",").find(",cpu,") != std::string::npos;
}

// Lines of /proc/self/cgroup are "id:controllers:path"; v2's has no controllers. See cgroups(7).
std::vector<Membership> memberships(const std::string& root) {
  std::vector<Membership> found;
  std::ifstream file = open_file(root + "/proc/self/cgroup");
  std::string id;
  std::string controllers;
  std::string path;
  while (getline(file, id, ':') && getline(file, controllers, ':') && getline(file, path)) {
    if (controllers.empty() || lists_cpu(controllers)) found.push_back({controllers.empty(), path});
  }
  return found;
}

// mountinfo writes a space, tab, newline or backslash as a backslash and three octal digits.
std::string unescape(std::string_view field) {
  std::string text;
  for (std::size_t i = 0; i < field.size(); ++i) {
    if (field[i] == '\\' && i + 3 < field.size()) {
      text += static_cast<char>((field[i + 1] - '0') * 64 + (field[i + 2] - '0') * 8 +
                                (field[i + 3] - '0'));
      i += 3;
    } else {
      text += field[i];
    }
  }
  return text;
}

// The folders of the process's cgroup and of each parent that is mounted. A container often sees
// only a subtree, whose top the mount names. See proc_pid_mountinfo(5).
std::vector<std::string> folders(const std::string& root, const Membership& membership) {
  std::vector<std::string> found;
  std::ifstream file = open_file(root + "/proc/self/mountinfo");
  for (std::string line; getline(file, line);) {
    std::istringstream fields = in_c_locale(std::istringstream(line));
    std::string skipped;
    std::string subtree;
    std::string mount_point;
    std::string type;
    std::string options;
    fields >> skipped >> skipped >> skipped >> subtree >> mount_point;
    while (fields >> skipped && skipped != "-") {
    }
    fields >> type >> skipped >> options;
    if (membership.v2 ? type != "cgroup2" : type != "cgroup" || !lists_cpu(options)) continue;

    subtree = subtree == "/" ? "" : unescape(subtree);
    if (!(membership.path + "/").starts_with(subtree + "/")) continue;
    std::string below = membership.path.substr(subtree.size());
    if ((below + "/").starts_with("/../")) continue;  // Outside this cgroup namespace.
    while (true) {
      found.push_back(root + unescape(mount_point).append(below));
      if (below.empty()) break;
      below.resize(below.rfind('/'));
    }
  }
  return found;
}

// No limit is "max" in v2, which fails to parse, and -1 in v1.
std::optional<int> quota_in(const std::string& folder, bool v2) {
  std::int64_t quota = 0;
  std::int64_t period = 0;
  if (v2) {
    open_file(folder + "/cpu.max") >> quota >> period;
  } else {
    open_file(folder + "/cpu.cfs_quota_us") >> quota;
    open_file(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(
      std::min<std::int64_t>((quota - 1) / period + 1, std::numeric_limits<int>::max()));
}

int affinity_size() {
  std::vector<cpu_set_t> mask(8);  // The kernel supports 8,192 CPUs at most.
  const std::size_t bytes = mask.size() * sizeof(cpu_set_t);
  return sched_getaffinity(0, bytes, mask.data()) == 0 ? CPU_COUNT_S(bytes, mask.data()) : 1;
}

}  // namespace

std::optional<int> cgroup_cpu_limit(const std::string& root) {
  std::optional<int> tightest;
  for (const Membership& membership : memberships(root)) {
    for (const std::string& folder : folders(root, membership)) {
      const std::optional<int> quota = quota_in(folder, membership.v2);
      if (quota && (!tightest || *quota < *tightest)) tightest = quota;
    }
  }
  return tightest;
}

int usable_cpus(const std::string& root) {
  const int cpus = affinity_size();
  return std::min(cpus, cgroup_cpu_limit(root).value_or(cpus));
}

}  // namespace weft::internal
