#pragma once

// These checks catch ambiguous tables that have no column names. They only warn about text that `save` could
// have written for integers, so that a saved array always loads.

#include <string_view>

#include "io/csv/table.hpp"
#include "io/reading.hpp"

namespace opx::io {

/// Refuses a first row that may be a header of numbers, such as years. `has_fractions` is whether any cell
/// has a decimal mark.
void check_first_row(const CsvTable& table, std::string_view text, bool has_fractions, Reading& reading);

/// Refuses neighbouring columns that may be one number, cut in two at a thousands separator or a decimal
/// comma.
void check_split_numbers(const CsvTable& table, std::string_view text, Reading& reading);

}  // namespace opx::io
