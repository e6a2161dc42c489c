#pragma once

#include <cstddef>
#include <string>

#include "io/csv/rows.hpp"
#include "io/file_call.hpp"

namespace opx::io {

/// As in `line 2, column 1 holds "Adelie"`. `column` counts from 0, and the text from 1.
std::string cell_place(const CsvRow& row, std::size_t column);

/// Where a cell that can't be read is, what is wrong with it, and what to do.
std::string unreadable_cell_problem(const CsvRow& row, std::size_t column);

inline constexpr std::string_view row_names_advice = "If R wrote it, pass row.names = FALSE.";

/// Rows of empty cells are margin above and below a table, but ambiguous within it. So are blank lines
/// in a table of one column.
class GapCheck {
 public:
  explicit GapCheck(const FileCall& call) : call_(call) {}

  /// False for such a row. It refuses the next that has a value.
  bool passes(const CsvRow& row);
  [[nodiscard]] bool is_in_gap() const { return empty_line_ != 0; }

 private:
  const FileCall& call_;
  std::size_t empty_line_ = 0;
  bool has_row_ = false;
};

}  // namespace opx::io
