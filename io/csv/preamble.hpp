#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "io/csv/rows.hpp"
#include "io/file_call.hpp"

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

 private:
  void choose_heading(const CsvRow& first_numbers);
  [[noreturn]] void refuse_for_lack_of_numbers(const FileCall& call) const;

  std::vector<CsvRow> rows_;
  std::optional<std::size_t> heading_;
};

/// Refuses a text that ended inside a quote.
void check_quotes_closed(const CsvRowReader& reader, const FileCall& call);

}  // namespace opx::io
