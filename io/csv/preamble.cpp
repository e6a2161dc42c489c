#include "io/csv/preamble.hpp"

#include <fmt/core.h>

#include <string>
#include <string_view>

#include "io/csv/cell.hpp"
#include "io/csv_faults.hpp"

namespace opx::io {
namespace {

/// `row.size()` if all can be read.
std::size_t first_unreadable(const CsvRow& row) {
  std::size_t column = 0;
  while (column < row.size() && parse_cell(row[column]).is_readable()) ++column;
  return column;
}

bool is_value(std::string_view text) { return !text.empty() && parse_cell(text).is_readable(); }

/// Whether it has a value, or nothing but what resembles values.
bool may_be_data(const CsvRow& row) {
  bool has_name = false;
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (is_value(row[column])) return true;
    has_name = has_name || (!row[column].empty() && !resembles_value(row[column]));
  }
  return !has_name;
}

/// scikit-learn's tables start with the counts of rows and features, and then name the classes.
bool states_table_size(const CsvRow& row, std::size_t rows, std::size_t columns) {
  return row.size() > 2 && row[0] == std::to_string(rows) && row[1] == std::to_string(columns - 1) &&
         first_unreadable(row) == 2 && !resembles_value(row[2]);
}

/// A quote that isn't closed runs on to the next one, and takes the rows between into its cell.
bool has_runaway_quote(const CsvRow& row) {
  for (std::size_t column = 0; column < row.size(); ++column) {
    const std::size_t line_break = row[column].find('\n');
    if (line_break != std::string_view::npos && row[column].find('"', line_break) != std::string_view::npos) {
      return true;
    }
  }
  return false;
}

[[noreturn]] void refuse_open_quote(const CsvRow& row, const FileCall& call) {
  call.refuse(
      fmt::format("line {} opens a quote and doesn't close it. Close or remove it or, if spaces part the "
                  "cells, give the option delimiter.",
                  row.line()));
}

}  // namespace

CsvPreamble::CsvPreamble(CsvRowReader& reader, const FileCall& call) {
  while (rows_.size() <= max_preamble_rows && reader.advance()) {
    const CsvRow& row = reader.row();
    if (row.filled_size() == 0) continue;
    if (first_unreadable(row) == row.size()) {
      choose_heading(row);
      return;
    }
    if (has_runaway_quote(row)) refuse_open_quote(row, call);
    rows_.push_back(row);
  }
  check_quotes_closed(reader, call);
  refuse_for_lack_of_numbers(call);
}

void CsvPreamble::choose_heading(const CsvRow& first_numbers) {
  const auto fits = [&](const CsvRow& row) {
    return row.filled_size() >= first_numbers.filled_size() && row.filled_size() <= first_numbers.size();
  };
  // A shorter line, of units or a remark, may lie between the names and the numbers.
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    if (may_be_data(rows_[i])) continue;
    if (!heading_ || fits(rows_[i]) || !fits(rows_[*heading_])) heading_ = i;
  }
}

void CsvPreamble::check_holds_no_data(std::size_t table_rows, std::size_t table_columns,
                                      const FileCall& call) const {
  const bool has_header = heading() != nullptr && heading()->filled_size() >= table_columns;
  for (const CsvRow& row : rows_) {
    if (!may_be_data(row) || states_table_size(row, table_rows, table_columns)) continue;
    // Above a header, "Year,2024" is a title.
    if (has_header && row.line() < heading()->line() && !is_value(row[0])) continue;
    call.refuse(unreadable_cell_problem(row, first_unreadable(row)) +
                " If the line is a title or a header, start it with \"# \" to skip it.");
  }
}

void CsvPreamble::refuse_for_lack_of_numbers(const FileCall& call) const {
  // Titles may hold numbers too, but they are seldom as wide as the table.
  for (const CsvRow& row : rows_) {
    if (may_be_data(row) && row.size() >= rows_.back().size()) {
      call.refuse(unreadable_cell_problem(row, first_unreadable(row)));
    }
  }
  if (rows_.size() > 1) call.refuse(unreadable_cell_problem(rows_[1], first_unreadable(rows_[1])));
  call.refuse("the file has no row of numbers. Check that it is the right file, and that it is complete.");
}

void check_quotes_closed(const CsvRowReader& reader, const FileCall& call) {
  if (reader.quote_left_open()) refuse_open_quote(reader.row(), call);
}

}  // namespace opx::io
