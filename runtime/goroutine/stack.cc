#include "weft/runtime/goroutine/stack.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <charconv>

#include "weft/base/atomic.h"
#include "weft/base/fatal.h"

namespace weft::internal {
namespace {

constexpr int kMadvGuardInstall = 102;  // Newer than the C library's headers.
constexpr std::size_t kMostStacksInSlab = 64;
constexpr std::size_t kLargestSlab = std::size_t{24} << 20;

// vm.max_map_count binds the process, so all runtimes share these.
constinit Atomic<std::size_t> protected_stacks = 0;
constinit Atomic<bool> warned = false;

// Guards may use three quarters of the mappings, at two each. Threads and malloc need the rest.
std::size_t mprotect_budget() {
  std::size_t max_map_count = 65530;
  if (const int file = open("/proc/sys/vm/max_map_count", O_RDONLY | O_CLOEXEC); file >= 0) {
    std::array<char, 32> text{};
    const ssize_t size = read(file, text.data(), text.size());
    if (size > 0) std::from_chars(text.data(), text.data() + size, max_map_count);
    close(file);
  }
  return max_map_count / 8 * 3;
}

// Asks the kernel to read the guard, because an emulator may accept advice that it ignores.
bool faults(const std::byte* address) {
  return syscall(SYS_faccessat, AT_FDCWD, address, F_OK) != 0 && errno == EFAULT;
}

bool install_guard_markers(std::span<std::byte> slab, std::size_t slot_size) {
  for (std::size_t offset = 0; offset < slab.size(); offset += slot_size) {
    if (madvise(&slab[offset], kStackGuard, kMadvGuardInstall) != 0) return false;
    if (offset == 0 && !faults(slab.data())) return false;
  }
  return true;
}

// Returns how many stacks it guarded.
std::size_t protect_guards(std::span<std::byte> slab, std::size_t slot_size) {
  const std::size_t budget = mprotect_budget();
  std::size_t count = 0;
  for (std::size_t offset = 0; offset < slab.size(); offset += slot_size, ++count) {
    if (protected_stacks.load(relaxed) >= budget ||
        mprotect(&slab[offset], kStackGuard, PROT_NONE) != 0) {
      if (!warned.exchange(true, relaxed)) {
        warn("warning: stacks beyond the first ", protected_stacks.load(relaxed),
             " have no guard, so their overflow will not be caught; raise vm.max_map_count, or use"
             " Linux 6.13 or later");
      }
      break;
    }
    protected_stacks.fetch_add(1, relaxed);
  }
  return count;
}

std::size_t guard_stacks(std::span<std::byte> slab, std::size_t slot_size) {
  return install_guard_markers(slab, slot_size) ? 0 : protect_guards(slab, slot_size);
}

void forget_guards(std::size_t count) { protected_stacks.fetch_sub(count, relaxed); }

}  // namespace

SlabPool::Shape stack_shape(std::size_t limit) {
  // One more page holds the record and the stagger. An odd count spreads the tops over the TLB.
  const std::size_t page = page_size();
  const std::size_t slot_size = (((kStackGuard + limit + page - 1) / page + 1) | 1) * page;
  return {
      .slot_size = slot_size,
      .slots = std::clamp<std::size_t>(kLargestSlab / slot_size, 1, kMostStacksInSlab),
      .prepare = guard_stacks,
      .retire = forget_guards,
      .discard_idle_slots = true,
  };
}

}  // namespace weft::internal
