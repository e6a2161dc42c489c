#include "io/csv_named.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "io/csv_decimal_marks.hpp"
#include "io/csv_delimiter.hpp"
#include "io/csv_faults.hpp"
#include "io/csv_preamble.hpp"
#include "io/elements.hpp"

namespace opx::io {
namespace {

std::vector<std::string> cells_of(const CsvRow& row) {
  std::vector<std::string> cells;
  cells.reserve(row.size());
  for (std::size_t column = 0; column < row.size(); ++column) cells.emplace_back(row[column]);
  return cells;
}

/// A row that may be the header, as one delimiter splits it.
struct HeaderGuess {
  char delimiter = ',';
  std::size_t line = 0;
  std::vector<std::string> cells;
  std::size_t found = 0;
  std::size_t filled = 0;
  /// Up to the last name.
  std::size_t named_width = 0;

  /// A title may repeat a name, but it is alone in its row, and any title splits at its spaces.
  [[nodiscard]] auto merit() const {
    return std::tuple(found, delimiter != ' ' && filled > 1, delimiter != ' ');
  }
};

HeaderGuess find_header(std::string_view text, const LoadOptions& options, const FileCall& call) {
  const std::vector<std::string>& names = options.columns;
  // With no name to look for, only the rows of numbers can show that spaces are the delimiter.
  const bool only_spaces = names.empty() && detect_delimiter(text) == ' ';
  HeaderGuess best;
  for (const char delimiter : only_spaces ? " " : csv_delimiters) {
    CsvRowReader reader(text, delimiter);
    const std::size_t most_rows = options.header.has_value() || names.empty() ? 1 : max_preamble_rows;
    for (std::size_t rows = 0; rows < most_rows && reader.advance(); ++rows) {
      HeaderGuess guess{delimiter, reader.row().line(), cells_of(reader.row())};
      guess.found = static_cast<std::size_t>(std::ranges::count_if(
          names, [&](const std::string& name) { return std::ranges::count(guess.cells, name) > 0; }));
      guess.filled = guess.cells.size() - static_cast<std::size_t>(std::ranges::count(guess.cells, ""));
      guess.named_width = reader.row().filled_size();
      if (best.line == 0 || guess.merit() > best.merit() ||
          (guess.merit() == best.merit() && guess.line < best.line))
        best = std::move(guess);
      if (best.delimiter == delimiter && best.found == names.size() && best.filled > 1) break;
    }
  }
  if (best.line == 0) call.refuse("the file has no header. Check that it is the right file.");
  return best;
}

/// The places of the columns that are asked for, or else of all that have a name.
std::vector<std::size_t> places_in(const HeaderGuess& header, const LoadOptions& options,
                                   const FileCall& call) {
  std::vector<std::size_t> places;
  for (const std::string& name : options.columns) {
    const auto times = std::ranges::count(header.cells, name);
    if (times == 0) {
      call.refuse(fmt::format("no column is named {}. Line {} has {}. Pick from those.", excerpt(name),
                              header.line, excerpts(header.cells)));
    }
    if (times > 1)
      call.refuse(
          fmt::format("line {} names {} columns {}. Rename all but one.", header.line, times, excerpt(name)));
    places.push_back(static_cast<std::size_t>(std::ranges::find(header.cells, name) - header.cells.begin()));
  }
  for (std::size_t place = 0; options.columns.empty() && place < header.cells.size(); ++place) {
    if (!header.cells[place].empty()) places.push_back(place);
  }
  return places;
}

class NamedTable {
 public:
  NamedTable(HeaderGuess header, const LoadOptions& options, const FileCall& call)
      : header_(std::move(header)),
        places_(places_in(header_, options, call)),
        wants_text_(options.dtype == DType::utf8),
        call_(call),
        marks_(header_.delimiter, call),
        gaps_(call) {}

  void add(const CsvRow& row) {
    if (row.line() <= header_.line || !gaps_.passes(row)) return;
    const std::size_t names = header_.cells.size();
    // R's write.table numbers the rows, and leaves that column out of the header.
    if (rows_ == 0) shift_ = row.size() == names + 1 && row.starts_quoted() && row[0] == "1" ? 1 : 0;
    const std::size_t width = names + shift_;
    if (row.size() < header_.named_width + shift_ || row.filled_size() > width ||
        (rows_ > 0 && row.size() != first_size_)) {
      call_.refuse(fmt::format(
          "line {} has {} cell(s), but line {} names {} column(s). Give every row one cell for each, and "
          "quote those that hold the delimiter. {}",
          row.line(), row.size(), header_.line, names, row_names_advice));
    }
    if (rows_++ == 0) first_size_ = row.size();
    for (const std::size_t place : places_) add_cell(row, place + shift_);
  }

  [[nodiscard]] Array finish() && {
    marks_.finish();
    const Dims shape{rows_, places_.size()};
    if (wants_text_) return std::move(strings_).finish(shape);
    Array matrix = host_array(DType::f64, shape, call_);
    std::ranges::copy(values_, matrix.data<double>());
    return matrix;
  }

 private:
  void add_cell(const CsvRow& row, std::size_t column) {
    const std::string_view text = column < row.size() ? row[column] : "";
    if (wants_text_) {
      if (!is_utf8(text))
        call_.refuse(cell_place(row, column) + ", which isn't UTF-8. Save the table as that.");
      return strings_.add(text);
    }
    const CsvCell cell = parse_cell(text);
    if (!cell.is_readable()) call_.refuse(unreadable_cell_problem(row, column));
    marks_.observe(cell, row, column);
    values_.push_back(cell.value);
  }

  HeaderGuess header_;
  std::vector<std::size_t> places_;
  bool wants_text_;
  const FileCall& call_;
  DecimalMarkCheck marks_;
  GapCheck gaps_;
  std::size_t shift_ = 0;
  std::size_t first_size_ = 0;
  std::size_t rows_ = 0;
  std::vector<double> values_;
  TextBuilder strings_;
};

}  // namespace

Array read_named_columns(std::string_view text, const LoadOptions& options, const FileCall& call) {
  if (options.header == false)
    call.refuse("columns are picked, and text is read, under a header. Leave out the option header.");
  HeaderGuess header = find_header(text, options, call);
  CsvRowReader reader(text, header.delimiter);
  NamedTable table(std::move(header), options, call);
  while (reader.advance()) table.add(reader.row());
  check_quotes_closed(reader, call);
  return std::move(table).finish();
}

}  // namespace opx::io
