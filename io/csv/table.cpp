#include "io/csv/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "io/csv/faults.hpp"
#include "io/elements.hpp"

namespace opx::io {

void CsvTable::visit_rows(std::string_view text, const std::function<bool(const CsvRow& row)>& visit) const {
  CsvRowReader reader(text, delimiter, comments);
  while (reader.advance()) {
    const CsvRow& row = reader.row();
    if (row.line() < first_line || row.filled_size() == 0 || row.is_comment_among_numbers(width)) continue;
    if (!visit(row)) return;
  }
}

bool CsvTableBuilder::skips_as_empty(const CsvRow& row) {
  if (row.filled_size() == 0) {
    if (empty_rows_++ == 0) first_empty_line_ = row.line();
    return true;
  }
  if (std::exchange(has_filled_row_, true)) check_no_blank_line_above(row, reading_.call);
  if (empty_rows_ > 0) refuse_empty_row(first_empty_line_, reading_.call);
  return false;
}

void CsvTableBuilder::add_cell(const CsvRow& row, std::size_t column) {
  const std::string_view text = row.cell_or_empty(column);
  if (wants_text()) {
    if (!is_utf8(text))
      reading_.call.refuse(cell_place(row, column) + ", which isn't UTF-8. Save the table as that.");
    return strings_.add(text);
  }
  const CsvCell cell = parse_cell(text);
  if (!cell.is_readable()) reading_.call.refuse(unreadable_cell_problem(row, column));
  if (cell.mark != 0) observe_mark(cell, row, column);
  has_long_integer_ = has_long_integer_ || cell.is_long_integer;
  values_.push_back(cell.value);
}

void CsvTableBuilder::add_plain_rows(CsvRowReader& reader, std::size_t width,
                                     std::span<const std::size_t> picked) {
  if (wants_text() || rows() < 2 || empty_rows_ > 0 || !is_mark_settled()) return;
  if (cell_uses_.size() != width) {
    plain_row_.resize(width);
    cell_uses_.assign(width, picked.empty() ? CellUse::parse : CellUse::skip);
    for (const std::size_t place : picked) cell_uses_[place] = CellUse::parse;
  }
  const std::size_t columns = picked.empty() ? width : picked.size();
  for (std::size_t left = reader.bytes_left(); reader.take_plain_row(mark_, cell_uses_, plain_row_);
       left = reader.bytes_left()) {
    if (values_.size() + columns > values_.capacity()) {
      // This reserves generously, since untouched memory costs nothing and each growth copies.
      const std::size_t likely_rows = left / (left - reader.bytes_left());
      values_.reserve(values_.size() +
                      std::max(values_.size(), (likely_rows + likely_rows / 4 + 1) * columns));
    }
    if (picked.empty()) values_.insert(values_.end(), plain_row_.begin(), plain_row_.end());
    for (const std::size_t place : picked) values_.push_back(plain_row_[place]);
    end_row();
  }
}

void CsvTableBuilder::observe_mark(const CsvCell& cell, const CsvRow& row, std::size_t column) {
  if (mark_ == 0) {
    mark_ = cell.mark;
    first_mark_place_ = cell_place(row, column);
  }
  if (cell.mark != mark_) {
    reading_.call.refuse(
        fmt::format("{}, but {}. Use one decimal mark throughout, and no thousands separator.",
                    cell_place(row, column), first_mark_place_));
  }
  proved_decimal_ = proved_decimal_ || !cell.mark_may_group;
}

void CsvTableBuilder::check_decimal_mark() const {
  if (is_mark_settled()) return;
  reading_.call.refuse(fmt::format(
      "{}, and no number that is read shows whether '{}' marks decimals or thousands. Write decimals "
      "with '{}', and no thousands separator.",
      first_mark_place_, mark_, customary_mark_));
}

void CsvTableBuilder::finish(CsvTable& table, std::size_t margin) {
  warn_of_empty_rows(empty_rows_, "below", reading_);
  table.has_long_integer = has_long_integer_;
  const Dims shape{rows(), table.places.size()};
  table.values =
      wants_text() ? std::move(strings_).finish(shape) : host_array(DType::f64, shape, reading_.call);
  if (wants_text()) return;
  auto* row = table.values.data<double>();
  std::size_t start = 0;
  for (const std::size_t end : row_ends_) {
    double* const unfilled = std::copy(values_.data() + start + margin, values_.data() + end, row);
    row += table.places.size();
    std::fill(unfilled, row, std::numeric_limits<double>::quiet_NaN());
    start = end;
  }
}

}  // namespace opx::io
