#include "profiler/views/tables/callers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "profiler/views/model/caller_names.hpp"
#include "profiler/views/tables/units.hpp"
#include "profiler/views/text/terminal.hpp"

namespace opx::profiler::views {
namespace {

/// Some rows that have one name, and the sum of their weights.
struct RowGroup {
  std::string name;
  std::vector<Row> rows{};
  double weight = 0;
};

/// `names` has one for each row. The heaviest group comes first.
std::vector<RowGroup> group_rows(const std::vector<Row>& rows, const std::vector<std::string>& names,
                                 const char* weight_key) {
  std::map<std::string, std::size_t> places;
  std::vector<RowGroup> groups;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    const std::size_t at = places.try_emplace(names[i], groups.size()).first->second;
    if (at == groups.size()) groups.push_back({names[i]});
    groups[at].rows.push_back(rows[i]);
    groups[at].weight += rows[i].amount(weight_key);
  }
  sort_by_weight(groups, [](const RowGroup& group) { return group.weight; });
  return groups;
}

std::vector<std::string> names_by(const std::vector<Row>& rows, std::string (*name_of)(const Row&)) {
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const Row& row : rows) names.push_back(name_of(row));
  return names;
}

/// An empty name stands for the callers that weren't kept, which alone make no difference.
bool names_differ(const std::vector<std::string>& names) {
  std::set<std::string> distinct(names.begin(), names.end());
  distinct.erase("");
  return distinct.size() > 1;
}

/// Names each row by the nearest frame in which the stacks differ. It returns nothing if there is none.
std::vector<std::string> nearest_difference(const std::vector<Row>& rows) {
  std::vector<std::vector<FrameName>> stacks;
  std::size_t deepest = 0;
  for (const Row& row : rows) deepest = std::max(deepest, stacks.emplace_back(callers_of(row)).size());
  std::vector<std::string> names(rows.size());
  for (std::size_t depth = 0; depth < deepest; ++depth) {
    for (std::size_t i = 0; i < rows.size(); ++i)
      names[i] = depth < stacks[i].size() ? stacks[i][depth].full() : "";
    if (names_differ(names)) return names;
  }
  return {};
}

std::vector<Fact> facts_of_one_caller(const Row& row) {
  std::vector<Fact> facts{{"caller", caller_text(row)}, {"region", region_text(row)}};
  std::erase_if(facts, [](const Fact& fact) { return fact.text.empty(); });
  return facts;
}

/// Names the callers that have a fair share of a finding, and the region if one has nearly all of it.
std::vector<Fact> facts_of_sampled_callers(std::vector<Row> rows, Concern concern) {
  constexpr std::size_t most_named = 2;
  constexpr double nearly_all = 0.9;
  const auto any_has = [&](auto has) { return std::ranges::any_of(rows, has); };
  const bool is_priced =
      concern == Concern::layout && any_has([](const Row& row) { return row.amount("lost_ns") > 0; });
  const auto is_flagged = [](const Row& row) { return row.flag("flagged"); };
  if ((concern == Concern::layout || concern == Concern::copies) && !is_priced && any_has(is_flagged))
    std::erase_if(rows, [&](const Row& row) { return !is_flagged(row); });
  const char* const weight_key = is_priced ? "lost_ns" : "ns";
  std::erase_if(rows, [&](const Row& row) { return row.amount(weight_key) == 0; });
  double whole = 0;
  for (const Row& row : rows) whole += row.amount(weight_key);

  std::vector<Fact> facts;
  const std::vector<RowGroup> callers = group_rows(rows, names_by(rows, caller_text), weight_key);
  for (std::size_t i = 0; i < std::min(callers.size(), most_named); ++i) {
    const double share = ratio(callers[i].weight, whole);
    if (callers[i].name.empty() || (i > 0 && share < 1 - nearly_all)) continue;
    const std::string lead = callers.size() > 1 ? share_text(share) + " from " : "";
    facts.push_back({"caller", lead + callers[i].name});
  }
  const std::vector<RowGroup> regions = group_rows(rows, names_by(rows, region_text), weight_key);
  if (!regions.empty() && !regions[0].name.empty() && regions[0].weight >= nearly_all * whole)
    facts.push_back({"region", regions[0].name});
  return facts;
}

Table site_tree(const Profile& profile, const char* title, bool only_shared) {
  // A longer name would push out the figures.
  constexpr std::size_t longest_name = 40;
  Table table{title,
              {site_column, op_column, spare("calls"), {"time"}, {"share", Content::share}, spare("lost")}};
  table.is_tree = true;
  std::vector<Row> sites = profile.rows("sites");
  for (const Row& access : profile.rows("element_access")) {
    if (!access.flag("in_sites")) sites.push_back(access);
  }
  sort_by_weight(sites, [](const Row& site) { return site.amount("ns"); });
  const SampledCallers callers(profile);
  std::vector<double> weights;
  for (const Row& site : sites) {
    const std::vector<CallerShare> shares = callers.shares_of(site);
    if (only_shared && shares.empty()) continue;
    const auto add = [&](std::vector<Cell> cells, double ns, double lost_ns, std::size_t depth) {
      cells.insert(cells.end(),
                   {time_cell(ns), share_cell(ns, profile.total_ns()), blank_if_0(time_cell(lost_ns))});
      table.lines.push_back({.cells = std::move(cells), .depth = depth});
      // No caller may outrank its site.
      weights.push_back(std::min(ns, site.amount("ns")));
    };
    add({profile.site(site), {site.text("op")}, count_cell(site.amount("calls"))}, site.amount("ns"),
        site.amount("lost_ns"), 0);
    for (const CallerShare& share : shares) {
      Cell name = share.name;
      name.text = "from " + keep_start(name.text, longest_name);
      add({name, {}, {}}, share.ns, share.lost_ns, 1);
    }
  }
  std::size_t rank = 0;
  for (const std::size_t line : heaviest_first(weights)) table.lines[line].rank = rank++;
  return table;
}

}  // namespace

SampledCallers::SampledCallers(const Profile& profile) {
  for (const Row& row : profile.rows("callers")) by_site_[site_identity(row)].push_back(row);
}

std::vector<Row> SampledCallers::of(const Row& site) const {
  const auto found = by_site_.find(site_identity(site));
  return found == by_site_.end() ? std::vector<Row>() : found->second;
}

std::vector<CallerShare> SampledCallers::shares_of(const Row& site) const {
  const std::vector<Row> rows = of(site);
  std::vector<std::string> names = nearest_difference(rows);
  if (names.empty()) {
    names = names_by(
        rows, [](const Row& row) { return region_text(row).empty() ? "" : '[' + region_text(row) + ']'; });
    if (!names_differ(names)) return {};
  }
  std::vector<CallerShare> shares;
  for (const RowGroup& group : group_rows(rows, names, "ns")) {
    const std::vector<std::string> chains = names_by(group.rows, caller_text);
    CallerShare share{{.text = group.name.empty() ? "(others)" : group.name,
                       .detail = names_differ(chains) ? "" : chains[0]},
                      group.weight};
    for (const Row& row : group.rows) share.lost_ns += row.amount("lost_ns");
    shares.push_back(std::move(share));
  }
  return shares;
}

std::string SampledCallers::flagged_caller_of(const Row& site) const {
  std::vector<Row> rows = of(site);
  std::erase_if(rows, [](const Row& row) { return !row.flag("flagged"); });
  return rows.empty() ? "" : group_rows(rows, names_by(rows, caller_text), "ns")[0].name;
}

ReportFindings findings_with_callers(const Profile& profile) {
  const SampledCallers callers(profile);
  ReportFindings findings = findings_of(profile);
  for (std::vector<Finding>& group : findings.groups) {
    for (Finding& finding : group) {
      const auto names_caller = [](const Fact& fact) { return fact.label == "caller"; };
      if (std::ranges::any_of(finding.facts, names_caller)) continue;
      // The time of a site says nothing of whose values are at fault.
      const bool is_of_values = finding.concern == Concern::panic || finding.concern == Concern::growth;
      const std::vector<Fact> facts =
          finding.row.has("frames") || is_of_values
              ? facts_of_one_caller(finding.row)
              : facts_of_sampled_callers(callers.of(finding.row), finding.concern);
      finding.facts.insert(finding.facts.begin(), facts.begin(), facts.end());
    }
  }
  return findings;
}

Table costliest_sites(const Profile& profile) { return site_tree(profile, "Costliest sites", false); }

Table caller_table(const Profile& profile) {
  Table table = site_tree(profile, "Callers", true);
  table.text_ranks = 15;
  table.help = "The sites that have several callers. A caller's time is estimated from sampled stacks.";
  return table;
}

}  // namespace opx::profiler::views
