#pragma once

#include <string_view>

namespace opx::io {

/// Strongest first, which also settles a tie. A number may hold a weaker one (1,5 or 1 000), but never a
/// stronger.
inline constexpr std::string_view csv_delimiters = "\t;|, ";

/// The tab, semicolon, bar, comma or space that best splits the start of `text` into numbers.
char detect_delimiter(std::string_view text);

}  // namespace opx::io
