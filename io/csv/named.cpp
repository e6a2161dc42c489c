#include "io/csv/named.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <optional>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "io/csv/delimiter.hpp"
#include "io/csv/faults.hpp"
#include "io/csv/preamble.hpp"
#include "support/ascii.hpp"

namespace opx::io {
namespace {

enum class LetterCase : bool { same, any };

/// Returns the columns whose cell is `name`. It allows for the "# " that numpy.savetxt puts before a header.
std::vector<std::size_t> columns_named(const CsvRow& row, const std::string& name, LetterCase letter_case) {
  const auto is_same = [&](std::string_view cell) {
    return cell == name || (letter_case == LetterCase::any && cell.size() == name.size() &&
                            lower_case(cell) == lower_case(name));
  };
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (is_same(row[column]) || (column == 0 && row[0].starts_with("# ") && is_same(row[0].substr(2))))
      columns.push_back(column);
  }
  return columns;
}

bool has_value(const CsvRow& row) {
  for (std::size_t column = 0; column < row.size(); ++column) {
    if (is_value(row[column])) return true;
  }
  return false;
}

/// A row that may be the header, as one delimiter splits it.
struct HeaderGuess {
  char delimiter = ',';
  CsvRow row{};
  /// Guesses rank by: the number of requested names found; not being a title, which stands alone or splits
  /// only at spaces; the names found in the exact letter case; and having the detected delimiter.
  std::tuple<std::ptrdiff_t, bool, std::ptrdiff_t, bool> merit{-1, false, 0, false};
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
    std::size_t cells_above = 0;
    for (std::size_t rows = 0; rows < max_preamble_rows && reader.advance(); ++rows) {
      const CsvRow& row = reader.row();
      const bool stands_alone = row.filled_size() < 2;
      const bool is_under_as_many = std::exchange(cells_above, row.filled_size()) >= row.filled_size();
      if (row.filled_size() == 0 || (is_first && row.may_be_comment() && stands_alone)) continue;
      if (!is_first && rows > 0 && first_unreadable(row) == row.size()) break;
      // A label in a row of data may be spelled like a name.
      if (!is_first && is_under_as_many && has_value(row)) continue;
      const auto count_names = [&](LetterCase letter_case) {
        return std::ranges::count_if(
            names, [&](const std::string& name) { return !columns_named(row, name, letter_case).empty(); });
      };
      const auto exact = count_names(LetterCase::same);
      const decltype(best.merit) merit{count_names(LetterCase::any), delimiter != ' ' && !stands_alone, exact,
                                       delimiter == likeliest};
      if (merit > best.merit) best = {delimiter, row, merit};
      if (is_first || (exact == std::ssize(names) && !stands_alone)) break;
    }
  }
  if (best.row.size() == 0) call.refuse("the file has no header. Check that it is the right file.");
  return best;
}

/// The places of the columns that are asked for, or else of all that have a name.
std::vector<std::size_t> places_in(const CsvRow& header, const LoadOptions& options, const FileCall& call) {
  std::vector<std::size_t> places;
  for (const std::string& name : options.columns) {
    std::vector<std::size_t> columns = columns_named(header, name, LetterCase::same);
    if (columns.size() > 1)
      call.refuse(fmt::format("line {} names {} columns {}. Rename all but one.", header.line(),
                              columns.size(), excerpt(name)));
    if (columns.empty()) columns = columns_named(header, name, LetterCase::any);
    if (columns.size() != 1) {
      call.refuse(fmt::format("no column is named {}. Line {} has {}. Pick from those, by name.",
                              excerpt(name), header.line(), excerpts(header.cells())));
    }
    places.push_back(columns.front());
  }
  for (std::size_t place = 0; options.columns.empty() && place < header.size(); ++place) {
    if (!header[place].empty()) places.push_back(place);
  }
  return places;
}

/// Whether a row with no number in it is unlike the row below, as units are. A first row of data whose
/// readings have failed has the same kind of label as the next.
bool is_row_of_units(const CsvRow& row, const CsvRow& below) {
  bool tops_a_number = false;
  for (std::size_t column = 0; column < row.size(); ++column) {
    const std::string_view cell = row[column];
    const std::string_view under = below.cell_or_empty(column);
    if (cell.empty() || cell == "-") continue;
    if (is_error_word(cell)) return false;
    if (parse_cell(under).is_readable()) {
      tops_a_number = tops_a_number || !under.empty();
    } else if (resembles_value(cell) == resembles_value(under)) {
      return false;
    }
  }
  return tops_a_number;
}

/// Finds the rows of data under a known header, and the cells of each that are asked for.
class NamedColumns {
 public:
  NamedColumns(const HeaderGuess& header, Reading& reading)
      : header_(header.row),
        reading_(reading),
        builder_(header.delimiter, reading),
        table_{.delimiter = header.delimiter,
               .comments = Comments::show,
               .width = header_.size(),
               .places = places_in(header_, reading.options, reading.call)} {
    builder_.skips_as_empty(header_);
    const std::vector<std::string>& asked = reading.options.columns;
    for (const std::size_t place : table_.places) table_.info.columns.emplace_back(header_[place]);
    // The "# " of numpy.savetxt is no part of a name that was asked for without it.
    for (std::size_t i = 0; i < asked.size(); ++i) {
      std::string& name = table_.info.columns[i];
      name.erase(0, name.size() - asked[i].size());
    }
    for (std::size_t place = 0; asked.empty() && place < header_.size(); ++place) {
      if (header_[place].empty()) unnamed_.push_back(place);
    }
  }

  /// Adds the reader's row, and any plain rows after it.
  void add(CsvRowReader& reader) {
    const CsvRow& row = reader.row();
    const bool is_comment = wants_text() ? row.may_be_comment() && row.size() != table_.width
                                         : row.is_comment_among_numbers(table_.width);
    if (row.line() == header_.line()) return;
    if (row.line() < header_.line() || is_comment) {
      if (row.filled_size() > 0) ++table_.info.skipped_lines;
      return;
    }
    if (builder_.skips_as_empty(row)) return;
    if (std::exchange(is_under_header_, false) && may_be_units(row)) {
      possible_units_ = row;
      return;
    }
    if (const std::optional<CsvRow> above = std::exchange(possible_units_, std::nullopt))
      is_row_of_units(*above, row) ? warn_of_units(*above, reading_) : add_data(*above);
    add_data(row);
    if (allows_plain_rows_) builder_.add_plain_rows(reader, table_.width, table_.places);
  }

  [[nodiscard]] CsvTable finish() && {
    if (possible_units_) add_data(*possible_units_);
    builder_.check_decimal_mark();
    builder_.finish(table_);
    return std::move(table_);
  }

 private:
  [[nodiscard]] bool wants_text() const { return reading_.options.dtype == DType::utf8; }

  /// Text can't be told from a unit, so when reading text a row is skipped only if its picked cells are
  /// empty.
  [[nodiscard]] bool may_be_units(const CsvRow& row) const {
    const auto is_blank = [&](std::size_t place) { return row.cell_or_empty(place).empty(); };
    return !may_be_data(row) && (!wants_text() || std::ranges::all_of(table_.places, is_blank));
  }

  /// Without the option columns, a column with no name is left out only if it is empty or counts the rows.
  void check_unnamed_columns(const CsvRow& row) {
    for (const std::size_t place : unnamed_) {
      const std::string_view cell = row.cell_or_empty(place + shift_);
      if (!cell.empty() && !(place == 0 && cell == std::to_string(first_row_number_ + builder_.rows())))
        reading_.call.refuse(unnamed_column_problem(header_, place));
    }
  }

  void start_data(const CsvRow& row) {
    std::size_t& width = table_.width;
    table_.first_line = row.line();
    first_row_number_ = row[0] == "1" ? 1 : 0;
    // R's write.table numbers the rows, and leaves that column out of the header.
    if (row.size() == width + 1 && header_.starts_quoted() && row.starts_quoted() && row[0] == "1")
      shift_ = 1;
    for (std::size_t& place : table_.places) place += shift_;
    // The header may end in a delimiter that the rows lack.
    if (shift_ == 1 || (row.size() < width && row.size() >= header_.filled_size())) width = row.size();
    // The fast path doesn't look into the cells that it skips.
    allows_plain_rows_ =
        unnamed_.empty() && width <= max_empty_cells && std::ranges::max(table_.places) < width;
  }

  void add_data(const CsvRow& row) {
    if (builder_.rows() == 0) start_data(row);
    if (row.size() != table_.width) {
      reading_.call.refuse(fmt::format(
          "line {} has {} cell(s), but the table under line {} has {}. Give every row one for each "
          "column, and quote those that hold the delimiter. {}",
          row.line(), row.size(), header_.line(), table_.width,
          builder_.rows() == 0 && row.size() == table_.width + 1 ? row_names_advice : ""));
    }
    check_unnamed_columns(row);
    for (const std::size_t place : table_.places) builder_.add_cell(row, place);
    builder_.end_row();
  }

  CsvRow header_;
  Reading& reading_;
  CsvTableBuilder builder_;
  CsvTable table_;
  std::vector<std::size_t> unnamed_;
  std::size_t shift_ = 0;
  std::size_t first_row_number_ = 0;
  bool allows_plain_rows_ = false;
  bool is_under_header_ = true;
  /// The row under the header is held until the next one shows what it is.
  std::optional<CsvRow> possible_units_;
};

}  // namespace

CsvTable read_named_columns(std::string_view text, Reading& reading) {
  const LoadOptions& options = reading.options;
  const FileCall& call = reading.call;
  if (options.header == false)
    call.refuse("columns are picked, and text is read, under a header. Leave out the option header.");
  const HeaderGuess header = find_header(text, options, call);
  CsvRowReader reader(text, header.delimiter, Comments::show);
  NamedColumns columns(header, reading);
  while (reader.advance()) columns.add(reader);
  check_quotes_closed(reader, call);
  CsvTable result = std::move(columns).finish();
  result.info.skipped_lines += reader.comments_skipped();
  return result;
}

}  // namespace opx::io
