#include "weft/sim/plan.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <limits>
#include <span>
#include <utility>

#include "absl/strings/escaping.h"

namespace weft::internal::simulation {
namespace {

constexpr std::string_view kVersion = "1.";

// The limits, the path, and which kind of route follows.
constexpr std::size_t kHeader = 5;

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

void append(std::vector<std::uint32_t>& numbers, const Plan& plan) {
  numbers.insert(numbers.end(), {static_cast<std::uint32_t>(plan.slices.size()),
                                 static_cast<std::uint32_t>(plan.choices.size())});
  for (const auto& [goroutine, steps] : plan.slices) {
    numbers.insert(numbers.end(), {goroutine, steps});
  }
  for (const auto& [goroutine, index, value] : plan.choices) {
    numbers.insert(numbers.end(), {goroutine, index, value});
  }
}

std::optional<Plan> to_plan(std::span<const std::uint32_t> n) {
  if (n.size() < 2) return std::nullopt;
  const std::size_t first_choice = 2 + 2 * std::size_t{n[0]};
  if (n.size() != first_choice + 3 * std::size_t{n[1]}) return std::nullopt;
  Plan plan;
  for (std::size_t i = 2; i < first_choice; i += 2) plan.slices.push_back({n[i], n[i + 1]});
  for (std::size_t i = first_choice; i < n.size(); i += 3) {
    plan.choices.push_back({n[i], n[i + 1], n[i + 2]});
  }
  if (std::ranges::count(plan.slices, 0U, &Plan::Slice::steps) != 0) return std::nullopt;
  return plan;
}

// Visits the fields of a Search that take two numbers each. Its run and one flag go before them.
constexpr std::size_t kWideFields = 9;
void each_wide_field(auto& search, auto visit) {
  auto& network = search.network;
  [&](auto&... fields) {
    static_assert(sizeof...(fields) == kWideFields);
    (visit(fields), ...);
  }(search.seed, network.delay, network.short_writes, network.resets, network.refusals,
    network.lost_datagrams, network.reordered_datagrams, network.partitions,
    network.longest_partition);
}
using Halves = std::array<std::uint32_t, 2>;

void append(std::vector<std::uint32_t>& numbers, const Search& search) {
  numbers.insert(numbers.end(), {search.run, search.network.split_streams ? 1U : 0U});
  each_wide_field(search, [&](auto field) {
    for (const std::uint32_t half : std::bit_cast<Halves>(field)) numbers.push_back(half);
  });
}

std::optional<Search> to_search(std::span<const std::uint32_t> n) {
  if (n.size() != 2 + 2 * kWideFields || n[0] == 0) return std::nullopt;
  Search search{.seed = 0, .run = n[0], .network = {.split_streams = n[1] != 0}};
  each_wide_field(search, [&]<typename Field>(Field& field) {
    n = n.subspan(2);
    field = std::bit_cast<Field>(Halves{n[0], n[1]});
  });
  return search;
}

}  // namespace

std::string Replay::encode() const {
  std::vector<std::uint32_t> numbers = {
      limits.steps, static_cast<std::uint32_t>(limits.patience.count()), path.steps, path.hash,
      static_cast<std::uint32_t>(route.index())};
  std::visit([&](const auto& either) { append(numbers, either); }, route);
  return std::string(kVersion) + absl::WebSafeBase64Escape(to_bytes(numbers));
}

std::optional<Replay> Replay::decode(std::string_view text) {
  std::string bytes;
  if (!text.starts_with(kVersion) ||
      !absl::WebSafeBase64Unescape(std::string(text.substr(kVersion.size())), &bytes)) {
    return std::nullopt;
  }
  const std::vector<std::uint32_t> n = to_numbers(bytes);
  if (n.size() < kHeader || n[0] == 0 || n[1] == 0 || n[4] > 1) return std::nullopt;
  const auto with = [&](auto route) -> std::optional<Replay> {
    if (!route) return std::nullopt;
    return Replay{{n[0], std::chrono::milliseconds(n[1])}, {n[2], n[3]}, std::move(*route)};
  };
  const auto rest = std::span(n).subspan(kHeader);
  return n[4] == 0 ? with(to_plan(rest)) : with(to_search(rest));
}

}  // namespace weft::internal::simulation
