#include "io/csv_faults.hpp"

#include <fmt/core.h>

#include "io/csv_cell.hpp"
#include "io/file_call.hpp"

namespace opx::io {

std::string cell_place(const CsvRow& row, std::size_t column) {
  return fmt::format("line {}, column {} holds {}", row.line(), column + 1, excerpt(row[column]));
}

std::string unreadable_cell_problem(const CsvRow& row, std::size_t column) {
  const std::string_view text = row[column];
  std::string_view problem =
      "which is not a number. Every column must be numeric: remove the text, or write NA for a missing "
      "value.";
  if (parse_cell(text).kind == CsvCell::Kind::too_large) {
    problem = "which is too large for f64. Scale the column, or write inf.";
  } else if (resembles_value(text) && text.find_first_of("0123456789") != std::string_view::npos) {
    problem =
        "which is not a plain number. Write it like -1234.5, with no thousands separator, unit or other "
        "sign.";
  }
  return fmt::format("{}, {}", cell_place(row, column), problem);
}

}  // namespace opx::io
