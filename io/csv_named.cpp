#include "io/csv_named.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <string>
#include <tuple>
#include <vector>

#include "io/csv_decimal_marks.hpp"
#include "io/csv/delimiter.hpp"
#include "io/csv_faults.hpp"
#include "io/csv/preamble.hpp"
#include "io/elements.hpp"

namespace opx::io {
namespace {

/// Those of the row's cells that have the name. numpy.savetxt puts "# " before its header.
std::vector<std::size_t> columns_named(const CsvRow& row, const std::string& name) {
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (row[column] == name || (column == 0 && row[0] == "# " + name)) columns.push_back(column);
  }
  return columns;
}

bool is_all_numbers(const CsvRow& row) {
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (!parse_cell(row[column]).is_readable()) return false;
  }
  return row.filled_size() > 0;
}

/// A row that may be the header, as one delimiter splits it.
struct HeaderGuess {
  char delimiter = ',';
  CsvRow row{};
  /// First, how many of the names it has. Then, whether it is more than a title, which may repeat a name but
  /// stands alone, and splits only at its spaces. Then, whether the numbers bear the delimiter out.
  std::tuple<std::ptrdiff_t, bool, bool> merit{-1, false, false};
};

HeaderGuess find_header(std::string_view text, const LoadOptions& options, const FileCall& call) {
  const std::vector<std::string>& names = options.columns;
  // A row of data could pass for a header whose names are numbers.
  const bool is_first =
      options.header == true || names.empty() ||
      std::ranges::any_of(names, [](const std::string& name) { return parse_cell(name).is_readable(); });
  const char likeliest = detect_delimiter(text);
  HeaderGuess best;
  for (const char delimiter : csv_delimiters) {
    if (options.delimiter.value_or(delimiter) != delimiter) continue;
    CsvRowReader reader(text, delimiter, Comments::show);
    for (std::size_t rows = 0; rows < max_preamble_rows && reader.advance(); ++rows) {
      const CsvRow& row = reader.row();
      const bool stands_alone = row.filled_size() < 2;
      if (is_first ? row.may_be_comment() && stands_alone : row.filled_size() == 0) continue;
      if (!is_first && rows > 0 && is_all_numbers(row)) break;
      const auto found = std::ranges::count_if(
          names, [&](const std::string& name) { return !columns_named(row, name).empty(); });
      const decltype(best.merit) merit{found, delimiter != ' ' && !stands_alone, delimiter == likeliest};
      if (merit > best.merit) best = {delimiter, row, merit};
      if (is_first || (found == std::ssize(names) && !stands_alone)) break;
    }
  }
  if (best.row.size() == 0) call.refuse("the file has no header. Check that it is the right file.");
  return best;
}

/// The places of the columns that are asked for, or else of all that have a name.
std::vector<std::size_t> places_in(const CsvRow& header, const LoadOptions& options, const FileCall& call) {
  std::vector<std::size_t> places;
  for (const std::string& name : options.columns) {
    const std::vector<std::size_t> columns = columns_named(header, name);
    if (columns.empty()) {
      std::vector<std::string> known;
      known.reserve(header.size());
      for (std::size_t column = 0; column < header.size(); ++column) known.emplace_back(header[column]);
      call.refuse(fmt::format("no column is named {}. Line {} has {}. Pick from those, by name.",
                              excerpt(name), header.line(), excerpts(known)));
    }
    if (columns.size() > 1)
      call.refuse(fmt::format("line {} names {} columns {}. Rename all but one.", header.line(),
                              columns.size(), excerpt(name)));
    places.push_back(columns.front());
  }
  for (std::size_t place = 0; options.columns.empty() && place < header.size(); ++place) {
    if (!header[place].empty()) places.push_back(place);
  }
  return places;
}

class NamedTable {
 public:
  NamedTable(const HeaderGuess& header, const LoadOptions& options, const FileCall& call)
      : header_(header.row),
        places_(places_in(header_, options, call)),
        wants_text_(options.dtype == DType::utf8),
        call_(call),
        marks_(header.delimiter, call),
        gaps_(call),
        width_(header_.size()) {}

  void add(const CsvRow& row) {
    const bool is_comment = row.may_be_comment() && (row.size() != width_ || (width_ == 1 && !wants_text_));
    if (row.line() <= header_.line() || is_comment || !gaps_.passes(row)) return;
    if (rows_++ == 0) {
      // R's write.table numbers the rows, and leaves that column out of the header.
      if (row.size() == width_ + 1 && header_.starts_quoted() && row.starts_quoted() && row[0] == "1")
        shift_ = 1;
      // A delimiter may end the header alone.
      if (shift_ == 1 || (row.size() < width_ && row.size() >= header_.filled_size())) width_ = row.size();
    }
    if (row.size() != width_) {
      call_.refuse(fmt::format(
          "line {} has {} cell(s), but the table under line {} has {}. Give every row one for each "
          "column, and quote those that hold the delimiter. {}",
          row.line(), row.size(), header_.line(), width_,
          rows_ == 1 && row.size() == width_ + 1 ? row_names_advice : ""));
    }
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

  CsvRow header_;
  std::vector<std::size_t> places_;
  bool wants_text_;
  const FileCall& call_;
  DecimalMarkCheck marks_;
  GapCheck gaps_;
  std::size_t width_;
  std::size_t shift_ = 0;
  std::size_t rows_ = 0;
  std::vector<double> values_;
  TextBuilder strings_;
};

}  // namespace

Array read_named_columns(std::string_view text, const LoadOptions& options, const FileCall& call) {
  if (options.header == false)
    call.refuse("columns are picked, and text is read, under a header. Leave out the option header.");
  const HeaderGuess header = find_header(text, options, call);
  CsvRowReader reader(text, header.delimiter, Comments::show);
  NamedTable table(header, options, call);
  while (reader.advance()) table.add(reader.row());
  check_quotes_closed(reader, call);
  return std::move(table).finish();
}

}  // namespace opx::io
