#pragma once

#include <cstddef>
#include <string>

#include "io/csv/rows.hpp"
#include "io/file_call.hpp"
#include "io/reading.hpp"

namespace opx::io {

/// Returns text such as `line 2, column 1 holds "Adelie"`. `column` counts from 0, and the text from 1.
std::string cell_place(const CsvRow& row, std::size_t column);

/// Says where an unreadable cell is, what is wrong with it, and what to do.
std::string unreadable_cell_problem(const CsvRow& row, std::size_t column);

/// Returns the message for a column that has values but no name in the header.
std::string unnamed_column_problem(const CsvRow& header, std::size_t column);

inline constexpr std::string_view row_names_advice = "If R wrote it, pass row.names = FALSE.";

/// The first column that is neither a number, missing nor empty, or else `row.size()`.
std::size_t first_unreadable(const CsvRow& row);

/// Whether a row that isn't all numbers may still be data: it has a value, or no cell that reads as a name.
bool may_be_data(const CsvRow& row);

void warn_of_units(const CsvRow& row, Reading& reading);
/// `side` is "above" or "below".
void warn_of_empty_rows(std::size_t count, std::string_view side, Reading& reading);

[[noreturn]] void refuse_empty_row(std::size_t line, const FileCall& call);
/// In a table of one column, a blank line may be a missing value.
void check_no_blank_line_above(const CsvRow& row, const FileCall& call);

}  // namespace opx::io
