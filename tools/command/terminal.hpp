#pragma once

#include <string>
#include <string_view>

namespace opx::command {

/// Returns the terminal's width, else COLUMNS, else 80.
int columns_of(int descriptor);

/// Replaces each control character but the newline with `?`.
std::string printable(std::string_view text);

/// Prints the problem on stderr, after "opx: ".
void complain(std::string_view problem);

}  // namespace opx::command
