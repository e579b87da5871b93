// What the simulator's tests share.

#ifndef WEFT_SIM_TEST_SUPPORT_H_
#define WEFT_SIM_TEST_SUPPORT_H_

#include <gtest/gtest.h>

#include <chrono>
#include <initializer_list>
#include <stdexcept>
#include <string>
#include <string_view>

#include "weft/base/config.h"
#include "weft/sim/gtest.h"

namespace weft::sim {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using std::chrono_literals::operator""min;
using std::chrono_literals::operator""h;

// For tests that pass every run. A goroutine is dear under a sanitizer.
inline constexpr int kSomeRuns = internal::kTsan || internal::kAsan ? 20 : 300;

inline TimePoint now() { return std::chrono::steady_clock::now(); }

inline void require(bool holds, const char* what = "not so") {
  if (!holds) throw std::runtime_error(what);
}

inline testing::AssertionResult says(const std::string& text,
                                     std::initializer_list<std::string_view> parts) {
  for (const std::string_view part : parts) {
    if (text.find(part) == std::string::npos) {
      return testing::AssertionFailure() << "no \"" << part << "\" in:\n" << text;
    }
  }
  return testing::AssertionSuccess();
}

// Whether a search finds a failure that says so, and its replay gives the same report.
template <typename F>
testing::AssertionResult fails_with(F main, std::initializer_list<std::string_view> parts,
                                    const Options& options = {}) {
  const std::source_location origin = std::source_location::current();
  const Result found = explore(main, options, origin);
  if (const testing::AssertionResult said = says(found.failure, parts); !said) return said;
  const Result again = replay(main, found.replay, origin);
  if (again.failure == found.failure && again.trace == found.trace)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << found << "\nbut its replay:\n" << again;
}

}  // namespace weft::sim

#endif  // WEFT_SIM_TEST_SUPPORT_H_
