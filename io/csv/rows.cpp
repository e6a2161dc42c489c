#include "io/csv/rows.hpp"

#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#include <new>
#include <stdexcept>

#include "io/csv/cell.hpp"
#include "support/file_progress.hpp"

namespace opx::io {
namespace {

/// libcsv trims only outside quotes, and only ASCII.
std::string_view trimmed(std::string_view cell) {
  constexpr std::string_view no_break_space = "\xC2\xA0";
  for (std::size_t before = 0; before != cell.size();) {
    before = cell.size();
    if (cell.starts_with(' ') || cell.starts_with('\t')) cell.remove_prefix(1);
    if (cell.ends_with(' ') || cell.ends_with('\t')) cell.remove_suffix(1);
    if (cell.starts_with(no_break_space)) cell.remove_prefix(no_break_space.size());
    if (cell.ends_with(no_break_space)) cell.remove_suffix(no_break_space.size());
  }
  return cell;
}

/// A comment needs its space, since a row of data may start with #N/A, #7 or a spreadsheet's ####.
bool is_comment(std::string_view line) {
  const std::size_t after_signs = line.find_first_not_of('#');
  return line == "#" || (line.starts_with('#') && after_signs < line.size() && line[after_signs] == ' ');
}

bool is_blank(std::string_view line, char delimiter) {
  return trimmed(line).empty() && (delimiter != '\t' || line.find('\t') == std::string_view::npos);
}

/// Returns the end of a cell's text, or null if libcsv might split the row differently from a plain scan.
const char* end_of_skipped_cell(const char* start, const char* end, char delimiter, bool is_quoted) {
  // Between spaces, a blank cell doesn't count, and a line that starts with "# " is never a row.
  if (delimiter == ' ' && (start == end || static_cast<signed char>(*start) <= '#')) return nullptr;
  return std::find_if(start, end, [&](char byte) {
    return byte == '"' || byte == '\n' || byte == '\r' || (byte == delimiter && !is_quoted);
  });
}

}  // namespace

std::size_t CsvRow::filled_size() const {
  std::size_t count = size();
  while (count > 0 && (*this)[count - 1].empty()) --count;
  return count;
}

std::vector<std::string> CsvRow::cells() const {
  std::vector<std::string> cells;
  cells.reserve(size());
  for (std::size_t column = 0; column < size(); ++column) cells.emplace_back((*this)[column]);
  return cells;
}

CsvRowReader::CsvRowReader(std::string_view text, char delimiter, Comments comments)
    : rest_(text), text_size_(text.size()), delimiter_(delimiter), comments_(comments) {
  csv_init(&parser_, 0);  // The parser isn't strict, so that a title may hold a lone quote.
  csv_set_delim(&parser_, static_cast<unsigned char>(delimiter));
  csv_set_blk_size(&parser_, std::size_t{1} << 16U);  // A cell's buffer grows by this much at a time.
}

bool CsvRowReader::advance() {
  row_.text_.clear();
  row_.ends_.clear();
  row_.follows_blank_line_ = false;
  empty_cells_ = 0;
  comment_above_ = {};
  // libcsv doesn't count lines, so it gets one at a time.
  while (!rest_.empty()) {
    const std::string_view line = take_line();
    if (!inside_row_) {
      const bool blank = is_blank(line, delimiter_);
      row_.follows_blank_line_ = row_.follows_blank_line_ || blank;
      row_.may_be_comment_ = is_comment(trimmed(line));
      // A row would quote a cell with a space in it, and a remark's lone quote mustn't swallow rows.
      const bool may_be_row =
          comments_ == Comments::show && delimiter_ != ' ' && std::ranges::count(line, '"') % 2 == 0;
      const bool skips_comment = row_.may_be_comment_ && !may_be_row;
      if (skips_comment) {
        ++comments_skipped_;
        comment_above_ = trimmed(line);
      }
      if (blank || skips_comment) continue;
      row_.line_ = lines_taken_;
      row_.starts_quoted_ = line.starts_with('"');
      inside_row_ = true;
    }
    feed(line);
    feed("\n");
    if (empty_cells_ > max_empty_cells) throw std::length_error(std::to_string(row_.line_));
    if (!inside_row_) return true;
  }
  return false;
}

bool CsvRowReader::take_plain_row(char mark, std::span<const CellUse> uses, std::span<double> cells) {
  if (mark == delimiter_) return false;
  // A mark is looked for only where the digits end, so a digit stands for none.
  const fast_float::parse_options options(fast_float::chars_format::general, mark != 0 ? mark : '0');
  const char* next = rest_.data();
  const char* const end = next + rest_.size();
  const auto accept = [&](char byte) {
    const bool found = next != end && *next == byte;
    if (found) ++next;
    return found;
  };
  for (std::size_t column = 0; column < cells.size(); ++column) {
    if (column > 0 && !accept(delimiter_)) return false;
    const bool is_quoted = accept('"');
    if (uses[column] == CellUse::skip) {
      next = end_of_skipped_cell(next, end, delimiter_, is_quoted);
      if (next == nullptr) return false;
    } else {
      double& cell = cells[column];
      const auto [after, error] = fast_float::from_chars_advanced(next, end, cell, options);
      if (error != std::errc{} || after[-1] == ',') return false;
      if (!(std::abs(cell) < least_long_integer) &&
          (!std::isfinite(cell) || is_written_in_full({next, after})))
        return false;
      next = after;
    }
    if (is_quoted && !accept('"')) return false;
  }
  const bool had_return = accept('\r');
  if (!accept('\n') && !had_return) return false;
  rest_ = {next, end};
  count_line();
  return true;
}

std::string_view CsvRowReader::take_line() {
  const auto* const end =
      std::find_if(rest_.begin(), rest_.end(), [](char byte) { return byte == '\n' || byte == '\r'; });
  const std::string_view line = rest_.substr(0, static_cast<std::size_t>(end - rest_.begin()));
  rest_.remove_prefix(line.size());
  if (rest_.starts_with('\r')) rest_.remove_prefix(1);
  if (rest_.starts_with('\n')) rest_.remove_prefix(1);
  count_line();
  return line;
}

void CsvRowReader::count_line() {
  ++lines_taken_;
  note_file_progress("parsing", text_size_ - rest_.size(), text_size_);
}

void CsvRowReader::feed(std::string_view bytes) {
  const auto end_cell = [](void* cell, std::size_t size, void* reader) {
    static_cast<CsvRowReader*>(reader)->add_cell({static_cast<const char*>(cell), size});
  };
  const auto end_row = [](int /*terminator*/, void* reader) {
    static_cast<CsvRowReader*>(reader)->inside_row_ = false;
  };
  // Outside its strict mode, libcsv stops early only for want of memory.
  if (csv_parse(&parser_, bytes.data(), bytes.size(), end_cell, end_row, this) != bytes.size()) {
    throw std::bad_alloc();
  }
}

void CsvRowReader::add_cell(std::string_view cell) {
  cell = trimmed(cell);
  if (cell.empty() && (delimiter_ == ' ' || ++empty_cells_ > max_empty_cells)) return;
  row_.text_ += cell;
  row_.ends_.push_back(row_.text_.size());
}

}  // namespace opx::io
