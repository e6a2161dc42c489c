#pragma once

#include <cstddef>
#include <string>

#include "io/csv_rows.hpp"

namespace opx::io {

/// As in `line 2, column 1 holds "Adelie"`. `column` counts from 0, and the text from 1.
std::string cell_place(const CsvRow& row, std::size_t column);

/// Where a cell that can't be read is, what is wrong with it, and what to do.
std::string unreadable_cell_problem(const CsvRow& row, std::size_t column);

}  // namespace opx::io
