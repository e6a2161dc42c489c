#pragma once

#include <string_view>

namespace opx::io {

/// The delimiters, strongest first; the stronger wins a tie. A number may contain a weaker delimiter than the
/// table's (1,5 or 1 000), but never a stronger one.
inline constexpr std::string_view csv_delimiters = "\t;|, ";

/// The tab, semicolon, bar, comma or space that best splits the start of `text` into numbers.
char detect_delimiter(std::string_view text);

}  // namespace opx::io
