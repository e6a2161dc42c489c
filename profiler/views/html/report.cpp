// The HTML report is one page. All of it is written here, and its script only sorts tables and zooms the
// flame graph.

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "opx/profiler.hpp"
#include "profiler/views/html/markup.hpp"
#include "profiler/views/html/page_parts.hpp"
#include "profiler/views/tables/callers.hpp"
#include "profiler/views/tables/dashboard.hpp"
#include "profiler/views/tables/units.hpp"
#include "support/process/float_mode.hpp"

namespace opx::profiler {
namespace views {

std::string escaped(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const bool is_special = std::string_view("&<>\"'").find(letter) != std::string_view::npos;
    safe += is_special ? fmt::format("&#{};", static_cast<int>(letter)) : std::string(1, letter);
  }
  return safe;
}

std::string escaped_figure(std::string_view text) {
  std::string safe = escaped(text);
  for (std::size_t at = safe.find(" us"); at != std::string::npos; at = safe.find(" us", at + 1)) {
    const bool after_digit = at > 0 && safe[at - 1] >= '0' && safe[at - 1] <= '9';
    if (after_digit) safe.replace(at + 1, 1, "µ");
  }
  return safe;
}

namespace {

constexpr std::size_t ranks_in_page = 2000;
constexpr std::size_t open_findings = 5;
constexpr std::size_t max_page_indent = 24;
/// The CSS class and the badge of each `Concern`.
constexpr std::array<std::array<const char*, 2>, 7> concern_names{{{"panic", "panic"},
                                                                   {"slow", "layout"},
                                                                   {"slow", "elements"},
                                                                   {"slow", "rewrite"},
                                                                   {"growth", "blow-up"},
                                                                   {"copies", "copies"},
                                                                   {"growth", "precision"}}};
/// The CSS class of each `Content`.
constexpr std::array content_classes{"text", "site", "number", "number share"};

std::string element(std::string_view name, std::string_view css_class, std::string_view inside) {
  if (inside.empty()) return "";
  if (css_class.empty()) return fmt::format("<{0}>{1}</{0}>", name, inside);
  return fmt::format(R"(<{0} class="{1}">{2}</{0}>)", name, css_class, inside);
}

std::string prose_html(std::string_view text) {
  std::string html;
  while (true) {
    const std::size_t open = text.find('`');
    const std::size_t close = open == std::string_view::npos ? open : text.find('`', open + 1);
    if (close == std::string_view::npos) return html + escaped(text);
    html +=
        escaped(text.substr(0, open)) + element("code", "", escaped(text.substr(open + 1, close - open - 1)));
    text.remove_prefix(close + 1);
  }
}

std::string cell_html(const Cell& cell, Content content, std::size_t depth) {
  std::string html = fmt::format(R"(<td class="{}")", content_classes[static_cast<int>(content)]);
  if (cell.value) html += fmt::format(R"( data-value="{}")", *cell.value);
  if (!cell.detail.empty()) html += fmt::format(R"( title="{}")", escaped(cell.detail));
  html += '>';
  for (std::size_t i = 0; i < std::min(depth, max_page_indent); ++i) html += "<i></i>";
  html += cell.value ? escaped_figure(cell.text) : escaped(cell.text);
  if (content == Content::share && cell.value) {
    html += fmt::format(R"(<svg aria-hidden="true"><rect width="{:.1f}%" height="100%"/></svg>)",
                        100 * std::min(*cell.value, 1.0));
  }
  return html + "</td>";
}

std::string table_html(const Table& table) {
  const std::vector<std::size_t> columns = table.filled_columns();
  std::string html = fmt::format(R"(<div class="scroll"><table class="{}"><thead><tr>)",
                                 table.is_tree ? "tree" : "sortable");
  for (const std::size_t i : columns) {
    const Column& column = table.columns[i];
    html += element("th", content_classes[static_cast<int>(column.content)],
                    table.is_tree ? column.title : element("button", "", column.title));
  }
  html += "</tr></thead><tbody>\n";
  std::size_t left_out = 0;
  for (const Line& line : table.lines) {
    if (line.rank >= ranks_in_page) {
      ++left_out;
      continue;
    }
    html += "<tr>";
    for (const std::size_t i : columns)
      html += cell_html(line.cells[i], table.columns[i].content, i == 0 ? line.depth : 0);
    html += "</tr>\n";
  }
  html += "</tbody></table></div>";
  const std::string more = left_out > 0 ? fmt::format("And {} more, in the JSON.", left_out) : "";
  return html + element("p", "help", escaped_figure(joined({more, table.note, table.help}, " ")));
}

std::string source_html(const Row& row) {
  std::string source = row.text("source");
  source.erase(0, source.find_first_not_of(' '));
  if (source.empty()) return "";
  return fmt::format(R"(<pre class="source"><span>{}</span><code>{}</code></pre>)",
                     count_text(row.amount("line")), escaped(source));
}

std::string finding_html(const Profile& profile, const Finding& finding) {
  const auto [css_class, badge] = concern_names[static_cast<int>(finding.concern)];
  const Cell site = profile.site(finding.row);
  const std::string function = finding.row.text("function");
  std::string facts;
  for (const Fact& fact : finding.facts) {
    const bool is_prose = finding.concern == Concern::panic || finding.concern == Concern::precision;
    facts += fmt::format("<dt>{}</dt><dd>{}</dd>", escaped(fact.label),
                         is_prose ? escaped(fact.text) : escaped_figure(fact.text));
  }
  return fmt::format(
      R"(<article class="finding {}"><h3><span class="badge">{}</span> <span class="where" title="{}">{}</span> <b>{}</b> {} {}</h3>)"
      "{}<div class=\"body\">{}{}</div></article>\n",
      css_class, badge, escaped(site.detail), escaped(site.text), escaped(finding.row.text("op")),
      escaped_figure(finding.headline),
      element("small", "", function.empty() ? "" : "in " + escaped(function)), source_html(finding.row),
      element("dl", "", facts), element("p", "advice", prose_html(finding.advice)));
}

std::string folded_html(std::string_view summary, const std::string& inside) {
  return fmt::format("<details><summary>{}</summary>{}</details>\n", escaped(summary), inside);
}

std::string findings_html(const Profile& profile, const ReportFindings& findings) {
  std::string html;
  for (const std::vector<Finding>& group : findings.groups) {
    std::string rest;
    for (std::size_t i = 0; i < std::min(group.size(), ranks_in_page); ++i)
      (i < open_findings ? html : rest) += finding_html(profile, group[i]);
    if (group.size() > ranks_in_page) rest += element("p", "help", "The rest are in the JSON.");
    if (!rest.empty())
      html += folded_html(fmt::format("{} more like these", group.size() - open_findings), rest);
  }
  if (html.empty())
    html = element("p", "clear", "No panic, priced loss, blow-up or large hidden copy was recorded.");
  for (const Table* const table : {&findings.harmless, &findings.unpriced}) {
    if (!table->lines.empty()) html += folded_html(table->title, table_html(*table));
  }
  return html;
}

std::string header_html(const Profile& profile, const ReportFindings& findings) {
  std::string figures;
  const auto add = [&](bool is_shown, const char* css_class, const char* name, const std::string& value) {
    if (is_shown)
      figures +=
          element("div", css_class, fmt::format("<dt>{}</dt><dd>{}</dd>", name, escaped_figure(value)));
  };
  const auto panics = static_cast<double>(profile.rows("panics").size());
  double peak = 0;
  for (const Row& device : profile.rows("memory")) peak = std::max(peak, device.amount("peak_bytes"));
  add(panics > 0, "panic", "panicked", counted(panics, "site"));
  add(findings.lost_ns > 0, "slow", "time lost", time_text(findings.lost_ns));
  add(true, "", "time recorded", time_text(profile.total_ns()));
  add(profile.amount("wall_ns") > 0, "", "wall time", time_text(profile.amount("wall_ns")));
  add(true, "", "op calls", count_text(profile.calls()));
  add(peak > 0, "", "peak memory", bytes_text(peak));
  add(profile.amount("processes") > 1, "", "processes", count_text(profile.amount("processes")));
  std::string html =
      fmt::format(R"(<header><h1><span>opx profile</span> {}</h1><dl class="figures">{}</dl></header>)",
                  escaped(profile.text("program")), figures);
  for (const std::string& note : profile.texts("notes")) html += element("p", "note", prose_html(note));
  return html;
}

std::string body_html(const Profile& profile) {
  const ReportFindings findings = findings_with_callers(profile);
  std::string links;
  std::string sections;
  std::size_t count = 0;
  const auto add = [&](const std::string& title, const std::string& inside) {
    if (inside.empty()) return;
    links += fmt::format(R"(<a href="#s{}">{}</a>)", ++count, escaped(title));
    sections += fmt::format("<section id=\"s{}\"><h2>{}</h2>\n{}</section>\n", count, escaped(title), inside);
  };
  add("Findings", findings_html(profile, findings));
  add("Where the time goes", element("div", "charts", flame_graph(profile) + time_charts(profile)));
  if (const std::string charts = range_charts(profile); !charts.empty()) {
    add("Ranges over time",
        element("div", "charts ranges", charts) + element("p", "help",
                                                          "Each site's least to greatest magnitude, on a log "
                                                          "scale. A red line marks the first NaN or Inf."));
  }
  for (const Table& table : dashboard_of(profile)) add(table.title, table_html(table));
  return fmt::format("<main>{}\n{}</main>\n<nav aria-label=\"Sections\">{}</nav>",
                     header_html(profile, findings), sections, links);
}

}  // namespace
}  // namespace views

std::string Report::html() const {
  const DefaultFloatMode float_mode;
  const views::Profile profile(json_);
  return fmt::format(R"(<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src '{}'; script-src '{}'; base-uri 'none'; form-action 'none'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{}</title>
<style>{}</style>
</head>
<body>
{}
<script>{}</script>
</body>
</html>
)",
                     views::page_style.hash, views::page_script.hash,
                     views::escaped(views::joined({"opx profile", profile.text("program")}, ": ")),
                     views::page_style.text, views::body_html(profile), views::page_script.text);
}

}  // namespace opx::profiler
