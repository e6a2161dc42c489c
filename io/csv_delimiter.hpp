#pragma once

#include <string_view>

namespace opx::io {

/// The tab, semicolon, bar, comma or space that best splits the start of `text` into numbers.
char detect_delimiter(std::string_view text);

}  // namespace opx::io
