#include "weft/bench/workloads/harness.h"

#include <charconv>
#include <exception>
#include <fstream>
#include <iostream>
#include <optional>
#include <stdexcept>
#include <string>
#include <system_error>

namespace weft::bench {
namespace {

std::int64_t status_bytes(const std::string& field) {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word;) {
    if (std::int64_t kibibytes = 0; word == field && status >> kibibytes) return kibibytes * 1024;
  }
  throw std::runtime_error("cannot read " + field + " in /proc/self/status");
}

std::optional<Scale> parse_scale(std::string_view text) {
  Scale scale;
  const char* const end = text.data() + text.size();
  const auto [stop, error] = std::from_chars(text.data(), end, scale.divisor);
  if (error != std::errc() || stop != end || scale.divisor < 1) return std::nullopt;
  return scale;
}

int bad_usage(std::span<const Workload> workloads) {
  std::cerr << "arguments: NAME [DIVISOR]\n  DIVISOR is a positive integer; NAME is one of";
  for (const Workload& workload : workloads) std::cerr << ' ' << workload.name;
  std::cerr << '\n';
  return 2;
}

}  // namespace

std::int64_t memory_in_use() { return status_bytes("VmRSS:") + status_bytes("VmPTE:"); }

int run_command_line(std::span<char* const> arguments, std::span<const Workload> workloads,
                     Launcher launch) {
  if (arguments.size() != 2 && arguments.size() != 3) return bad_usage(workloads);
  const auto workload = std::ranges::find(workloads, arguments[1], &Workload::name);
  const std::optional<Scale> scale = arguments.size() == 3 ? parse_scale(arguments[2]) : Scale();
  if (workload == workloads.end() || !scale) return bad_usage(workloads);

  try {
    const Result result = launch(*workload, *scale);
    std::cout << workload->name << ' ' << result.figure << ' ' << workload->unit
              << " checksum=" << result.checksum << '\n';
    return 0;
  } catch (const std::exception& error) {
    std::cerr << workload->name << ": " << error.what() << '\n';
    return 1;
  }
}

}  // namespace weft::bench
