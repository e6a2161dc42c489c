#pragma once

#include <string>
#include <string_view>

namespace opx::command {

/// The terminal's width, else COLUMNS, else 80.
int columns_of(int descriptor);

/// With `?` for each control character but the newline.
std::string printable(std::string_view text);

/// On stderr, after "opx: ".
void complain(std::string_view problem);

}  // namespace opx::command
