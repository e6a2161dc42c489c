#include "io/csv/preamble.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "io/csv/cell.hpp"
#include "io/csv/faults.hpp"

namespace opx::io {
namespace {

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
    if (row.filled_size() == 0) {
      empty_lines_.push_back(row.line());
      continue;
    }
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

bool CsvPreamble::may_hold_data(std::size_t place) const {
  const CsvRow& row = rows_[place];
  // A lone column may well be named "error".
  return may_be_data(row) && !(place == 0 && row.size() == 1 && is_error_word(row[0]));
}

void CsvPreamble::choose_heading(const CsvRow& first_numbers) {
  const auto fits = [&](const CsvRow& row) {
    return row.filled_size() >= first_numbers.filled_size() && row.filled_size() <= first_numbers.size();
  };
  // A gap ends a block of titles or settings, unless the rows of numbers are spaced out too.
  const auto follows_gap = [&](std::size_t place) {
    return (rows_[place].follows_blank_line() && !first_numbers.follows_blank_line()) ||
           std::ranges::binary_search(empty_lines_, rows_[place].line() - 1);
  };
  // The header is the first of the widest rows in the last block that has one as wide as the numbers.
  bool is_in_later_block = false;
  for (std::size_t i = 0; i < rows_.size(); ++i) {
    is_in_later_block = is_in_later_block || follows_gap(i);
    if (may_hold_data(i)) continue;
    const CsvRow& row = rows_[i];
    if (!heading_ || !fits(*heading()) ||
        (fits(row) && (is_in_later_block || row.filled_size() > heading()->filled_size()))) {
      heading_ = i;
      is_in_later_block = false;
    }
  }
}

void CsvPreamble::check_rows_below_heading(bool has_header, const CsvRow& first_numbers,
                                           Reading& reading) const {
  const std::size_t rows_below = heading_ ? rows_.size() - *heading_ - 1 : 0;
  if (rows_below > 1) {
    reading.call.refuse(
        fmt::format("{} rows of text follow the header on line {}, and only one can be units: {} If the "
                    "header is a later "
                    "line, put a blank line above it.",
                    rows_below, heading()->line(),
                    unreadable_cell_problem(rows_[*heading_ + 1], first_unreadable(rows_[*heading_ + 1]))));
  }
  if (rows_below == 1) warn_of_units(rows_.back(), reading);

  const auto empty_below = std::ranges::upper_bound(empty_lines_, heading_ ? heading()->line() : 0);
  if (!has_header)
    return warn_of_empty_rows(static_cast<std::size_t>(empty_lines_.end() - empty_below), "above", reading);
  if (empty_below != empty_lines_.end()) refuse_empty_row(*empty_below, reading.call);
  check_no_blank_line_above(first_numbers, reading.call);
}

void CsvPreamble::check_holds_no_data(std::size_t table_rows, std::size_t table_columns,
                                      const FileCall& call) const {
  const bool has_header = heading() != nullptr && heading()->filled_size() >= table_columns;
  for (std::size_t place = 0; place < rows_.size(); ++place) {
    const CsvRow& row = rows_[place];
    if (!may_hold_data(place) || states_table_size(row, table_rows, table_columns)) continue;
    // Above a header, "Year,2024" is a title.
    if (has_header && row.line() < heading()->line() && !is_value(row[0])) continue;
    call.refuse(
        unreadable_cell_problem(row, first_unreadable(row)) +
        " If the line is the header, give the option header; if it is a title, start it with \"# \".");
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

std::vector<std::string> names_in_comment(std::string_view comment, char delimiter, std::size_t columns) {
  if (!comment.starts_with("# ")) return {};
  CsvRowReader reader(comment.substr(2), delimiter);
  if (!reader.advance() || reader.row().size() != columns || may_be_data(reader.row())) return {};
  std::vector<std::string> names = reader.row().cells();
  // Above one column any remark would fit, so a name there is one word.
  const auto is_name = [&](const std::string& name) {
    return !name.empty() && name.find_first_of("=+-@") != 0 &&
           (columns > 1 || name.find(' ') == std::string::npos);
  };
  return std::ranges::all_of(names, is_name) ? names : std::vector<std::string>();
}

void check_quotes_closed(const CsvRowReader& reader, const FileCall& call) {
  if (reader.quote_left_open()) refuse_open_quote(reader.row(), call);
}

}  // namespace opx::io
