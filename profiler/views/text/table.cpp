// This file fits a table to a terminal's width.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "profiler/views/tables/table.hpp"
#include "profiler/views/text/terminal.hpp"

namespace opx::profiler::views {
namespace {

constexpr std::size_t column_gap = 2;
constexpr std::size_t max_tree_indent = 10;
/// Optional columns are dropped before a text is cut to less than this.
constexpr std::size_t readable_width = 30;
constexpr std::size_t least_width = 8;

struct Slot {
  std::size_t column;
  std::size_t width;
  std::size_t readable;
};

/// The lines that the text shows, with a tree's indents written out.
Table cut_for_text(const Table& table) {
  Table shown{table.title, table.columns};
  std::vector<std::size_t> open_depths;
  bool after_passing = false;
  for (Line line : table.lines) {
    if (line.rank >= table.text_ranks) continue;
    if (std::exchange(after_passing, line.passing) && line.passing) continue;
    if (line.passing) {
      line.cells = std::vector<Cell>(line.cells.size());
      line.cells[0].text = "...";
    }
    while (!open_depths.empty() && open_depths.back() >= line.depth) open_depths.pop_back();
    line.cells[0].text.insert(0, 2 * std::min(open_depths.size(), max_tree_indent), ' ');
    open_depths.push_back(line.depth);
    shown.lines.push_back(std::move(line));
  }
  return shown;
}

Slot natural_slot(const Table& table, std::size_t column) {
  const Content content = table.columns[column].content;
  const std::size_t title = width_of(table.columns[column].title);
  Slot slot{column, title, title};
  for (const Line& line : table.lines) {
    const std::string_view text = line.cells[column].text;
    const std::size_t width = width_of(text);
    std::size_t readable = width;
    if (content == Content::text) readable = readable_width;
    if (content == Content::site) readable = 4 + width_of(text.substr(text.rfind('/') + 1));
    slot.width = std::max(slot.width, width);
    slot.readable = std::max(slot.readable, std::min(readable, width));
  }
  return slot;
}

std::size_t total_width(const std::vector<Slot>& slots, std::size_t Slot::*width) {
  std::size_t total = 0;
  for (const Slot& slot : slots) total += column_gap + slot.*width;
  return total;
}

/// Narrows whichever slot has most to spare, until all fit or none has any.
template <class Least>
void narrow(std::vector<Slot>& slots, std::size_t width, Least least) {
  const auto slack = [&](const Slot& slot) { return slot.width - std::min(slot.width, least(slot)); };
  while (total_width(slots, &Slot::width) > width) {
    Slot& widest = *std::max_element(slots.begin(), slots.end(), [&](const Slot& left, const Slot& right) {
      return slack(left) < slack(right);
    });
    if (slack(widest) == 0) return;
    widest.width = std::min(widest.width - 1, std::max(width, least(widest)));
  }
}

std::vector<Slot> fitted_slots(const Table& table, std::size_t width) {
  std::vector<Slot> slots;
  for (const std::size_t column : table.filled_columns()) slots.push_back(natural_slot(table, column));
  for (std::size_t i = slots.size(); i-- > 0 && total_width(slots, &Slot::readable) > width;) {
    if (table.columns[slots[i].column].optional) slots.erase(slots.begin() + static_cast<std::ptrdiff_t>(i));
  }
  narrow(slots, width, [](const Slot& slot) { return slot.readable; });
  for (const Content content : {Content::text, Content::site}) {
    narrow(slots, width, [&](const Slot& slot) {
      return table.columns[slot.column].content == content ? least_width : slot.width;
    });
  }
  // Half a number would mislead.
  while (total_width(slots, &Slot::width) > width) slots.pop_back();
  return slots;
}

std::string line_text(const Table& table, const std::vector<Slot>& slots, const std::vector<Cell>& cells) {
  std::string line;
  for (const Slot& slot : slots) {
    const Content content = table.columns[slot.column].content;
    const std::string text =
        (content == Content::site ? keep_end : keep_start)(cells[slot.column].text, slot.width);
    const std::size_t padding = slot.width - width_of(text);
    const bool to_left = content == Content::text || content == Content::site;
    line.append(column_gap + (to_left ? 0 : padding), ' ').append(text).append(to_left ? padding : 0, ' ');
  }
  line.erase(line.find_last_not_of(' ') + 1);
  return line + '\n';
}

}  // namespace

std::string table_text(const Table& table, std::size_t width, std::string_view elsewhere) {
  if (table.lines.empty()) return "";
  const Table shown = cut_for_text(table);
  const std::vector<Slot> slots = fitted_slots(shown, width);
  std::vector<Cell> heads;
  heads.reserve(table.columns.size());
  for (const Column& column : table.columns) heads.push_back({column.title});

  std::string text = '\n' + wrapped("", table.title, width) + line_text(shown, slots, heads);
  for (const Line& line : shown.lines) text += line_text(shown, slots, line.cells);
  const auto left_out = std::count_if(table.lines.begin(), table.lines.end(),
                                      [&](const Line& line) { return line.rank >= table.text_ranks; });
  if (left_out > 0) text += fmt::format("  and {} more{}\n", left_out, elsewhere);
  if (!table.note.empty()) text += wrapped("  ", table.note, width);
  return text;
}

}  // namespace opx::profiler::views
