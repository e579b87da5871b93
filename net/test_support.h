// What net's tests share.

#ifndef WEFT_NET_TEST_SUPPORT_H_
#define WEFT_NET_TEST_SUPPORT_H_

#include <dirent.h>
#include <gtest/gtest.h>

#include <array>
#include <chrono>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <utility>

#include "weft/base/clock.h"
#include "weft/base/fatal.h"
#include "weft/net/descriptor.h"
#include "weft/net/net.h"
#include "weft/net/pollers.h"
#include "weft/runtime/task_group.h"
#include "weft/sync/sleep.h"

namespace weft::net {

using std::chrono_literals::operator""us;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""h;
using Code = absl::StatusCode;
using internal::now;

inline void must(const absl::Status& status) {
  if (!status.ok()) internal::fatal(status.ToString());
}

template <typename T>
T must(absl::StatusOr<T> result) {
  must(result.status());
  return *std::move(result);
}

inline testing::AssertionResult fails(const absl::Status& status, Code code,
                                      std::string_view cause = "") {
  if (status.code() == code && status.ToString().find(cause) != std::string::npos) {
    return testing::AssertionSuccess();
  }
  return testing::AssertionFailure() << status.ToString();
}

template <typename T>
testing::AssertionResult fails(const absl::StatusOr<T>& result, Code code,
                               std::string_view cause = "") {
  return fails(result.status(), code, cause);
}

// For a Unix socket. A process id would not do: tests in sandboxes side by side have the same one.
inline std::string unique_name() {
  return "weft-net-test-" + std::to_string(std::random_device()());
}

struct Pair {
  explicit Pair(std::string_view address = "127.0.0.1:0") {
    const Listener listener = must(listen(address));
    client = must(dial(listener.address()));
    server = must(listener.accept());
  }

  Conn client;
  Conn server;
};

inline absl::StatusOr<std::string> read_some(const Conn& conn, const std::stop_token& stop = {}) {
  std::array<char, 4096> buffer{};
  const absl::StatusOr<std::size_t> count = conn.read(buffer, stop);
  if (!count.ok()) return count.status();
  return std::string(buffer.data(), *count);
}

inline std::string read_to_end(const Conn& conn) {
  std::string all;
  for (std::string part; !(part = must(read_some(conn))).empty();) all += part;
  return all;
}

// From a goroutine: returns once another of its runtime waits for an event.
inline void until_someone_waits() {
  while (!must(internal::current_poller())->has_waiters()) sleep_for(50us);
}

// Some containers have none.
inline bool has_ipv6() { return listen("[::1]:0").ok(); }

// With its colon.
inline std::string port_of(const std::string& address) {
  return address.substr(address.rfind(':'));
}

inline int open_descriptors() {
  DIR* const directory = opendir("/proc/self/fd");
  int count = 0;
  while (readdir(directory) != nullptr) ++count;
  closedir(directory);
  return count;
}

// Runs each test's goroutine on 1, 2 and 8 Ps. It must leave no waiter counted, and no descriptor.
class OnProcs : public testing::TestWithParam<int> {
 protected:
  template <typename F>
  void on_goroutine(F body) {
    const int descriptors = open_descriptors();
    const auto main = [&] {
      body();
      EXPECT_FALSE(must(internal::current_poller())->has_waiters());
    };
    run(main, {.procs = GetParam()});
    EXPECT_EQ(open_descriptors(), descriptors);
  }
};

}  // namespace weft::net

#endif  // WEFT_NET_TEST_SUPPORT_H_
