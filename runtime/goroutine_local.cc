#include "weft/runtime/goroutine_local.h"

#include <utility>

#include "weft/runtime/goroutine/simulated_runtime.h"

namespace weft {

std::uint64_t goroutine_id() {
  const internal::Goroutine* const goroutine = internal::running_goroutine();
  return goroutine != nullptr ? goroutine->id.load(relaxed) : 0;
}

namespace internal {

// A caller that has a value has seen the number.
LocalValue* LocalKey::find() const {
  const std::uint64_t number = number_.load(relaxed);
  LocalValue* value = number != 0 ? own_locals() : nullptr;
  while (value != nullptr && value->key != number) value = value->next;
  return value;
}

LocalValue& LocalKey::insert(std::unique_ptr<LocalValue> value) const {
  static constinit Atomic<std::uint64_t> drawn = 0;
  if (std::uint64_t none = 0; number_.load(relaxed) == none) {
    const std::uint64_t fresh = drawn.fetch_add(1, relaxed) + 1;
    number_.compare_exchange_strong(none, fresh, relaxed, relaxed);
  }
  value->key = number_.load(relaxed);
  value->next = std::exchange(own_locals(), value.get());
  return *value.release();
}

}  // namespace internal
}  // namespace weft
