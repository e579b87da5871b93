#include "weft/verification/engine/heap.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <new>
#include <utility>

#include "weft/base/fatal.h"
#include "weft/verification/model.h"

namespace weft::internal::heap {
namespace {

constexpr std::size_t kArenaSize = std::size_t{1} << 30;
constexpr std::size_t kPage = 4096;
constexpr int kFreshByte = 0xcd;
constexpr int kFreedByte = 0xdd;

struct alignas(std::max_align_t) Header {
  std::size_t size;
  bool freed;
};

char* arena = nullptr;
std::size_t first = 0;  // Where this execution's blocks start.
std::size_t used = 0;
std::size_t live_blocks = 0;
bool tracking = false;

std::size_t round_up(std::size_t size, std::size_t alignment) {
  return (size + alignment - 1) / alignment * alignment;
}

}  // namespace

void* allocate(std::size_t size, std::size_t alignment) {
  alignment = std::max(alignment, alignof(Header));
  if (size >= kArenaSize && tracking) throw std::bad_alloc();
  if (!tracking) {
    void* block = nullptr;
    if (posix_memalign(&block, alignment, size) != 0) throw std::bad_alloc();
    return block;
  }
  const std::size_t start = round_up(used + sizeof(Header), alignment);
  if (start + size >= kArenaSize) throw std::bad_alloc();
  used = start + size;
  ++live_blocks;
  new (arena + start - sizeof(Header)) Header{size, false};
  return std::memset(arena + start, kFreshByte, size);
}

void deallocate(void* block) {
  char* bytes = static_cast<char*>(block);
  if (arena == nullptr || bytes < arena || bytes >= arena + kArenaSize) return std::free(block);
  if (bytes < arena + first) return;  // Left over from an earlier execution.
  Header& header = static_cast<Header*>(block)[-1];
  if (std::exchange(header.freed, true)) model::fail("memory deleted twice", {"", 0});
  --live_blocks;
  std::memset(block, kFreedByte, header.size);
}

void begin_execution() {
  if (arena == nullptr) {
    void* memory = mmap(nullptr, kArenaSize, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    check(memory != MAP_FAILED, "cannot map the model's heap");
    arena = static_cast<char*>(memory);
  }
  used = first;
  tracking = true;
}

std::size_t end_execution() {
  tracking = false;
  if (live_blocks != 0) first = round_up(used + 1, kPage);
  return std::exchange(live_blocks, 0);
}

Untracked::Untracked() : was_tracking_(std::exchange(tracking, false)) {}
Untracked::~Untracked() { tracking = was_tracking_; }

}  // namespace weft::internal::heap

// The standard library's nothrow and aligned array forms call these.
namespace heap = weft::internal::heap;
void* operator new(std::size_t size) { return heap::allocate(size); }
void* operator new[](std::size_t size) { return heap::allocate(size); }
void* operator new(std::size_t size, std::align_val_t alignment) {
  return heap::allocate(size, static_cast<std::size_t>(alignment));
}
void operator delete(void* block) noexcept { heap::deallocate(block); }
void operator delete[](void* block) noexcept { heap::deallocate(block); }
void operator delete(void* block, std::size_t /*size*/) noexcept { heap::deallocate(block); }
void operator delete[](void* block, std::size_t /*size*/) noexcept { heap::deallocate(block); }
void operator delete(void* block, std::align_val_t /*alignment*/) noexcept {
  heap::deallocate(block);
}
