// The summary is the part of the text report that fits a screen.

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "opx/profiler.hpp"
#include "profiler/views/tables/callers.hpp"
#include "profiler/views/tables/dashboard.hpp"
#include "profiler/views/tables/precision.hpp"
#include "profiler/views/text/parts.hpp"
#include "profiler/views/text/terminal.hpp"
#include "support/process/float_mode.hpp"

namespace opx::profiler {
namespace views {
namespace {

constexpr std::size_t summary_lines = 50;
constexpr std::size_t most_heading_lines = 9;
constexpr std::size_t most_finding_lines = 12;
constexpr std::string_view way_to_the_rest =
    "For the call tree and the other tables, set OPX_REPORT=run.html or run.txt.";

std::size_t line_count(std::string_view text) { return std::ranges::count(text, '\n'); }

std::string first_lines(std::string text, std::size_t most) {
  if (line_count(text) <= most) return text;
  std::size_t end = 0;
  for (std::size_t line = 1; line < most; ++line) end = text.find('\n', end) + 1;
  return text.replace(end, std::string::npos, "     ...\n");
}

/// Takes each group's worst finding, then each one's next, while they fit `room` lines.
std::string worst_findings(const Profile& profile, std::size_t width, std::size_t room) {
  const std::vector<std::vector<Finding>> groups = findings_with_callers(profile).groups;
  if (groups.empty()) return "";
  const auto text_of = [&](const Finding& finding, std::size_t number) {
    return first_lines(finding_text(profile, finding, number, width), most_finding_lines);
  };
  // The title and the line before it, and the count of the rest.
  std::size_t used = 3;
  std::vector<std::size_t> shown(groups.size());
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (std::size_t i = 0; i < groups.size(); ++i) {
      if (shown[i] == groups[i].size()) continue;
      const std::size_t lines = line_count(text_of(groups[i][shown[i]], 1));
      if (used + lines > room) continue;
      used += lines;
      ++shown[i];
      has_grown = true;
    }
  }
  std::string text = "\nFindings\n";
  std::size_t number = 0;
  std::size_t left_out = 0;
  for (std::size_t i = 0; i < groups.size(); ++i) {
    for (std::size_t place = 0; place < shown[i]; ++place) text += text_of(groups[i][place], ++number);
    left_out += groups[i].size() - shown[i];
  }
  return left_out > 0 ? text + fmt::format("     and {} more\n", left_out) : text;
}

struct SummaryTable {
  Table table;
  std::size_t least_ranks;
  std::size_t most_ranks;
};

std::string tables_text(const std::vector<SummaryTable>& tables, std::size_t width) {
  std::string text;
  for (const SummaryTable& each : tables) text += table_text(each.table, width, "");
  return text;
}

/// Gives each table another line in turn, while they fit `room` lines.
void fill_tables(std::vector<SummaryTable>& tables, std::size_t width, std::size_t room) {
  for (bool has_grown = true; std::exchange(has_grown, false);) {
    for (SummaryTable& each : tables) {
      if (each.table.text_ranks >= std::min(each.most_ranks, each.table.lines.size())) continue;
      ++each.table.text_ranks;
      if (line_count(tables_text(tables, width)) > room) {
        --each.table.text_ranks;
      } else {
        has_grown = true;
      }
    }
  }
}

}  // namespace
}  // namespace views

std::string Report::summary(int columns) const {
  const DefaultFloatMode float_mode;
  const std::size_t width = std::max(columns, views::least_columns);
  const views::Profile profile(json_);
  std::vector<views::SummaryTable> tables{{views::costliest_sites(profile), 4, 16},
                                          {views::blas_table(profile), 2, 8},
                                          {views::range_table(profile), 3, 20},
                                          {views::lost_digit_table(profile), 3, 12}};
  for (views::SummaryTable& each : tables) each.table.text_ranks = each.least_ranks;
  std::string heading = views::first_lines(views::heading_text(profile, width), views::most_heading_lines);
  const std::string ending = '\n' + views::wrapped("", views::way_to_the_rest, width);
  const std::size_t room = views::summary_lines - views::line_count(heading + ending);
  const std::string least_tables = views::tables_text(tables, width);
  const std::string findings = views::worst_findings(profile, width, room - views::line_count(least_tables));
  if (findings.empty() && least_tables.empty()) return heading;
  views::fill_tables(tables, width, room - views::line_count(findings));
  return heading + findings + views::tables_text(tables, width) + ending;
}

}  // namespace opx::profiler
