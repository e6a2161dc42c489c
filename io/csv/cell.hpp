#pragma once

#include <cstdint>
#include <limits>
#include <string_view>

namespace opx::io {

/// What the text of one cell stands for.
struct CsvCell {
  enum class Kind : std::uint8_t { empty, missing, number, too_large, text };

  Kind kind = Kind::text;
  double value = std::numeric_limits<double>::quiet_NaN();
  /// The '.' or ',' that was read as the decimal mark, or 0.
  char mark = 0;
  /// Whether that mark could just as well separate thousands, as in 1.234.
  bool mark_may_group = false;

  [[nodiscard]] bool is_readable() const { return kind != Kind::text && kind != Kind::too_large; }
};

/// Takes either decimal mark. Needs the default floating-point mode.
CsvCell parse_cell(std::string_view text);

/// Whether text that isn't a number looks more like a faulty value than a name: 12%, $5, 1.2.3, ?, #REF!.
bool resembles_value(std::string_view text);

/// Whether these could be the two sides of a thousands separator.
bool could_be_thousands(std::string_view before, std::string_view after);

bool is_digits(std::string_view text);

std::string_view without_sign(std::string_view text);

}  // namespace opx::io
