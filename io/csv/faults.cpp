#include "io/csv/faults.hpp"

#include <fmt/format.h>

#include "io/csv/cell.hpp"
#include "io/file_call.hpp"

namespace opx::io {

std::string cell_place(const CsvRow& row, std::size_t column) {
  return fmt::format("line {}, column {} holds {}", row.line(), column + 1,
                     excerpt(row.cell_or_empty(column)));
}

std::string unreadable_cell_problem(const CsvRow& row, std::size_t column) {
  const std::string_view text = row[column];
  std::string_view problem =
      "which is not a number. Pick only numeric columns with the option columns (--columns on the command "
      "line), or write NA for a missing value.";
  if (parse_cell(text).kind == CsvCell::Kind::too_large) {
    problem = "which is too large for f64. Scale the column, or write inf.";
  } else if (resembles_value(text) && text.find_first_of("0123456789") != std::string_view::npos) {
    problem =
        "which is not a plain number. Write it like -1234.5, with no thousands separator, unit or other "
        "sign.";
  }
  return fmt::format("{}, {}", cell_place(row, column), problem);
}

std::string unnamed_column_problem(const CsvRow& header, std::size_t column) {
  return fmt::format(
      "column {} has no name on line {}, so it may be data or the labels of the rows. Name it, or pick the "
      "others with the option columns.",
      column + 1, header.line());
}

std::size_t first_unreadable(const CsvRow& row) {
  std::size_t column = 0;
  while (column < row.size() && parse_cell(row[column]).is_readable()) ++column;
  return column;
}

bool may_be_data(const CsvRow& row) {
  bool has_name = false;
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (is_value(row[column])) return true;
    has_name =
        has_name || (!row[column].empty() && !resembles_value(row[column]) && !is_error_word(row[column]));
  }
  return !has_name;
}

void warn_of_units(const CsvRow& row, Reading& reading) {
  reading.warn(fmt::format("line {} is skipped as a row of units: {}.", row.line(), excerpts(row.cells())));
}

void warn_of_empty_rows(std::size_t count, std::string_view side, Reading& reading) {
  if (count == 0) return;
  reading.warn(fmt::format(
      "skipped {} empty row(s) {} the table. If they are missing values, write NA in the first cell of each.",
      count, side));
}

void refuse_empty_row(std::size_t line, const FileCall& call) {
  call.refuse(
      fmt::format("line {} has only empty cells, so it may be a gap or a row of missing values. Delete "
                  "it, or write NA in its first cell.",
                  line));
}

void check_no_blank_line_above(const CsvRow& row, const FileCall& call) {
  if (row.size() != 1 || !row.follows_blank_line()) return;
  call.refuse(fmt::format(
      "the blank line above line {} may be a gap or a missing value. Delete it, or write NA.", row.line()));
}

}  // namespace opx::io
