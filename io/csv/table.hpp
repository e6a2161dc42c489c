#pragma once

#include <cstddef>
#include <functional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "array/elements/strings.hpp"
#include "io/csv/cell.hpp"
#include "io/csv/rows.hpp"
#include "io/reading.hpp"

namespace opx::io {

/// A table that has been read as `f64` or as text, and where its cells lie in the file.
struct CsvTable {
  Array values{};
  TableInfo info{};
  /// Whether a cell is 2^53 or more, and has no exponent.
  bool has_long_integer = false;

  char delimiter = ',';
  Comments comments = Comments::skip;
  /// The line of the first row of `values`, and the number of its cells.
  std::size_t first_line = 0;
  std::size_t width = 0;
  /// For each column of `values`, its place among the cells of a row.
  std::vector<std::size_t> places{};

  /// Splits the text again, and calls `visit` for each row of `values` until it returns false.
  void visit_rows(std::string_view text, const std::function<bool(const CsvRow& row)>& visit) const;
};

/// Collects a table's values, row by row. Its caller decides which rows and columns belong to the table.
class CsvTableBuilder {
 public:
  CsvTableBuilder(char delimiter, Reading& reading)
      : reading_(reading), customary_mark_(delimiter == ';' ? ',' : '.') {}

  /// Whether the row has only empty cells. Such rows are margin below a table but ambiguous within it, so
  /// this refuses the next row that has a value.
  bool skips_as_empty(const CsvRow& row);
  void add_cell(const CsvRow& row, std::size_t column);
  void end_row() { row_ends_.push_back(values_.size()); }
  /// Takes rows of `width` cells by the fast path, for as long as none could change what is known of the
  /// table. It keeps the `picked` cells, which must be the same at each call, or all if none is picked.
  void add_plain_rows(CsvRowReader& reader, std::size_t width, std::span<const std::size_t> picked = {});

  [[nodiscard]] std::size_t rows() const { return row_ends_.size(); }
  [[nodiscard]] double first_value(std::size_t row) const {
    return values_[row == 0 ? 0 : row_ends_[row - 1]];
  }
  [[nodiscard]] bool has_fractions() const { return mark_ != 0; }

  /// Refuses a mark that isn't the delimiter's customary one, unless some cell proved it decimal.
  void check_decimal_mark() const;
  /// Gives `table` its values, without the first `margin` of each row. NaN fills a row that is short.
  void finish(CsvTable& table, std::size_t margin = 0);

 private:
  void observe_mark(const CsvCell& cell, const CsvRow& row, std::size_t column);
  [[nodiscard]] bool is_mark_settled() const {
    return mark_ == 0 || mark_ == customary_mark_ || proved_decimal_;
  }
  [[nodiscard]] bool wants_text() const { return reading_.options.dtype == DType::utf8; }

  Reading& reading_;
  std::vector<double> values_;
  std::vector<std::size_t> row_ends_;
  TextBuilder strings_;
  bool has_long_integer_ = false;

  std::vector<double> plain_row_;
  std::vector<CellUse> cell_uses_;

  /// Each cell is read with its '.' or ',' as the decimal mark. Either may separate thousands, so the file as
  /// a whole must bear that out.
  char mark_ = 0;
  char customary_mark_;
  std::string first_mark_place_;
  bool proved_decimal_ = false;

  std::size_t first_empty_line_ = 0;
  std::size_t empty_rows_ = 0;
  bool has_filled_row_ = false;
};

}  // namespace opx::io
