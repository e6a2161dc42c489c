#include "profiler/views/tables/table.hpp"

#include <algorithm>

#include "profiler/views/tables/units.hpp"

namespace opx::profiler::views {

void Table::add(std::vector<Cell> cells) { lines.push_back({std::move(cells), lines.size()}); }

std::vector<std::size_t> Table::filled_columns() const {
  std::vector<std::size_t> filled;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const auto has_text = [i](const Line& line) { return !line.cells[i].text.empty(); };
    if (i == 0 || std::any_of(lines.begin(), lines.end(), has_text)) filled.push_back(i);
  }
  return filled;
}

Cell count_cell(double count) { return {count_text(count), count}; }
Cell time_cell(double nanoseconds) { return {time_text(nanoseconds), nanoseconds}; }
Cell bytes_cell(double bytes) { return {bytes_text(bytes), bytes}; }
Cell magnitude_cell(double magnitude) { return {magnitude_text(magnitude), magnitude}; }

Cell share_cell(double part, double whole) {
  return whole > 0 ? Cell{share_text(ratio(part, whole)), ratio(part, whole)} : Cell{};
}

Cell rate_cell(double amount, double nanoseconds) {
  const double rate = ratio(amount, nanoseconds);
  return blank_if_0({rate_text(rate), rate});
}

Cell blank_if_0(Cell cell) { return cell.value == 0 ? Cell{} : std::move(cell); }

}  // namespace opx::profiler::views
