#include "io/csv/reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>
#include <limits>
#include <stdexcept>
#include <string>
#include <vector>

#include "array/elements/dtypes.hpp"
#include "io/csv/cell.hpp"
#include "io/csv/delimiter.hpp"
#include "io/csv/faults.hpp"
#include "io/csv/headerless.hpp"
#include "io/csv/integers.hpp"
#include "io/csv/named.hpp"
#include "io/csv/preamble.hpp"
#include "io/csv/rows.hpp"
#include "io/csv/table.hpp"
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

/// Finds the columns of a table that is read whole. Those at either edge that have no name and no value are
/// margins, left by a spreadsheet or by a delimiter at the end of each line, and aren't part of the table.
class AllColumns {
 public:
  AllColumns(const CsvRow& first, const CsvRow* heading, char delimiter, CsvTableBuilder& builder,
             const FileCall& call)
      : heading_(heading),
        delimiter_(delimiter),
        builder_(builder),
        call_(call),
        first_(first),
        shortest_(first),
        may_be_one_column_(heading != nullptr && heading->size() == 1) {
    if (heading == nullptr) first_column_ = 0;  // Only a header can show that the table starts further in.
    if (heading != nullptr && heading->filled_size() <= first.size()) widen_to_cover(*heading);
  }

  /// Adds the reader's row, and any plain rows after it.
  void add(CsvRowReader& reader) {
    const CsvRow& row = reader.row();
    if (builder_.skips_as_empty(row)) return;
    const std::size_t filled = row.filled_size();
    for (std::size_t column = 0; column < filled; ++column) builder_.add_cell(row, column);
    builder_.end_row();
    check_width(row);
    may_be_one_column_ = may_be_one_column_ && may_be_one_number(row, delimiter_);
    // A later row with more values must still find that the plain rows had none there.
    if (first_column_ == 0 && !may_be_one_column_ && shortest_.size() == end_column_)
      builder_.add_plain_rows(reader, end_column_);
  }

  [[nodiscard]] std::size_t size() const { return end_column_ - first_column_; }
  [[nodiscard]] const CsvRow& first_row() const { return first_; }

  /// Returns the table without its values.
  [[nodiscard]] CsvTable layout() {
    if (heading_ != nullptr && has_row_numbers(*heading_)) {
      first_column_ = 1;
    } else if (heading_ != nullptr) {
      check_heading(*heading_);
    }
    CsvTable table{.info = {.columns = names()},
                   .delimiter = delimiter_,
                   .first_line = first_.line(),
                   .width = first_.size()};
    for (std::size_t place = first_column_; place < end_column_; ++place) table.places.push_back(place);
    return table;
  }

 private:
  /// Returns no names if the heading is only a title.
  [[nodiscard]] std::vector<std::string> names() const {
    if (heading_ == nullptr || heading_->filled_size() > end_column_) return {};
    // R's write.table leaves the row numbers out of the header.
    const bool lacks_first = first_column_ == 1 && heading_->size() + 1 == end_column_;
    std::vector<std::string> names = heading_->cells();
    if (lacks_first) return names;
    if (names.size() < end_column_) return {};
    names.resize(end_column_);
    names.erase(names.begin(), names.begin() + static_cast<std::ptrdiff_t>(first_column_));
    const auto named = std::ssize(names) - std::ranges::count(names, "");
    return named > 1 || named == std::ssize(names) ? names : std::vector<std::string>();
  }

  [[nodiscard]] bool first_column_counts_from(double first) const {
    for (std::size_t row = 0; row < builder_.rows(); ++row) {
      if (builder_.first_value(row) != first + static_cast<double>(row)) return false;
    }
    return end_column_ > 1;
  }

  /// pandas and R number the rows, under an empty name or, from R's write.table, under none.
  [[nodiscard]] bool has_row_numbers(const CsvRow& heading) const {
    if (heading.size() + 1 == end_column_)
      return first_.starts_quoted() && heading.starts_quoted() && first_column_counts_from(1);
    if (!heading[0].empty() || first_column_ != 0 || heading.filled_size() != end_column_) return false;
    if (first_column_counts_from(0) || first_column_counts_from(1)) return true;
    call_.refuse(unnamed_column_problem(heading, 0));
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
  CsvTableBuilder& builder_;
  const FileCall& call_;
  CsvRow first_;
  CsvRow shortest_;
  std::size_t first_column_ = std::numeric_limits<std::size_t>::max();
  std::size_t end_column_ = 0;
  bool may_be_one_column_;
};

CsvTable read_all_columns(std::string_view text, Reading& reading) {
  const LoadOptions& options = reading.options;
  const FileCall& call = reading.call;
  const char delimiter = options.delimiter ? *options.delimiter : detect_delimiter(text);
  CsvRowReader reader(text, delimiter);
  const CsvPreamble preamble(reader, call);
  if (const CsvRow* const heading = preamble.heading(); heading != nullptr && options.header == false)
    call.refuse(fmt::format("line {} has text, but the option header says that it is data. Leave that out.",
                            heading->line()));
  const std::string_view comment = reader.comment_above();
  CsvTableBuilder builder(delimiter, reading);
  AllColumns columns(reader.row(), preamble.heading(), delimiter, builder, call);
  do {
    columns.add(reader);
  } while (reader.advance());
  check_quotes_closed(reader, call);
  preamble.check_holds_no_data(builder.rows(), columns.size(), call);
  builder.check_decimal_mark();
  CsvTable result = columns.layout();

  const bool has_header = !result.info.columns.empty();
  preamble.check_rows_below_heading(has_header, columns.first_row(), reading);
  builder.finish(result, result.places.front());
  result.info.skipped_lines = preamble.titles(has_header) + reader.comments_skipped();
  if (has_header) return result;
  if (options.header != false) {
    result.info.columns = names_in_comment(comment, delimiter, result.places.size());
    if (!result.info.columns.empty()) --result.info.skipped_lines;
    check_first_row(result, text, builder.has_fractions(), reading);
  }
  // A remark such as "# Sales, in dollars" only looks like two names.
  const bool has_sure_names = !result.info.columns.empty() && std::ranges::count(comment, ' ') == 1;
  if (!options.delimiter && !has_sure_names) check_split_numbers(result, text, reading);
  return result;
}

}  // namespace

Array read_csv(std::string_view text, Reading& reading) {
  const LoadOptions& options = reading.options;
  const FileCall& call = reading.call;
  const DefaultFloatMode float_mode;
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  if (options.delimiter && csv_delimiters.find(*options.delimiter) == std::string_view::npos)
    call.refuse<ConfigError>("that is no delimiter. Give a tab, a semicolon, |, a comma or a space.");

  const bool has_header = !options.columns.empty() || options.header == true || options.dtype == DType::utf8;
  try {
    const CsvTable table = has_header ? read_named_columns(text, reading) : read_all_columns(text, reading);
    reading.tables.push_back(table.info);
    if (options.dtype && (dtypes::integers.has(*options.dtype) || options.dtype == DType::boolean))
      return as_integers(table, text, *options.dtype, call);
    check_long_integers(table, text, reading);
    return table.values;
  } catch (const std::length_error& line) {
    call.refuse(fmt::format("line {} has more than {} cells that are empty. Save the array as .npy.",
                            line.what(), max_empty_cells));
  }
}

}  // namespace opx::io
