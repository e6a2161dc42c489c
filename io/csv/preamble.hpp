#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/csv/rows.hpp"
#include "io/file_call.hpp"
#include "io/reading.hpp"

namespace opx::io {

inline constexpr std::size_t max_preamble_rows = 1000;

/// The rows above a table's first row of numbers. One is left out of the result only if it can't be a row of
/// data with a fault in it.
class CsvPreamble {
 public:
  /// Leaves `reader` at the first row of numbers, and refuses a text that has none.
  CsvPreamble(CsvRowReader& reader, const FileCall& call);

  /// The row that names the columns, or else the last title; null if there is neither.
  [[nodiscard]] const CsvRow* heading() const { return heading_ ? &rows_[*heading_] : nullptr; }

  /// Refuses any row that may be data, now that the size of the table below is known.
  void check_holds_no_data(std::size_t table_rows, std::size_t table_columns, const FileCall& call) const;
  /// Refuses or warns of the rows between the heading and the numbers. `has_header` is whether the heading
  /// names the columns.
  void check_rows_below_heading(bool has_header, const CsvRow& first_numbers, Reading& reading) const;
  /// The number of rows that are neither a header nor its units.
  [[nodiscard]] std::size_t titles(bool has_header) const { return has_header ? *heading_ : rows_.size(); }

 private:
  [[nodiscard]] bool may_hold_data(std::size_t place) const;
  void choose_heading(const CsvRow& first_numbers);
  [[noreturn]] void refuse_for_lack_of_numbers(const FileCall& call) const;

  std::vector<CsvRow> rows_;
  /// The lines of the rows that have only empty cells.
  std::vector<std::size_t> empty_lines_;
  std::optional<std::size_t> heading_;
};

/// Returns the names in a comment such as "# a,b,c", which is how numpy.savetxt writes a header. It returns
/// none unless the comment has one for each column.
std::vector<std::string> names_in_comment(std::string_view comment, char delimiter, std::size_t columns);

/// Refuses a text that ended inside a quote.
void check_quotes_closed(const CsvRowReader& reader, const FileCall& call);

}  // namespace opx::io
