#pragma once

#include <csv.h>

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opx::io {

/// The cells of one row, without their quotes and the spaces around them.
class CsvRow {
 public:
  /// The line of the file on which the row starts, counted from 1.
  [[nodiscard]] std::size_t line() const { return line_; }
  [[nodiscard]] std::size_t size() const { return ends_.size(); }
  /// The number of cells up to the last that isn't empty.
  [[nodiscard]] std::size_t filled_size() const;
  [[nodiscard]] std::vector<std::string> cells() const;

  [[nodiscard]] bool starts_quoted() const { return starts_quoted_; }
  [[nodiscard]] bool follows_blank_line() const { return follows_blank_line_; }
  [[nodiscard]] bool may_be_comment() const { return may_be_comment_; }
  /// A line that starts with "# " is a row if it has a label and as many cells as the table.
  [[nodiscard]] bool is_comment_among_numbers(std::size_t width) const {
    return may_be_comment_ && (size() != width || width == 1);
  }

  std::string_view operator[](std::size_t column) const {
    const std::size_t start = column == 0 ? 0 : ends_[column - 1];
    return std::string_view(text_).substr(start, ends_[column] - start);
  }
  [[nodiscard]] std::string_view cell_or_empty(std::size_t column) const {
    return column < size() ? (*this)[column] : "";
  }

 private:
  friend class CsvRowReader;

  std::size_t line_ = 0;
  bool starts_quoted_ = false;
  bool follows_blank_line_ = false;
  bool may_be_comment_ = false;
  std::string text_;
  std::vector<std::size_t> ends_;
};

/// A row's empty cells are limited, since each takes one byte of the file but many more of memory.
inline constexpr std::size_t max_empty_cells = std::size_t{1} << 20U;

/// Where cells may be text, a line that starts with "# " may be a row.
enum class Comments : bool { skip, show };

enum class CellUse : bool { skip, parse };

/// Splits text into rows with libcsv, passing over blank lines and comments. A space as the delimiter stands
/// for any run of spaces.
class CsvRowReader {
 public:
  CsvRowReader(std::string_view text, char delimiter, Comments comments = Comments::skip);
  CsvRowReader(const CsvRowReader&) = delete;
  CsvRowReader& operator=(const CsvRowReader&) = delete;
  ~CsvRowReader() { csv_free(&parser_); }

  /// Returns false at the end of the text. Throws `std::length_error` for a row with too many empty cells.
  bool advance();
  /// This is the fast path. It takes the next row if that has a cell for each of `uses`, and those to parse
  /// are finite numbers and no long integers. `mark` is the only decimal mark that they may have, or 0.
  bool take_plain_row(char mark, std::span<const CellUse> uses, std::span<double> cells);
  [[nodiscard]] std::size_t bytes_left() const { return rest_.size(); }
  [[nodiscard]] std::size_t comments_skipped() const { return comments_skipped_; }
  /// The last comment that was skipped on the way to `row()`, if any.
  [[nodiscard]] std::string_view comment_above() const { return comment_above_; }
  [[nodiscard]] const CsvRow& row() const { return row_; }
  /// Whether the text ended inside a quote, in the row that starts at `row().line()`.
  [[nodiscard]] bool quote_left_open() const { return inside_row_; }

 private:
  std::string_view take_line();
  void count_line();
  void feed(std::string_view bytes);
  void add_cell(std::string_view cell);

  csv_parser parser_{};
  std::string_view rest_;
  std::size_t text_size_;
  std::string_view comment_above_;
  char delimiter_;
  Comments comments_;
  std::size_t lines_taken_ = 0;
  std::size_t comments_skipped_ = 0;
  std::size_t empty_cells_ = 0;
  bool inside_row_ = false;
  CsvRow row_;
};

}  // namespace opx::io
