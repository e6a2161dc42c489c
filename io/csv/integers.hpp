#pragma once

// Cells are parsed as `f64`. The few that this may have changed are read again from their text.

#include <string_view>

#include "io/csv/table.hpp"
#include "io/reading.hpp"

namespace opx::io {

/// Returns the exact values in an integer or `bool` dtype, and refuses a cell that the dtype can't hold.
Array as_integers(const CsvTable& table, std::string_view text, DType dtype, const FileCall& call);

/// Refuses an integer that `f64` has rounded or, if the caller asked for a float dtype, warns of it.
void check_long_integers(const CsvTable& table, std::string_view text, Reading& reading);

}  // namespace opx::io
