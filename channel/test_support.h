// Values that throw on their way through a channel.

#ifndef WEFT_CHANNEL_TEST_SUPPORT_H_
#define WEFT_CHANNEL_TEST_SUPPORT_H_

#include <stdexcept>
#include <string>

namespace weft::internal {

// A value whose moves throw while `failures` lasts.
struct Fragile {
  struct Error {};

  Fragile(int its_id, int& failures_left) : id(its_id), failures(&failures_left) {}
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): that is its purpose.
  Fragile(Fragile&& other) : id(other.id), failures(other.failures) {
    if (*failures == 0) return;
    --*failures;
    throw Error();
  }

  int id;
  int* failures;
};

struct Unconvertible {
  // NOLINTNEXTLINE(google-explicit-constructor): a send converts implicitly.
  operator int() const { throw std::range_error(why); }
  std::string why = "no value";
};

}  // namespace weft::internal

#endif  // WEFT_CHANNEL_TEST_SUPPORT_H_
