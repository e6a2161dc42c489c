#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

namespace opx::io {

/// From this magnitude up, an `f64` can't hold every integer.
inline constexpr double least_long_integer = 0x1p53;

/// What the text of one cell stands for.
struct CsvCell {
  enum class Kind : std::uint8_t { empty, missing, number, too_large, text };

  Kind kind = Kind::text;
  double value = std::numeric_limits<double>::quiet_NaN();
  /// The '.' or ',' that was read as the decimal mark, or 0.
  char mark = 0;
  /// Whether that mark could just as well separate thousands, as in 1.234.
  bool mark_may_group = false;
  /// Whether the number has no exponent, and so many digits before any mark that `value` may be rounded.
  bool is_long_integer = false;

  [[nodiscard]] bool is_readable() const { return kind != Kind::text && kind != Kind::too_large; }
};

/// Accepts either decimal mark. The caller must have set the default floating-point mode.
CsvCell parse_cell(std::string_view text);

/// Whether the text is a number or a missing-value marker such as NA.
bool is_value(std::string_view text);

/// Whether text that isn't a number looks more like a faulty value than a name: 12%, $5, 1.2.3, ?, #REF!.
bool resembles_value(std::string_view text);

/// Whether the text is a word that an instrument logs in place of a reading, such as ERR.
bool is_error_word(std::string_view text);

/// Whether these could be the two sides of a thousands separator.
bool could_be_thousands(std::string_view before, std::string_view after);

/// Whether a number is finite and has no exponent.
bool is_written_in_full(std::string_view number);

bool is_digits(std::string_view text);

std::string_view without_sign(std::string_view text);

}  // namespace opx::io
