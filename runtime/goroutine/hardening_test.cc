// The assembled switch files keep a program's branch protection, and turn its shadow stack off.
// tools/test_aarch64 checks the same of a cross build.

#include <gtest/gtest.h>

#include <cstdio>
#include <string>

namespace weft::internal {
namespace {

#ifdef __x86_64__
constexpr const char* kFeatures = "x86 feature: IBT\n";
constexpr const char* kLandingPad = "endbr64\n";
#else
constexpr const char* kFeatures = "AArch64 feature: BTI\n";
constexpr const char* kLandingPad = "bti\n";
#endif

// What `tool` says of the library's archive, filtered by an awk program.
std::string inspect(const std::string& tool, const std::string& filter) {
  const std::string command = "LC_ALL=C " + tool +
                              R"( $(printf '%s\n' $LIBRARIES | grep -m1 '\.a$') | awk ')" + filter +
                              "'";
  FILE* output = popen(command.c_str(), "r");
  if (output == nullptr) return "";
  std::string text;
  for (int c = 0; (c = std::fgetc(output)) != EOF;) text += static_cast<char>(c);
  pclose(output);
  return text;
}

TEST(Hardening, BothObjectsClaimLandingPadsAndNothingElse) {
  for (const std::string object : {"switch_aarch64", "switch_x86_64"}) {
    const std::string features =
        "/^File:/ { ours = /" + object + R"(/ } ours && sub(/.*Properties: /, "") && /feature:/)";
    EXPECT_EQ(inspect("readelf -n", features), kFeatures) << object;
  }
}

TEST(Hardening, EachFunctionThatIsCalledStartsWithALandingPad) {
  for (const std::string name : {"weft_switch_stack", "weft_call_as_stopped", "weft_call_atop"}) {
    const std::string first_instruction = "/<" + name + ">:/ { getline; print $2 }";
    EXPECT_EQ(inspect("objdump -d --no-show-raw-insn", first_instruction), kLandingPad) << name;
  }
}

}  // namespace
}  // namespace weft::internal
