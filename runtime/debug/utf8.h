// For reports in formats that must be UTF-8, of names that may be any bytes.

#ifndef WEFT_RUNTIME_DEBUG_UTF8_H_
#define WEFT_RUNTIME_DEBUG_UTF8_H_

#include <cstddef>
#include <string>
#include <string_view>

namespace weft::internal {

// The length of the well-formed UTF-8 sequence that starts `text`, or 0. See Unicode's table 3-7.
inline std::size_t sequence_length(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  if (lead < 0x80) return 1;
  const std::size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
  if (lead < 0xc2 || lead > 0xf4 || text.size() < length) return 0;
  const auto second = static_cast<unsigned char>(text[1]);
  const bool overlong = (lead == 0xe0 && second < 0xa0) || (lead == 0xf0 && second < 0x90);
  const bool no_character = (lead == 0xed && second > 0x9f) || (lead == 0xf4 && second > 0x8f);
  if (overlong || no_character) return 0;
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xc0) != 0x80) return 0;
  }
  return length;
}

// A byte that is not UTF-8 becomes U+FFFD.
inline std::string to_utf8(std::string_view bytes) {
  std::string text;
  while (!bytes.empty()) {
    const std::size_t length = sequence_length(bytes);
    text += length != 0 ? bytes.substr(0, length) : "\xef\xbf\xbd";
    bytes.remove_prefix(length != 0 ? length : 1);
  }
  return text;
}

}  // namespace weft::internal

#endif  // WEFT_RUNTIME_DEBUG_UTF8_H_
