// A runtime's counters, for Prometheus to scrape.

#ifndef WEFT_RUNTIME_PROMETHEUS_H_
#define WEFT_RUNTIME_PROMETHEUS_H_

#include <map>
#include <string>

#include "weft/runtime/stats.h"  // IWYU pragma: export

namespace weft {

// In the text format, version 0.0.4. Every sample gets `labels`, such as {{"runtime", "api"}}.
//
// A label's value may be any text, and a byte of it that is not UTF-8 becomes U+FFFD. A name that
// Prometheus does not allow, or that the output has itself (`le` and `processor`), throws
// std::invalid_argument.
std::string to_prometheus(const Stats& stats,
                          const std::map<std::string, std::string>& labels = {});

}  // namespace weft

#endif  // WEFT_RUNTIME_PROMETHEUS_H_
