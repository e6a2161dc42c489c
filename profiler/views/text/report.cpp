// The text report is a view of the JSON report.

#include <fmt/format.h>

#include <algorithm>

#include "opx/profiler.hpp"
#include "profiler/views/tables/callers.hpp"
#include "profiler/views/tables/dashboard.hpp"
#include "profiler/views/tables/units.hpp"
#include "profiler/views/text/parts.hpp"
#include "profiler/views/text/terminal.hpp"
#include "support/process/float_mode.hpp"

namespace opx::profiler {
namespace views {
namespace {

/// The limit applies to each group, so that many panics don't hide the slow layouts.
constexpr std::size_t findings_in_text = 5;
constexpr std::size_t unpriced_in_text = 3;
constexpr std::string_view in_other_views = ", in the JSON or HTML";

}  // namespace

std::string heading_text(const Profile& profile, std::size_t width) {
  // The modes ranges and shadow time no calls.
  std::string summary = profile.calls() == 0 ? "no calls timed"
                                             : fmt::format("{}, {}", counted(profile.calls(), "call"),
                                                           time_text(profile.total_ns()));
  if (profile.amount("processes") > 1)
    summary += fmt::format(" in {} processes", count_text(profile.amount("processes")));
  if (profile.amount("wall_ns") > 0)
    summary += fmt::format("; wall time {}", time_text(profile.amount("wall_ns")));
  std::string text =
      wrapped("opx profile: ", joined({keep_end(profile.text("program"), width / 2), summary}, ", "), width);
  for (const std::string& note : profile.texts("notes")) text += wrapped("note: ", note, width);
  return text;
}

std::string finding_text(const Profile& profile, const Finding& finding, std::size_t number,
                         std::size_t width) {
  const std::string lead = fmt::format("{:>3}. ", number);
  const std::string indent(lead.size(), ' ');
  const std::string site = keep_end(profile.site(finding.row).text, width - lead.size());
  std::string text = wrapped(lead, joined({site, finding.row.text("op"), finding.headline}, " "), width);
  constexpr std::size_t label_width = 6;
  for (const Fact& fact : finding.facts) {
    const std::string label = keep_start(fact.label, 2 * label_width);
    const std::string gap(2 + label_width - std::min(label_width, width_of(label)), ' ');
    text += wrapped(fmt::format("{}{}{}", indent, label, gap), fact.text, width);
  }
  if (!finding.advice.empty()) text += wrapped(indent, finding.advice, width);
  return text;
}

namespace {

std::string unpriced_text(const Table& unpriced, std::size_t width) {
  if (unpriced.lines.empty()) return "";
  std::string text = wrapped("  ", unpriced.title + ':', width);
  for (std::size_t i = 0; i < std::min(unpriced.lines.size(), unpriced_in_text); ++i) {
    const std::vector<Cell>& cells = unpriced.lines[i].cells;
    const std::string site = joined({keep_end(cells[0].text, width - 5), cells[1].text}, " ");
    text += wrapped("   - ", joined({site, cells.back().text}, ": "), width);
    const std::string& caller = cells[cells.size() - 2].text;
    if (!caller.empty()) text += wrapped("     caller  ", caller, width);
  }
  if (unpriced.lines.size() > unpriced_in_text)
    text += fmt::format("     and {} more{}\n", unpriced.lines.size() - unpriced_in_text, in_other_views);
  return text;
}

std::string findings_text(const Profile& profile, std::size_t width) {
  const ReportFindings findings = findings_with_callers(profile);
  std::string text;
  std::size_t number = 0;
  for (const std::vector<Finding>& group : findings.groups) {
    for (std::size_t i = 0; i < std::min(group.size(), findings_in_text); ++i)
      text += finding_text(profile, group[i], ++number, width);
    if (group.size() > findings_in_text)
      text += fmt::format("     and {} more{}\n", group.size() - findings_in_text, in_other_views);
  }
  if (!findings.harmless.lines.empty()) text += wrapped("  ", findings.harmless.title + '.', width);
  text += unpriced_text(findings.unpriced, width);
  return text.empty() ? "" : "\nFindings\n" + text;
}

}  // namespace
}  // namespace views

std::string Report::text(int columns) const {
  const DefaultFloatMode float_mode;
  const std::size_t width = std::max(columns, views::least_columns);
  const views::Profile profile(json_);
  std::string text = views::heading_text(profile, width) + views::findings_text(profile, width);
  for (const views::Table& table : views::dashboard_of(profile))
    text += views::table_text(table, width, views::in_other_views);
  return text;
}

}  // namespace opx::profiler
