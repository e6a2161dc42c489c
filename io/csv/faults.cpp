#include "io/csv_faults.hpp"

#include <fmt/core.h>

#include <utility>

#include "io/csv/cell.hpp"
#include "io/file_call.hpp"

namespace opx::io {

std::string cell_place(const CsvRow& row, std::size_t column) {
  return fmt::format("line {}, column {} holds {}", row.line(), column + 1, excerpt(row[column]));
}

std::string unreadable_cell_problem(const CsvRow& row, std::size_t column) {
  const std::string_view text = row[column];
  std::string_view problem =
      "which is not a number. Pick only numeric columns with the option columns, or write NA for a "
      "missing value.";
  if (parse_cell(text).kind == CsvCell::Kind::too_large) {
    problem = "which is too large for f64. Scale the column, or write inf.";
  } else if (resembles_value(text) && text.find_first_of("0123456789") != std::string_view::npos) {
    problem =
        "which is not a plain number. Write it like -1234.5, with no thousands separator, unit or other "
        "sign.";
  }
  return fmt::format("{}, {}", cell_place(row, column), problem);
}

bool GapCheck::passes(const CsvRow& row) {
  const bool is_empty = row.filled_size() == 0;
  if (!is_empty && std::exchange(has_row_, true) && row.size() == 1 && row.follows_blank_line()) {
    call_.refuse(fmt::format(
        "the blank line above line {} may be a gap or a missing value. Delete it, or write NA.", row.line()));
  }
  if (is_empty && empty_line_ == 0) empty_line_ = row.line();
  if (is_empty || empty_line_ == 0) return !is_empty;
  call_.refuse(
      fmt::format("line {} has only empty cells, so it may be a gap or a row of missing values. Delete "
                  "it, or write NA in its first cell.",
                  empty_line_));
}

}  // namespace opx::io
