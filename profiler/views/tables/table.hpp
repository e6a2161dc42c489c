// The text report and the HTML page both render these tables.

#pragma once

#include <optional>
#include <string>
#include <vector>

namespace opx::profiler::views {

enum class Content { text, site, number, share };

struct Column {
  const char* title;
  Content content = Content::number;
  /// A narrow terminal may drop the column. The rightmost optional one goes first.
  bool optional = false;
};

inline constexpr Column site_column{"site", Content::site};
inline constexpr Column op_column{"op", Content::text};
inline constexpr Column share_column{"share", Content::share, true};
/// Returns a column that a narrow terminal may drop.
constexpr Column spare(const char* title, Content content = Content::number) {
  return {title, content, true};
}

struct Cell {
  std::string text{};
  /// What a number sorts by.
  std::optional<double> value{};
  /// A site's whole path and function.
  std::string detail{};
};

struct Line {
  std::vector<Cell> cells;
  /// A table that is cut to n keeps the lines of rank below n.
  std::size_t rank = 0;
  /// The line's depth, if the table is a tree.
  std::size_t depth = 0;
  /// Whether the line is in a run of frames with no branch, which the text report collapses.
  bool passing = false;
};

struct Table {
  std::string title;
  std::vector<Column> columns;
  /// The text report shows only lines of a lower rank than this.
  std::size_t text_ranks = 10;
  /// Every view shows the note under the table.
  std::string note{};
  /// Only the HTML page shows the help.
  std::string help{};
  bool is_tree = false;
  std::vector<Line> lines{};

  void add(std::vector<Cell> cells);
  /// The indices of the columns that aren't blank all the way down.
  [[nodiscard]] std::vector<std::size_t> filled_columns() const;
};

Cell count_cell(double count);
Cell time_cell(double nanoseconds);
Cell bytes_cell(double bytes);
Cell magnitude_cell(double magnitude);
/// Returns a blank cell if `whole` is 0.
Cell share_cell(double part, double whole);
/// Returns the rate in billions a second, or a blank cell if it is 0.
Cell rate_cell(double amount, double nanoseconds);
Cell blank_if_0(Cell cell);

/// Renders a blank line, the title and the table, or "" if it is empty. `elsewhere` ends "and 5 more".
std::string table_text(const Table& table, std::size_t width, std::string_view elsewhere);

}  // namespace opx::profiler::views
