#include "support/common/plain_text.hpp"

#include <utf8.h>

#include <algorithm>
#include <array>

namespace opx {
namespace {

constexpr std::array<std::array<char32_t, 2>, 5> control_codes{
    {{0, 0x1F}, {0x7F, 0x9F}, {0x200E, 0x200F}, {0x2028, 0x202E}, {0x2066, 0x2069}}};

std::string without_controls(std::string_view text, bool keeps_newlines) {
  std::string plain;
  plain.reserve(text.size());
  while (!text.empty()) {
    const char* const start = text.data();
    const char32_t code = take_character(text);
    const bool is_control = std::ranges::any_of(
        control_codes, [code](const auto& range) { return code >= range[0] && code <= range[1]; });
    if (is_control && !(keeps_newlines && code == '\n')) {
      plain += code == '\t' || code == '\r' ? ' ' : '?';
    } else {
      plain.append(start, text.data());
    }
  }
  return plain;
}

}  // namespace

char32_t take_character(std::string_view& text) {
  const char* next = text.data();
  const bool is_utf8 = utf8::find_invalid(next, next + std::min<std::size_t>(text.size(), 4)) != next;
  const char32_t code = is_utf8 ? utf8::unchecked::next(next) : static_cast<unsigned char>(*next++);
  text.remove_prefix(next - text.data());
  return code;
}

void append_utf8(std::string& text, char32_t code) {
  utf8::unchecked::append(code, std::back_inserter(text));
}

std::string plain_text(std::string_view text) { return without_controls(text, false); }

std::string plain_lines(std::string_view text) { return without_controls(text, true); }

}  // namespace opx
