#include "io/csv/headerless.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <span>
#include <string>

#include "io/csv/cell.hpp"

namespace opx::io {
namespace {

using Row = std::span<const double>;

/// This many rows are enough to show whether numbers were cut in two.
constexpr std::size_t sampled_rows = 1000;

/// The values of a table from one column on.
class Columns {
 public:
  Columns(const Array& values, std::size_t first)
      : values_(values.data<const double>()),
        rows_(static_cast<std::size_t>(values.shape()[0])),
        stride_(static_cast<std::size_t>(values.shape()[1])),
        first_(first) {}

  [[nodiscard]] Row operator[](std::size_t row) const {
    return {values_ + row * stride_ + first_, stride_ - first_};
  }
  [[nodiscard]] std::size_t rows() const { return rows_; }

  template <class Test>
  [[nodiscard]] bool all_rows_below_first(const Test& test) const {
    for (std::size_t row = 1; row < rows_; ++row) {
      if (!test((*this)[row], row)) return false;
    }
    return true;
  }

 private:
  const double* values_;
  std::size_t rows_;
  std::size_t stride_;
  std::size_t first_;
};

bool is_year(double value) { return value >= 1800 && value <= 2200; }
bool has_fraction(double value) { return value > std::floor(value); }
bool rises(Row row) { return std::ranges::adjacent_find(row, std::greater_equal()) == row.end(); }
bool falls(Row row) { return std::ranges::adjacent_find(row, std::less_equal()) == row.end(); }

bool counts_from(double start, Row row) {
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (row[column] != start + static_cast<double>(column)) return false;
  }
  return true;
}

bool tops_row_numbers(const Columns& all) {
  const double start = all[1][0];
  return all[0].size() > 1 && (start == 0 || start == 1) &&
         all.all_rows_below_first(
             [&](Row row, std::size_t i) { return row[0] == start + static_cast<double>(i - 1); });
}

bool starts_with_years(const Columns& columns) {
  const Row first = columns[0];
  if (!std::ranges::all_of(first, is_year) || !(rises(first) || falls(first))) return false;
  if (first.size() > 1) return !std::ranges::all_of(columns[1], is_year);
  // One year says little, unless nothing below is of its size.
  return columns.all_rows_below_first([](Row row, std::size_t) { return !(row[0] > 1000 && row[0] < 3000); });
}

/// Whether a column's first value is far from the others, relative to both their spread and their size.
bool starts_out_of_line(const Columns& columns, std::size_t column) {
  double least = columns[1][column];
  double most = least;
  for (std::size_t row = 2; row < columns.rows(); ++row) {
    least = std::fmin(least, columns[row][column]);
    most = std::fmax(most, columns[row][column]);
  }
  const double first = columns[0][column];
  const double nearest = first < least ? least : std::fmin(first, most);
  return std::abs(first - nearest) > std::max(2 * (most - least), std::abs(nearest) / 2);
}

/// Whether the first row is like doses or wavelengths, above unrelated rows that all have fractions.
bool starts_with_a_scale(const Columns& columns) {
  const Row first = columns[0];
  if (first.size() < 3 || columns.rows() < 3 || !rises(first) || counts_from(1, first)) return false;
  // A few numbers may rise by chance, but seldom in equal steps.
  const bool has_equal_steps = std::ranges::adjacent_find(first, [&](double x, double y) {
                                 return y - x != first[1] - first[0];
                               }) == first.end();
  if (!has_equal_steps && first.size() < 5) return false;
  std::size_t out_of_line = 0;
  for (std::size_t column = 0; column < first.size(); ++column) {
    if (starts_out_of_line(columns, column)) ++out_of_line;
  }
  return 2 * out_of_line > first.size() && columns.all_rows_below_first([](Row row, std::size_t) {
    return std::ranges::any_of(row, has_fraction);
  });
}

/// `save` never mixes integers with fractions, and writes nothing around its cells.
bool may_be_saved_integers(std::string_view text) {
  return text.ends_with('\n') && text.find_first_not_of("0123456789-,\n") == std::string_view::npos;
}

}  // namespace

void check_first_row(const CsvTable& table, std::string_view text, bool has_fractions, Reading& reading) {
  if (table.values.shape()[0] < 2) return;
  std::vector<CsvRow> top;
  table.visit_rows(text, [&](const CsvRow& row) {
    top.push_back(row);
    return top.size() < 2;
  });
  const CsvRow& first = top[0];
  // A header has no name above the labels of the rows.
  const std::size_t corner = first[table.places[0]].empty() ? 1 : 0;
  const bool is_all_digits =
      corner < table.places.size() &&
      std::ranges::all_of(std::span(table.places).subspan(corner),
                          [&](std::size_t place) { return is_digits(first.cell_or_empty(place)); });
  const Columns columns(table.values, corner);
  // pandas heads unnamed columns "0,1,2". A shorter count is likely data, unless fractions follow it.
  const bool counts =
      is_all_digits && (table.places.size() > 2 || has_fractions) && counts_from(0, columns[0]);
  const bool has_years = is_all_digits && starts_with_years(columns);
  // A number with a decimal comma needs its quotes.
  const bool alone_is_quoted =
      first.starts_quoted() && !top[1].starts_quoted() && first[0].find(',') == std::string_view::npos;

  const std::string doubt = fmt::format(
      "line {} may be column numbers or other names, such as years, rather than data. Say which with the "
      "option header{}.",
      first.line(), table.info.skipped_lines > 0 ? ", and start any title above it with \"# \"" : "");
  if (counts || (alone_is_quoted && !first[0].empty()) || (has_years && has_fractions) ||
      (is_all_digits && starts_with_a_scale(columns)) ||
      (corner == 1 && tops_row_numbers(Columns(table.values, 0))))
    reading.call.refuse(doubt);
  if (has_years && columns[0].size() > 1) reading.warn(doubt);
}

void check_split_numbers(const CsvTable& table, std::string_view text, Reading& reading) {
  if (table.delimiter != ',' && table.delimiter != ' ') return;
  // These are the columns that could continue the number to their left in every row so far.
  std::vector<std::size_t> tails(table.places.begin() + 1, table.places.end());
  bool may_be_decimal = table.delimiter == ',' && table.places.size() == 2;
  const std::size_t last = table.places.back();
  const auto doubt = [&](const CsvRow& row, std::size_t column) {
    return fmt::format(
        "\"{}{}{}\" on line {} may be two numbers, or one with a thousands separator or a decimal comma. "
        "Write one like 12000.5 or, if they are two, say so with the option delimiter.",
        row[column - 1], table.delimiter, row[column], row.line());
  };
  // A cell looks like the tail of a split number if it has a leading zero, as in 12,050, or a fraction, as in
  // 12,000.5. `save` writes neither beside an integer.
  const auto ends_a_number = [](std::string_view cell) {
    return (cell.size() > 1 && cell.starts_with('0')) || !is_digits(cell);
  };
  std::vector<std::string> refusals(last + 1);
  std::string first_doubt;
  std::size_t rows = 0;
  table.visit_rows(text, [&](const CsvRow& row) {
    std::erase_if(tails, [&](std::size_t column) {
      const std::string_view cell = row.cell_or_empty(column);
      return !could_be_thousands(without_sign(row.cell_or_empty(column - 1)),
                                 cell.substr(0, cell.find_first_of(".,")));
    });
    may_be_decimal =
        may_be_decimal && is_digits(without_sign(row[last - 1])) && is_digits(row.cell_or_empty(last));
    for (const std::size_t column : may_be_decimal ? std::vector{last} : tails) {
      if (refusals[column].empty() && ends_a_number(row[column])) refusals[column] = doubt(row, column);
    }
    if (rows == 0 && !tails.empty()) first_doubt = doubt(row, tails.front());
    return ++rows < sampled_rows && (may_be_decimal || !tails.empty());
  });
  for (const std::size_t column : may_be_decimal ? std::vector{last} : tails) {
    if (!refusals[column].empty()) reading.call.refuse(refusals[column]);
  }
  if (tails.empty() || tails.size() + 1 < table.places.size()) return;
  if (!may_be_saved_integers(text)) reading.call.refuse(first_doubt);
  reading.warn(first_doubt);
}

}  // namespace opx::io
