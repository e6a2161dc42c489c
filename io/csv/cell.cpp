#include "io/csv/cell.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <system_error>

#include "support/ascii.hpp"

namespace opx::io {
namespace {

// Letter case matters: Na is sodium.
constexpr auto missing_markers =
    std::to_array<std::string_view>({"NA", "N/A", "n/a", "#N/A", "<NA>", "NULL", "null", "None"});

constexpr auto value_words =
    std::to_array<std::string_view>({"true", "false", "missing", "none", "null", "n/a"});

constexpr auto error_words = std::to_array<std::string_view>(
    {"err", "error", "fail", "failed", "fault", "invalid", "offline", "overflow", "timeout"});

bool is_digit(char byte) { return byte >= '0' && byte <= '9'; }

bool is_letter(char byte) { return (byte >= 'a' && byte <= 'z') || (byte >= 'A' && byte <= 'Z'); }

bool is_ascii(char byte) { return static_cast<unsigned char>(byte) < 0x80; }

/// Matches cells such as #DIV/0! and #NAME?.
bool is_spreadsheet_error(std::string_view text) {
  return text.starts_with('#') && (text.ends_with('!') || text.ends_with('?'));
}

}  // namespace

CsvCell parse_cell(std::string_view text) {
  using Kind = CsvCell::Kind;
  if (text.empty()) return {.kind = Kind::empty};

  // fast_float takes only the ASCII minus, and no plus.
  constexpr std::string_view typeset_minus = "\xE2\x88\x92";
  const bool negative = text.starts_with('-') || text.starts_with(typeset_minus);
  const std::string_view magnitude =
      text.starts_with(typeset_minus) ? text.substr(typeset_minus.size()) : without_sign(text);
  const char* const last = magnitude.data() + magnitude.size();
  const char* const mark = std::find_if(magnitude.data(), last, [](char c) { return c == '.' || c == ','; });

  double value = 0;
  const fast_float::parse_options options(fast_float::chars_format::general, mark != last ? *mark : '.');
  const auto [end, error] = fast_float::from_chars_advanced(magnitude.data(), last, value, options);
  if (error == std::errc::invalid_argument || end != last || magnitude.starts_with('-') ||
      text.ends_with(',')) {
    const bool missing =
        std::find(missing_markers.begin(), missing_markers.end(), text) != missing_markers.end();
    return {.kind = missing ? Kind::missing : Kind::text};
  }
  if (std::isinf(value) && !is_letter(magnitude.front())) return {.kind = Kind::too_large};

  CsvCell cell{.kind = Kind::number, .value = negative ? -value : value};
  cell.is_long_integer = value >= least_long_integer && is_written_in_full(magnitude);
  if (mark != last) {
    cell.mark = *mark;
    cell.mark_may_group = could_be_thousands({magnitude.data(), mark}, {mark + 1, last});
  }
  return cell;
}

bool is_value(std::string_view text) { return !text.empty() && parse_cell(text).is_readable(); }

bool resembles_value(std::string_view text) {
  const auto* const first =
      std::find_if(text.begin(), text.end(), [](char c) { return is_digit(c) || is_letter(c); });
  // With no ASCII letter or digit, it is punctuation, or a name in another script.
  if (first == text.end()) return text.size() <= 3 && std::all_of(text.begin(), text.end(), is_ascii);
  // A currency sign or a bracket may come before the digits.
  constexpr std::ptrdiff_t longest_prefix = 4;
  return (is_digit(*first) && first - text.begin() <= longest_prefix) || is_spreadsheet_error(text) ||
         std::find(value_words.begin(), value_words.end(), lower_case(text)) != value_words.end();
}

bool is_error_word(std::string_view text) {
  return std::ranges::find(error_words, lower_case(text)) != error_words.end();
}

bool could_be_thousands(std::string_view before, std::string_view after) {
  return after.size() == 3 && is_digits(after) && before.size() <= 3 && is_digits(before) &&
         before.front() != '0';
}

bool is_written_in_full(std::string_view number) {
  return number.find_first_not_of("+-0123456789.,") == std::string_view::npos;
}

bool is_digits(std::string_view text) {
  return !text.empty() && std::all_of(text.begin(), text.end(), is_digit);
}

std::string_view without_sign(std::string_view text) {
  return text.substr(text.starts_with('-') || text.starts_with('+') ? 1 : 0);
}

}  // namespace opx::io
