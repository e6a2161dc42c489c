#include "io/safetensors/header_parser.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "array/refusal.hpp"
#include "io/csv/cell.hpp"
#include "io/csv_decimal_marks.hpp"
#include "io/csv/delimiter.hpp"
#include "io/csv_faults.hpp"
#include "io/csv_named.hpp"
#include "io/csv/preamble.hpp"
#include "io/csv/rows.hpp"
#include "opx/creation.hpp"
#include "support/process/float_mode.hpp"

namespace opx::io {
namespace {

/// Whether the delimiter may have cut one number in two, as in 1,5 or 1 234.5.
bool may_be_one_number(const CsvRow& row, char delimiter) {
  if (row.size() != 2 || (delimiter != ',' && delimiter != ' ')) return false;
  const std::string_view whole = without_sign(row[0]);
  return (delimiter == ',' && is_digits(whole) && is_digits(row[1])) ||
         could_be_thousands(whole, row[1].substr(0, row[1].find_first_of(".,")));
}

/// pandas heads unnamed columns "0,1,2", after an empty cell if it writes its index.
bool counts_columns(const CsvRow& row, std::size_t first) {
  for (std::size_t column = first; column < row.size(); ++column) {
    if (row[column] != std::to_string(column - first)) return false;
  }
  return row.size() > first && (first == 0 || row[0].empty());
}

/// Collects the rows of numbers. Columns at either edge that have no name and no value are margins, left by a
/// spreadsheet or by a delimiter at the end of each line, and aren't part of the table.
class Table {
 public:
  Table(const CsvRow& first, const CsvRow* heading, char delimiter, const FileCall& call)
      : heading_(heading),
        delimiter_(delimiter),
        call_(call),
        marks_(delimiter, call),
        gaps_(call),
        first_(first),
        shortest_(first),
        may_be_one_column_(heading != nullptr && heading->size() == 1) {
    if (heading == nullptr) first_column_ = 0;  // Only a header can show that the table starts further in.
    if (heading != nullptr && heading->filled_size() <= first.size()) widen_to_cover(*heading);
  }

  void add(const CsvRow& row) {
    if (!gaps_.passes(row)) return;
    const std::size_t filled = row.filled_size();
    for (std::size_t column = 0; column < filled; ++column) {
      const CsvCell cell = parse_cell(row[column]);
      if (!cell.is_readable()) call_.refuse(unreadable_cell_problem(row, column));
      marks_.observe(cell, row, column);
      values_.push_back(cell.value);
    }
    if (rows() == 1) second_starts_quoted_ = row.starts_quoted();
    row_ends_.push_back(values_.size());
    check_width(row);
    may_be_one_column_ = may_be_one_column_ && may_be_one_number(row, delimiter_);
  }

  /// Takes rows for as long as none of them could change what is known of the table.
  void add_plain_rows(CsvRowReader& reader) {
    if (rows() < 2 || gaps_.is_in_gap() || first_column_ != 0 || may_be_one_column_ || !marks_.is_settled())
      return;
    plain_row_.resize(end_column_);
    // A later row with more values must still find that these had none there.
    if (shortest_.size() > end_column_) return;
    for (std::size_t left = reader.bytes_left(); reader.take_plain_row(marks_.mark(), plain_row_);
         left = reader.bytes_left()) {
      if (values_.size() + end_column_ > values_.capacity()) make_room(left / (left - reader.bytes_left()));
      values_.insert(values_.end(), plain_row_.begin(), plain_row_.end());
      row_ends_.push_back(values_.size());
    }
  }

  [[nodiscard]] std::size_t rows() const { return row_ends_.size(); }
  [[nodiscard]] std::size_t columns() const { return end_column_ - first_column_; }

  /// `first_row_is_data` if the host has said so.
  [[nodiscard]] Array finish(bool first_row_is_data) {
    marks_.finish();
    if (heading_ == nullptr && !first_row_is_data) check_first_row();
    if (heading_ != nullptr && has_row_numbers(*heading_)) {
      first_column_ = 1;
    } else if (heading_ != nullptr) {
      check_heading(*heading_);
    }
    Array matrix = empty({rows(), columns()}, {.dtype = DType::f64, .device = Device::cpu()}, call_.site);
    auto* row = matrix.data<double>(call_.site);
    std::size_t start = 0;
    for (const std::size_t end : row_ends_) {
      double* const unfilled = std::copy(values_.data() + start + first_column_, values_.data() + end, row);
      row += columns();
      std::fill(unfilled, row, std::numeric_limits<double>::quiet_NaN());
      start = end;
    }
    return matrix;
  }

 private:
  /// Memory that isn't touched costs nothing, and growing copies.
  void make_room(std::size_t likely_rows) {
    values_.reserve(
        std::max(2 * values_.size(), values_.size() + (likely_rows + likely_rows / 4 + 1) * end_column_));
  }

  [[nodiscard]] bool first_column_counts_from(double first, std::size_t first_row = 0) const {
    for (std::size_t row = first_row; row < rows(); ++row) {
      if (values_[row == 0 ? 0 : row_ends_[row - 1]] != first + static_cast<double>(row - first_row))
        return false;
    }
    return end_column_ > 1;
  }

  /// pandas and R number the rows, under an empty name or, from R's write.table, under none.
  [[nodiscard]] bool has_row_numbers(const CsvRow& heading) const {
    if (heading.size() + 1 == end_column_)
      return first_.starts_quoted() && heading.starts_quoted() && first_column_counts_from(1);
    if (!heading[0].empty() || first_column_ != 0 || heading.filled_size() != end_column_) return false;
    if (first_column_counts_from(0) || first_column_counts_from(1)) return true;
    call_.refuse(fmt::format(
        "column 1 has no name on line {}, so it may be data or the labels of the rows. Name it, or pick "
        "the others with the option columns.",
        heading.line()));
  }

  void check_first_row() const {
    // So short a count is likely data, unless the numbers below it are of another kind.
    const bool stands_out = first_.size() > 2 || marks_.mark() != 0;
    const bool counts = stands_out && (counts_columns(first_, 0) || counts_columns(first_, 1));
    const bool tops_row_numbers =
        first_[0].empty() && (first_column_counts_from(0, 1) || first_column_counts_from(1, 1));
    const bool alone_is_quoted = first_.starts_quoted() && !second_starts_quoted_ && is_digits(first_[0]);
    if (rows() == 1 || !(counts || tops_row_numbers || alone_is_quoted)) return;
    call_.refuse(fmt::format(
        "line {} may be column numbers rather than data. Say which with the option header.", first_.line()));
  }

  void widen_to_cover(const CsvRow& row) {
    std::size_t column = 0;
    while (row[column].empty()) ++column;
    first_column_ = std::min(first_column_, column);
    end_column_ = std::max(end_column_, row.filled_size());
  }

  void check_width(const CsvRow& row) {
    widen_to_cover(row);
    if (row.size() < shortest_.size()) shortest_ = row;
    if (shortest_.size() >= end_column_) return;
    // Either this row is too short, or it has a value where an earlier one had already ended.
    const bool too_short = row.line() == shortest_.line();
    const CsvRow& other = too_short ? first_ : shortest_;
    const std::string place = too_short ? fmt::format("line {} ends after column {}", row.line(), row.size())
                                        : cell_place(row, row.filled_size() - 1);
    call_.refuse(
        fmt::format("{}, but line {} has {} column(s). Give every row the same number of cells, with NA for "
                    "a missing value.",
                    place, other.line(), other.size()));
  }

  /// Names that don't match the columns are the only sign of commas inside unquoted numbers.
  void check_heading(const CsvRow& heading) const {
    const std::size_t names = heading.filled_size();
    if (heading.size() == 1 && may_be_one_column_) {
      call_.refuse(
          fmt::format("line {} has one name, so \"{}{}{}\" on line {} may be one number or two. Write one "
                      "like 1234.5, or name both columns.",
                      heading.line(), first_[0], delimiter_, first_[1], first_.line()));
    }
    // Between spaces, a name of two words counts twice.
    const bool misfits =
        delimiter_ != ' ' && names > 1 && (heading.size() < end_column_ || names > end_column_);
    // R's last column may be empty throughout.
    const bool starts_with_label = first_.starts_quoted() || first_column_counts_from(1);
    const bool may_lack_row_names = (heading.size() + 1 == end_column_ && (names > 1 || starts_with_label)) ||
                                    (heading.size() + 1 == first_.size() && starts_with_label);
    if (misfits || may_lack_row_names) {
      call_.refuse(fmt::format(
          "line {} names {} columns, but line {} has {}. Make them agree or, if line {} is a "
          "title, start it with \"# \" to skip it. {}",
          heading.line(), names, first_.line(), may_lack_row_names && !misfits ? first_.size() : end_column_,
          heading.line(), may_lack_row_names ? row_names_advice : ""));
    }
  }

  const CsvRow* heading_;
  char delimiter_;
  const FileCall& call_;
  DecimalMarkCheck marks_;
  GapCheck gaps_;
  CsvRow first_;
  CsvRow shortest_;
  /// Each row from column 0 to its last filled cell.
  std::vector<double> values_;
  std::vector<std::size_t> row_ends_;
  std::vector<double> plain_row_;
  std::size_t first_column_ = std::numeric_limits<std::size_t>::max();
  std::size_t end_column_ = 0;
  bool may_be_one_column_;
  bool second_starts_quoted_ = false;
};

Array read_all_columns(std::string_view text, const LoadOptions& options, const FileCall& call) {
  const char delimiter = options.delimiter ? *options.delimiter : detect_delimiter(text);
  CsvRowReader reader(text, delimiter);
  const CsvPreamble preamble(reader, call);
  if (const CsvRow* const heading = preamble.heading(); heading != nullptr && options.header == false)
    call.refuse(fmt::format("line {} has text, but the option header says that it is data. Leave that out.",
                            heading->line()));
  Table table(reader.row(), preamble.heading(), delimiter, call);
  do {
    table.add(reader.row());
    table.add_plain_rows(reader);
  } while (reader.advance());
  check_quotes_closed(reader, call);
  preamble.check_holds_no_data(table.rows(), table.columns(), call);
  return table.finish(options.header == false);
}

/// From there on, an `f64` can't hold every integer.
void check_integers_exact(const Array& table, const FileCall& call) {
  const std::span values(table.data<const double>(), static_cast<std::size_t>(table.size()));
  if (std::ranges::none_of(values, [](double value) { return std::abs(value) >= 0x1p53; })) return;
  call.refuse(
      "it has a number of 2^53 or more, whose last digits would be lost. Read it as f64, or as utf8.");
}

}  // namespace

Array read_csv(std::string_view text, const LoadOptions& options, const FileCall& call) {
  const DefaultFloatMode float_mode;
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (options.delimiter && csv_delimiters.find(*options.delimiter) == std::string_view::npos)
    refuse<ConfigError>(call.asked, call.site,
                        "that is no delimiter. Give a tab, a semicolon, |, a comma or a space.");

  const bool has_header = !options.columns.empty() || options.header == true || options.dtype == DType::utf8;
  try {
    Array table =
        has_header ? read_named_columns(text, options, call) : read_all_columns(text, options, call);
    if (options.dtype == DType::i64 || options.dtype == DType::u64) check_integers_exact(table, call);
    return table;
  } catch (const std::length_error& line) {
    call.refuse(fmt::format("line {} has more than {} cells. Save the array as .npy.", line.what(),
                            max_table_columns));
  }
}

}  // namespace opx::io
