#include "io/csv/delimiter.hpp"

#include <cstddef>
#include <tuple>

#include "io/csv/cell.hpp"
#include "io/csv/rows.hpp"

namespace opx::io {
namespace {

struct Fit {
  /// The number of rows with two or more values and no text. It ranks first, so a title can't decide.
  std::size_t clean_rows = 0;
  /// The number of values decides if no row is clean, so that the error still names the right column.
  std::size_t values = 0;

  [[nodiscard]] bool beats(const Fit& other) const {
    return std::tie(clean_rows, values) > std::tie(other.clean_rows, other.values);
  }
};

Fit fit_of_row(const CsvRow& row, std::string_view stronger_delimiters) {
  std::size_t values = 0;
  bool clean = true;
  for (std::size_t column = 0; column < row.size(); ++column) {
    const std::string_view cell = row[column];
    if (cell.empty()) continue;
    if (cell.find_first_of(stronger_delimiters) != std::string_view::npos) return {};
    const bool readable = parse_cell(cell).is_readable();
    clean = clean && readable;
    if (readable || resembles_value(cell)) ++values;
  }
  return {.clean_rows = clean && values >= 2 ? 1U : 0U, .values = values};
}

Fit fit_of(std::string_view sample, char delimiter) {
  Fit total;
  CsvRowReader reader(sample, delimiter);
  while (reader.advance()) {
    const Fit fit = fit_of_row(reader.row(), csv_delimiters.substr(0, csv_delimiters.find(delimiter)));
    total.clean_rows += fit.clean_rows;
    total.values += fit.values;
  }
  return total;
}

/// Returns enough whole lines to reach past the titles, however wide the table is.
std::string_view first_lines(std::string_view text) {
  constexpr std::size_t least_bytes = std::size_t{1} << 16U;
  constexpr int least_line_breaks = 32;
  std::size_t end = 0;
  for (int breaks = 0; end < text.size() && (breaks < least_line_breaks || end < least_bytes); ++breaks) {
    end = text.find_first_of("\r\n", end + 1);
  }
  return text.substr(0, end);
}

}  // namespace

char detect_delimiter(std::string_view text) {
  const std::string_view sample = first_lines(text);
  char best = ',';
  Fit best_fit;
  for (const char delimiter : csv_delimiters) {
    if (delimiter != ',' && sample.find(delimiter) == std::string_view::npos) continue;
    const Fit fit = fit_of(sample, delimiter);
    // Any title splits at its spaces, so a space counts only if it yields a row of numbers.
    if (fit.beats(best_fit) && (delimiter != ' ' || fit.clean_rows > 0)) {
      best = delimiter;
      best_fit = fit;
    }
  }
  return best;
}

}  // namespace opx::io
