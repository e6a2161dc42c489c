// The flame graph draws the call tree with its roots on top. A box is as wide as its time.

#include <fmt/format.h>

#include <algorithm>

#include "profiler/views/html/markup.hpp"
#include "profiler/views/tables/dashboard.hpp"
#include "profiler/views/tables/units.hpp"

namespace opx::profiler::views {
namespace {

constexpr int box_height = 23;
constexpr std::size_t most_flame_levels = 40;
/// A narrower box would be under a pixel wide. This also bounds their number.
constexpr double least_box_share = 0.001;

/// The shares are of the whole width. The inner `svg` clips the label.
std::string flame_box(const Line& line, bool is_op, double start, double share, std::size_t level) {
  const std::string& name = line.cells[0].text;
  const double ns = *line.cells[1].value;
  const double lost_ns = line.cells[3].value.value_or(0);
  const std::string lost = lost_ns > 0 ? ", of which " + time_text(lost_ns) + " lost" : "";
  const std::string figures = joined({time_text(ns), line.cells[2].text}, ", ") + lost;
  const double lost_percent = is_op ? 100 * std::min(1.0, ratio(lost_ns, ns)) : 0;
  const char* const kind = is_op ? "op" : name.starts_with('[') ? "region" : "frame";
  return fmt::format(
      R"(<svg class="{}" x="{:.3f}%" y="{}" width="{:.3f}%" height="{}"><title>{}: {}</title>)"
      R"(<rect width="100%" height="100%"/><rect class="lost" x="{:.1f}%" width="100%" height="100%"/>)"
      R"(<text x="6" y="15.5"><tspan>{}</tspan> <tspan>{}</tspan></text><rect class="edge" width="100%" height="100%"/></svg>)"
      "\n",
      kind, 100 * start, level * box_height, 100 * share, box_height, escaped(name), escaped_figure(figures),
      100 - lost_percent, escaped(name), escaped(line.cells[2].text));
}

}  // namespace

std::string flame_graph(const Profile& profile) {
  const std::vector<Line> lines = call_tree(profile).lines;
  double whole = 0;
  for (const Line& line : lines) whole += line.depth == 0 ? *line.cells[1].value : 0;
  if (whole == 0) return "";

  /// Where the next child of a line goes.
  struct Cursor {
    double start;
    std::size_t level;
  };
  std::vector<Cursor> cursors{{0, 0}};
  std::string boxes;
  std::size_t levels = 0;
  for (std::size_t i = 0; i < lines.size(); ++i) {
    const Line& line = lines[i];
    const double share = ratio(*line.cells[1].value, whole);
    cursors.resize(line.depth + 1);
    const Cursor cursor = cursors.back();
    cursors.back().start += share;
    cursors.push_back({cursor.start, cursor.level + (line.passing ? 0 : 1)});
    if (line.passing || share < least_box_share || cursor.level >= most_flame_levels) continue;
    const bool is_op = i + 1 == lines.size() || lines[i + 1].depth <= line.depth;
    boxes += flame_box(line, is_op, cursor.start, share, cursor.level);
    levels = std::max(levels, cursor.level + 1);
  }
  return fmt::format(
      R"(<figure class="flame"><figcaption>Time by caller <small>Click a box to zoom in, and again to zoom out.</small>)"
      R"(</figcaption><svg role="img" aria-label="Flame graph" height="{}">)"
      "\n{}</svg></figure>\n",
      levels * box_height, boxes);
}

}  // namespace opx::profiler::views
