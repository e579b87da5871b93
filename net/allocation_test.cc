// What net leaves behind when memory runs out.

#include <cstddef>
#include <cstdlib>
#include <list>
#include <new>
#include <optional>
#include <string>

#include "weft/net/test_support.h"

namespace {
thread_local int allocations_before_failure = -1;  // Negative: none fails.
}  // namespace

[[gnu::noinline]] void* operator new(std::size_t size) {
  if (allocations_before_failure >= 0 && allocations_before_failure-- == 0) throw std::bad_alloc();
  if (void* memory = std::malloc(size)) return memory;
  throw std::bad_alloc();
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*size*/) noexcept {
  std::free(memory);
}

namespace weft::net {
namespace {

template <typename Call>
bool runs_out_of_memory(int allocations, Call call) {
  bool ran_out = false;
  allocations_before_failure = allocations;
  try {
    call();
  } catch (const std::bad_alloc&) {
    ran_out = true;
  }
  allocations_before_failure = -1;
  return ran_out;
}

// Fails the first allocation of `call`, then the second, and so on until it has all that it needs.
template <typename Prepare, typename Call>
void expect_no_leak_at_any_allocation(Prepare prepare, Call call) {
  for (int allocations = 0;; ++allocations) {
    prepare();
    // With the pool of poll states empty, the next Descriptor has to allocate one.
    std::list<std::optional<internal::Descriptor>> pool(1);
    while (!runs_out_of_memory(0, [&] { pool.back().emplace(-1); })) pool.emplace_back();
    const int descriptors = open_descriptors();
    const bool ran_out = runs_out_of_memory(allocations, call);
    EXPECT_EQ(open_descriptors(), descriptors) << "after " << allocations << " allocations";
    if (ran_out) continue;
    EXPECT_GT(allocations, 0);
    return;
  }
}

TEST(OutOfMemory, ListenLeaksNoDescriptor) {
  expect_no_leak_at_any_allocation([] {}, [] { must(listen("127.0.0.1:0")); });
}

TEST(OutOfMemory, DialLeaksNoDescriptor) {
  const Listener listener = must(listen("127.0.0.1:0"));
  const std::string address = listener.address();
  expect_no_leak_at_any_allocation([] {}, [&] { must(dial(address)); });
}

TEST(OutOfMemory, AcceptLeaksNoDescriptor) {
  const Listener listener = must(listen("127.0.0.1:0"));
  Conn client;
  expect_no_leak_at_any_allocation([&] { client = must(dial(listener.address())); },
                                   [&] { must(listener.accept()); });
}

TEST(OutOfMemory, WaitLeaksNoDescriptor) {
  const Pair pair;
  const int fd = pair.server.native_handle();
  expect_no_leak_at_any_allocation(
      [] {}, [&] { EXPECT_TRUE(absl::IsDeadlineExceeded(wait_readable(fd, now()))); });
}

}  // namespace
}  // namespace weft::net
