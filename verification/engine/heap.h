// The heap of a model: heap.cc replaces the global operator new and delete.
//
// During an execution, memory comes from an arena in order, so addresses compare the same way each
// time it is replayed. Nothing is reused within an execution, and freed memory is overwritten.

#ifndef WEFT_VERIFICATION_ENGINE_HEAP_H_
#define WEFT_VERIFICATION_ENGINE_HEAP_H_

#include <cstddef>

namespace weft::internal::heap {

void* allocate(std::size_t size, std::size_t alignment = alignof(std::max_align_t));
void deallocate(void* block);

void begin_execution();

// Returns how many blocks were not freed. Those stay valid.
std::size_t end_execution();

// While one lives, allocations are the checker's own. No thread switch may happen meanwhile.
class Untracked {
 public:
  Untracked();
  ~Untracked();
  Untracked(const Untracked&) = delete;
  Untracked& operator=(const Untracked&) = delete;

 private:
  bool was_tracking_;
};

}  // namespace weft::internal::heap

#endif  // WEFT_VERIFICATION_ENGINE_HEAP_H_
