#include "profiler/views/text/terminal.hpp"

#include <algorithm>
#include <array>
#include <vector>

#include "support/common/plain_text.hpp"

namespace opx::profiler::views {
namespace {

using CodeRange = std::array<char32_t, 2>;

/// These ranges cover East Asian scripts and emoji generously, since overcounting only shortens a line.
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

/// Removes the first character, and returns how many columns it takes.
std::size_t take_columns(std::string_view& text) {
  const char32_t code = take_character(text);
  const auto has_code = [code](const CodeRange& range) { return code >= range[0] && code <= range[1]; };
  return code > 0x7F && std::ranges::any_of(wide_codes, has_code) ? 2 : 1;
}

std::string_view start_within(std::string_view text, std::size_t width) {
  std::size_t end = 0;
  std::size_t used = 0;
  for (std::string_view rest = text; !rest.empty(); end = text.size() - rest.size()) {
    used += take_columns(rest);
    if (used > width) break;
  }
  return text.substr(0, end);
}

/// Splits at spaces, except those inside a piece of code that fits `width`.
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
      // Code that fills a line is split from the punctuation around it.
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

std::size_t width_of(std::string_view text) {
  std::size_t width = 0;
  while (!text.empty()) width += take_columns(text);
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
  while (left + dots.size() > width) left -= take_columns(text);
  return std::string(dots).append(text);
}

std::string wrapped(std::string_view lead, std::string_view text, std::size_t width) {
  const std::size_t indent = width_of(lead);
  const std::size_t usable_width = width - indent;
  std::string lines(lead);
  std::size_t used = 0;
  for (std::string_view word : unbroken_words(text, usable_width)) {
    while (!word.empty()) {
      const std::string_view part = start_within(word, usable_width);
      if (used > 0 && (part.size() < word.size() || used + 1 + width_of(part) > usable_width)) {
        lines.append("\n").append(indent, ' ');
        used = 0;
      } else if (used > 0) {
        lines += ' ';
        ++used;
      }
      lines += part;
      used = part.size() < word.size() ? usable_width : used + width_of(part);
      word.remove_prefix(part.size());
    }
  }
  return lines + '\n';
}

}  // namespace opx::profiler::views
