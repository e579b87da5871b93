#include "weft/verification/mutation/source_scan.h"

#include <algorithm>
#include <locale>
#include <map>
#include <optional>

namespace weft::internal {
namespace {

struct Token {
  std::string_view text;
  int line;
};

struct Source {
  std::vector<Token> tokens;                 // Words and single marks.
  std::map<int, std::string_view> comments;  // The `//` comments that have a line to themselves.
};

bool is_word_character(char c) { return std::isalnum(c, std::locale::classic()) || c == '_'; }

// The length of `text` up to the end of the first `mark` at or after `from`.
std::size_t through(std::string_view text, std::string_view mark, std::size_t from) {
  const std::size_t at = text.find(mark, from);
  return at == std::string_view::npos ? text.size() : at + mark.size();
}

// The length of the comment, literal, word or mark that `text` starts with.
std::size_t piece_length(std::string_view text) {
  if (text.starts_with("//")) return std::min(text.find('\n'), text.size());
  if (text.starts_with("/*")) return through(text, "*/", 2);
  if (text.starts_with("R\"")) {
    const std::string_view delimiter = text.substr(2, text.find('(') - 2);
    return through(text, std::string(")").append(delimiter).append("\""), 2);
  }
  if (text.starts_with("->")) return 2;
  std::size_t length = 1;
  if (text[0] == '"' || text[0] == '\'') {
    while (length < text.size() && text[length] != text[0] && text[length] != '\n') {
      length += text[length] == '\\' ? 2 : 1;
    }
    return std::min(length + 1, text.size());
  }
  const bool is_number = std::isdigit(text[0], std::locale::classic());
  while (is_word_character(text[0]) && length < text.size() &&
         (is_word_character(text[length]) || (is_number && text[length] == '\''))) {
    ++length;
  }
  return length;
}

Source split(std::string_view text) {
  Source source;
  for (int line = 1; !text.empty();) {
    const std::string_view piece = text.substr(0, piece_length(text));
    if (piece.starts_with("//")) {
      const bool alone = source.tokens.empty() || source.tokens.back().line != line;
      if (alone) source.comments[line] = piece.substr(2);
    } else if (!piece.starts_with("/*") && !std::isspace(piece[0], std::locale::classic())) {
      source.tokens.push_back({piece, line});
    }
    line += static_cast<int>(std::ranges::count(piece, '\n'));
    text.remove_prefix(piece.size());
  }
  return source;
}

std::optional<Access> access_of(std::string_view name, std::string_view before) {
  if (before == "." || before == "->") {
    if (name == "load") return Access::kLoad;
    if (name == "store") return Access::kStore;
    if (name == "exchange" || name.starts_with("compare_exchange_") || name.starts_with("fetch_")) {
      return Access::kUpdate;
    }
  } else if (before != "void") {
    if (name == "fence" || name == "atomic_thread_fence") return Access::kFence;
    if (name == "light_fence") return Access::kLightFence;
    if (name == "heavy_fence") return Access::kHeavyFence;
  }
  return std::nullopt;
}

bool is_strong_order(std::string_view word) {
  constexpr std::string_view kStandardPrefix = "memory_order_";
  if (word.starts_with(kStandardPrefix)) word.remove_prefix(kStandardPrefix.size());
  return word == "acquire" || word == "release" || word == "acq_rel" || word == "seq_cst";
}

// Reads the arguments that open at tokens[open], but not those of calls among them.
void read_arguments(const std::vector<Token>& tokens, std::size_t open, AtomicCall& call) {
  int depth = 0;
  for (std::size_t i = open; i < tokens.size(); ++i) {
    call.last_line = tokens[i].line;
    if (tokens[i].text == "(") ++depth;
    if (tokens[i].text == ")" && --depth == 0) return;
    const bool is_called = i + 1 < tokens.size() && tokens[i + 1].text == "(";
    if (depth == 1 && !is_called && is_strong_order(tokens[i].text)) call.is_ordered = true;
  }
}

int statement_line(const Source& source, std::size_t index) {
  for (; index > 0; --index) {
    const Token& before = source.tokens[index - 1];
    const int line = source.tokens[index].line;
    if (before.line == line) continue;
    if (before.text == ";" || before.text == "{" || before.text == "}") break;
    if (source.comments.contains(line - 1)) break;
  }
  return source.tokens[index].line;
}

std::string excuse_above(const Source& source, int line) {
  constexpr std::string_view kMark = "Unmodelled:";
  std::string comment;
  while (source.comments.contains(--line)) comment.insert(0, source.comments.at(line));
  const std::size_t mark = comment.find(kMark);
  if (mark == std::string::npos) return "";
  return comment.erase(0, comment.find_first_not_of(' ', mark + kMark.size()));
}

}  // namespace

std::vector<AtomicCall> scan_source(std::string_view source) {
  const Source parts = split(source);
  const std::vector<Token>& tokens = parts.tokens;
  std::vector<AtomicCall> calls;
  for (std::size_t i = 0; i + 1 < tokens.size(); ++i) {
    if (tokens[i + 1].text != "(") continue;
    const std::optional<Access> access = access_of(tokens[i].text, i > 0 ? tokens[i - 1].text : "");
    if (!access) continue;
    AtomicCall& call = calls.emplace_back();
    call.name = tokens[i].text;
    call.access = *access;
    call.line = tokens[i].line;
    call.first_line = statement_line(parts, i);
    call.is_ordered = access == Access::kLightFence || access == Access::kHeavyFence;
    call.excuse = excuse_above(parts, call.first_line);
    read_arguments(tokens, i + 1, call);
  }
  return calls;
}

}  // namespace weft::internal
