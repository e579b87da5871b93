// Last words and warnings, on standard error. Nothing here allocates or takes a lock, so sysmon
// and signal handlers may call it.

#ifndef WEFT_BASE_FATAL_H_
#define WEFT_BASE_FATAL_H_

#include <array>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <string_view>

namespace weft::internal {

// One line that starts with "weft: ". Text that does not fit is cut.
class Message {
 public:
  Message() { append("weft: "); }

  void append(std::string_view text);
  void append(std::integral auto number) {
    std::array<char, 24> digits{};
    const char* end = std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr;
    append(std::string_view(digits.data(), static_cast<std::size_t>(end - digits.data())));
  }
  void print();

 private:
  std::array<char, 1024> text_{};
  std::size_t size_ = 0;
};

// Prints its parts, strings and integers, as one line.
template <typename... Parts>
[[gnu::cold, gnu::noinline]] void warn(const Parts&... parts) {
  Message message;
  (message.append(parts), ...);
  message.print();
}

// Aborts the process. In a model build or a simulation, fails the execution instead.
[[noreturn]] void die();

template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fatal(const Parts&... parts) {
  warn("fatal: ", parts...);
  die();
}

// An invariant that is checked in every build.
[[gnu::always_inline]] inline void check(bool holds, const char* violation) {
  if (!holds) [[unlikely]] {
    fatal(violation);
  }
}

// Lets the model harness turn die() into a failed execution. The handler must not return.
void set_die_handler(void (*handler)());

}  // namespace weft::internal

#endif  // WEFT_BASE_FATAL_H_
