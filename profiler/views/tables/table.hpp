// A table of a report, which both the text and the page render.

#pragma once

#include <optional>
#include <string>
#include <vector>

namespace opx::profiler::views {

enum class Content { text, site, number, share };

struct Column {
  const char* title;
  Content content = Content::number;
  /// A narrow terminal may go without it. The rightmost goes first.
  bool optional = false;
};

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
  /// In a tree.
  std::size_t depth = 0;
  /// One of a run of frames with no branch, which the text skips.
  bool passing = false;
};

struct Table {
  std::string title;
  std::vector<Column> columns;
  /// Where the text cuts it.
  std::size_t text_ranks = 10;
  /// Shown with it in every view.
  std::string note{};
  /// What only the page has room to explain.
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
/// These are blank if there is nothing to divide by.
Cell share_cell(double part, double whole);
/// In billions a second, and blank for none.
Cell rate_cell(double amount, double nanoseconds);
Cell blank_if_0(Cell cell);

/// With a blank line and the title before it, or nothing if it has no lines. `elsewhere` ends "and 5 more".
std::string table_text(const Table& table, std::size_t width, std::string_view elsewhere);

}  // namespace opx::profiler::views
