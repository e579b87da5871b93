// The values of a goroutine's GoroutineLocals: a list, newest first, that only it uses.

#ifndef WEFT_RUNTIME_GOROUTINE_LOCALS_H_
#define WEFT_RUNTIME_GOROUTINE_LOCALS_H_

#include <cstddef>
#include <cstdint>

namespace weft::internal {

struct LocalValue {
  virtual ~LocalValue() = default;

  // Destroys the user's object. It is still in the list, where its own destructor may look for it.
  virtual void end() noexcept = 0;

  std::uint64_t key = 0;
  LocalValue* next = nullptr;
};

// The caller's. A plain thread has one too.
LocalValue*& own_locals();

// Ends `value`, and takes it out of `list`.
void erase_local(LocalValue*& list, LocalValue& value);

// Erases them all, and those that their destructors make.
void erase_locals(LocalValue*& list);

// A running goroutine's list starts its Fiber, whose address stands this far before its closure.
inline constexpr std::size_t kFiberBeforeClosure = 32;

// For the running goroutine, whose closure is at `closure`. Without locals it is two loads.
inline void end_locals(void* closure) {
  void* const fiber =
      *reinterpret_cast<void**>(static_cast<std::byte*>(closure) - kFiberBeforeClosure);
  if (auto*& list = *static_cast<LocalValue**>(fiber); list != nullptr) [[unlikely]] {
    erase_locals(list);
  }
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_GOROUTINE_LOCALS_H_
