#include "weft/sim/plan.h"

#include <algorithm>
#include <cstddef>
#include <limits>

#include "absl/strings/escaping.h"

namespace weft::internal::simulation {
namespace {

constexpr std::string_view kVersion = "1.";

// The limits, the path, and how many slices and choices follow.
constexpr std::size_t kHeader = 6;

// Seven bits to a byte, the lowest first, with the top bit set where more follow.
constexpr unsigned kMore = 0x80;

std::string to_bytes(const std::vector<std::uint32_t>& numbers) {
  std::string bytes;
  for (std::uint32_t number : numbers) {
    for (; number >= kMore; number /= kMore) bytes += static_cast<char>(number | kMore);
    bytes += static_cast<char>(number);
  }
  return bytes;
}

// Empty if they are malformed.
std::vector<std::uint32_t> to_numbers(std::string_view bytes) {
  std::vector<std::uint32_t> numbers;
  std::uint64_t number = 0;
  int shift = 0;
  for (const unsigned char byte : bytes) {
    number |= std::uint64_t{byte % kMore} << shift;
    shift += 7;
    if (shift > 35 || number > std::numeric_limits<std::uint32_t>::max()) return {};
    if (byte >= kMore) continue;
    numbers.push_back(static_cast<std::uint32_t>(number));
    number = shift = 0;
  }
  return shift == 0 ? numbers : std::vector<std::uint32_t>();
}

}  // namespace

std::string Replay::encode() const {
  std::vector<std::uint32_t> numbers = {limits.steps,
                                        static_cast<std::uint32_t>(limits.patience.count()),
                                        path.steps,
                                        path.hash,
                                        static_cast<std::uint32_t>(plan.slices.size()),
                                        static_cast<std::uint32_t>(plan.choices.size())};
  for (const auto& [goroutine, steps] : plan.slices)
    numbers.insert(numbers.end(), {goroutine, steps});
  for (const auto& [goroutine, index, value] : plan.choices) {
    numbers.insert(numbers.end(), {goroutine, index, value});
  }
  return std::string(kVersion) + absl::WebSafeBase64Escape(to_bytes(numbers));
}

std::optional<Replay> Replay::decode(std::string_view text) {
  std::string bytes;
  if (!text.starts_with(kVersion) ||
      !absl::WebSafeBase64Unescape(std::string(text.substr(kVersion.size())), &bytes)) {
    return std::nullopt;
  }
  const std::vector<std::uint32_t> n = to_numbers(bytes);
  if (n.size() < kHeader || n[0] == 0 || n[1] == 0) return std::nullopt;
  const std::size_t first_choice = kHeader + 2 * std::size_t{n[4]};
  if (n.size() != first_choice + 3 * std::size_t{n[5]}) return std::nullopt;

  Replay replay{
      .limits = {n[0], std::chrono::milliseconds(n[1])}, .path = {n[2], n[3]}, .plan = {}};
  for (std::size_t i = kHeader; i < first_choice; i += 2) {
    replay.plan.slices.push_back({n[i], n[i + 1]});
  }
  for (std::size_t i = first_choice; i < n.size(); i += 3) {
    replay.plan.choices.push_back({n[i], n[i + 1], n[i + 2]});
  }
  if (std::ranges::count(replay.plan.slices, 0U, &Plan::Slice::steps) != 0) return std::nullopt;
  return replay;
}

}  // namespace weft::internal::simulation
