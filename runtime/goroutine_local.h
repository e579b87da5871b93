// What thread_local is to a thread.
//
//   weft::GoroutineLocal<std::string> request_id;
//   void log(std::string_view text) { std::cerr << *request_id << ": " << text << "\n"; }

#ifndef WEFT_RUNTIME_GOROUTINE_LOCAL_H_
#define WEFT_RUNTIME_GOROUTINE_LOCAL_H_

#include <cstdint>
#include <memory>

#include "weft/base/atomic.h"
#include "weft/runtime/goroutine/locals.h"

namespace weft {

// The number by which dumps, traces and reports know the calling goroutine. No other of its runtime
// ever has it. On a plain thread it is 0.
std::uint64_t goroutine_id();

namespace internal {

// Tells one GoroutineLocal from all others, even from one that had its address.
class LocalKey {
 public:
  // The caller's value, or null.
  LocalValue* find() const;
  LocalValue& insert(std::unique_ptr<LocalValue> value) const;

 private:
  mutable Atomic<std::uint64_t> number_ = 0;  // Drawn by the first insert().
};

}  // namespace internal

// A T for each goroutine, and for each plain thread. It is value-initialised on first use, and no
// goroutine inherits its starter's. Any number of goroutines may use one GoroutineLocal at once.
//
// A goroutine's values are destroyed newest first, by that goroutine, before anything that waits
// for its end returns. Their destructors may wait, and use locals: one that is gone is made anew,
// so two must not use each other. A GoroutineLocal may end before the goroutines that have used it,
// and then takes only its destroyer's value along.
template <typename T>
class GoroutineLocal {
 public:
  constexpr GoroutineLocal() = default;
  ~GoroutineLocal() {
    if (internal::LocalValue* own = key_.find())
      internal::erase_local(internal::own_locals(), *own);
  }
  GoroutineLocal(const GoroutineLocal&) = delete;
  GoroutineLocal& operator=(const GoroutineLocal&) = delete;

  // The reference stays good across waits.
  T& operator*() const {
    internal::LocalValue* const own = key_.find();
    return static_cast<Value&>(own != nullptr ? *own : key_.insert(std::make_unique<Value>()))
        .object;
  }
  T* operator->() const { return std::addressof(**this); }

 private:
  struct Value final : internal::LocalValue {
    Value() : object() {}
    ~Value() override {}  // NOLINT(modernize-use-equals-default): a union's would be deleted.
    void end() noexcept override { std::destroy_at(std::addressof(object)); }

    union {
      T object;
    };
  };

  internal::LocalKey key_;
};

}  // namespace weft

#endif  // WEFT_RUNTIME_GOROUTINE_LOCAL_H_
