#include "profiler/views/text/terminal.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <vector>

namespace opx::profiler::views {
namespace {

using CodeRange = std::array<char32_t, 2>;

constexpr std::array<CodeRange, 5> steering_codes{
    {{0, 0x1F}, {0x7F, 0x9F}, {0x200E, 0x200F}, {0x2028, 0x202E}, {0x2066, 0x2069}}};
/// East Asian scripts and emoji, generously: a column too many only shortens a line.
constexpr std::array<CodeRange, 10> wide_codes{{{0x1100, 0x115F},
                                                {0x231A, 0x23F3},
                                                {0x25FD, 0x27BF},
                                                {0x2B1B, 0x2B55},
                                                {0x2E80, 0xA97F},
                                                {0xAC00, 0xD7A3},
                                                {0xF900, 0xFAFF},
                                                {0xFE10, 0xFF60},
                                                {0xFFE0, 0xFFE6},
                                                {0x16FE0, 0x3FFFD}}};
constexpr std::string_view ellipsis = "...";

struct Character {
  char32_t code;
  std::size_t bytes;

  [[nodiscard]] bool is_in(std::span<const CodeRange> ranges) const {
    return std::any_of(ranges.begin(), ranges.end(),
                       [this](const CodeRange& range) { return code >= range[0] && code <= range[1]; });
  }
  [[nodiscard]] std::size_t width() const { return code > 0x7F && is_in(wide_codes) ? 2 : 1; }
};

/// The JSON parser has refused whatever isn't UTF-8.
Character first_character(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text[0]);
  const int ones = std::countl_one(lead);
  Character character{lead & (0x7FU >> ones), std::clamp<std::size_t>(ones, 1, text.size())};
  for (std::size_t i = 1; i < character.bytes; ++i) character.code = character.code << 6 | (text[i] & 0x3F);
  return character;
}

std::string_view start_within(std::string_view text, std::size_t width) {
  std::size_t end = 0;
  while (end < text.size()) {
    const Character character = first_character(text.substr(end));
    if (character.width() > width) break;
    width -= character.width();
    end += character.bytes;
  }
  return text.substr(0, end);
}

/// What lies between spaces, but for those inside a piece of code that fits `width`.
std::vector<std::string_view> unbroken_words(std::string_view text, std::size_t width) {
  std::vector<std::string_view> words;
  std::size_t start = 0;
  std::size_t code_end = 0;
  for (std::size_t i = 0; i <= text.size(); ++i) {
    if (i == text.size() || text[i] == ' ') {
      if (i > start) words.push_back(text.substr(start, i - start));
      start = i + 1;
    } else if (text[i] == '`' && i >= code_end) {
      const std::size_t close = text.find('`', i + 1);
      if (close == std::string_view::npos) continue;
      code_end = close + 1;
      if (width_of(text.substr(i, code_end - i)) > width) continue;
      // Code that fills a line leaves no room for the punctuation around it.
      const std::string_view rest = start_within(text.substr(start), width);
      const bool word_ends =
          start + rest.size() == text.size() ||
          text.substr(start, rest.size() + 1).find(' ', close - start) != std::string_view::npos;
      if (!word_ends) {
        if (i > start) words.push_back(text.substr(start, i - start));
        words.push_back(text.substr(i, code_end - i));
        start = code_end;
      }
      i = close;
    }
  }
  return words;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string clean;
  clean.reserve(text.size());
  while (!text.empty()) {
    const Character character = first_character(text);
    const std::string_view stand_in = character.code == '\t' || character.code == '\r' ? " " : "?";
    clean += character.is_in(steering_codes) ? stand_in : text.substr(0, character.bytes);
    text.remove_prefix(character.bytes);
  }
  return clean;
}

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) {
    const Character character = first_character(text);
    width += character.width();
    text.remove_prefix(character.bytes);
  }
  return width;
}

std::string keep_start(std::string_view text, std::size_t width) {
  if (width_of(text) <= width) return std::string(text);
  const std::string_view dots = ellipsis.substr(0, width);
  return std::string(start_within(text, width - dots.size())).append(dots);
}

std::string keep_end(std::string_view text, std::size_t width) {
  std::size_t left = width_of(text);
  if (left <= width) return std::string(text);
  const std::string_view dots = ellipsis.substr(0, width);
  while (left + dots.size() > width) {
    const Character character = first_character(text);
    left -= character.width();
    text.remove_prefix(character.bytes);
  }
  return std::string(dots).append(text);
}

std::string wrapped(std::string_view lead, std::string_view text, std::size_t width) {
  const std::size_t indent = width_of(lead);
  const std::size_t room = width - indent;
  std::string lines(lead);
  std::size_t used = 0;
  for (std::string_view word : unbroken_words(text, room)) {
    while (!word.empty()) {
      const std::string_view part = start_within(word, room);
      if (used > 0 && (part.size() < word.size() || used + 1 + width_of(part) > room)) {
        lines.append("\n").append(indent, ' ');
        used = 0;
      } else if (used > 0) {
        lines += ' ';
        ++used;
      }
      lines += part;
      used = part.size() < word.size() ? room : used + width_of(part);
      word.remove_prefix(part.size());
    }
  }
  return lines + '\n';
}

}  // namespace opx::profiler::views
