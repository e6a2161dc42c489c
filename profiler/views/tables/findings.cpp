#include "profiler/views/tables/findings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "profiler/views/tables/callers.hpp"
#include "profiler/views/tables/growth.hpp"
#include "profiler/views/tables/precision.hpp"
#include "profiler/views/tables/units.hpp"

namespace opx::profiler::views {
namespace {

constexpr double many_element_calls = 1000;
constexpr double large_copy_bytes = 16 << 20;

std::string non_finites_of(const Row& panic) {
  const auto some = [](double count, const char* what) {
    return count > 0 ? fmt::format("{} {}", count_text(count), what) : "";
  };
  const double negative = panic.amount("negative_inf");
  return joined({some(panic.amount("nan"), "NaN"),
                 some(panic.amount("inf") - negative, panic.has("negative_inf") ? "+Inf" : "Inf"),
                 some(negative, "-Inf")},
                ", ");
}

std::vector<Finding> panic_findings(const Profile& profile) {
  std::vector<Finding> found;
  for (const Row& panic : profile.rows("panics")) {
    const double times = panic.amount("count");
    const std::string what = times > 1 ? fmt::format("panicked {} times", count_text(times)) : "panicked";
    Finding finding{Concern::panic, panic,
                    joined({what, non_finites_of(panic)}, times > 1 ? ", first on " : " on ")};
    for (const char* const key : {"label", "cause", "origin", "value_source"}) {
      if (!panic.text(key).empty())
        finding.facts.push_back({std::string_view(key) == "value_source" ? "source" : key, panic.text(key)});
    }
    found.push_back(std::move(finding));
  }
  return found;
}

std::vector<Fact> sample_facts(const Row& site) {
  std::vector<Fact> facts;
  const std::vector<Row> arrays = site.rows("sample");
  for (std::size_t i = 0; i < arrays.size(); ++i) {
    const Row& array = arrays[i];
    const char* const usual_name = i + 1 == arrays.size() ? "z" : i == 0 ? "x" : i == 1 ? "y" : "input";
    facts.push_back({array.has("name") ? array.text("name") : usual_name,
                     fmt::format("{}{}, strides {}", array.text("dtype"), list_text(array.numbers("shape")),
                                 list_text(array.numbers("strides")))});
  }
  return facts;
}

std::string loss_text(const Profile& profile, double lost_ns) {
  if (profile.working_ns() == 0) return time_text(lost_ns);
  return fmt::format("{} ({})", time_text(lost_ns),
                     share_text(std::min(ratio(lost_ns, profile.working_ns()), 1.0)));
}

/// A loss under a hundredth of the run isn't worth the reader's time.
bool is_worth_telling(const Profile& profile, double lost_ns) {
  return lost_ns > 0 && lost_ns >= profile.working_ns() / 100;
}

/// Shows the arrays that the advice's sentences start with, or all if there are none.
Finding layout_finding(const Profile& profile, const Row& site) {
  const double lost = site.amount("lost_ns");
  const std::string advice = site.text("advice");
  std::vector<Fact> facts = sample_facts(site);
  const auto is_unnamed = [sentences = ". " + advice](const Fact& array) {
    return sentences.find(". " + array.label + ' ') == std::string::npos;
  };
  if (!std::ranges::all_of(facts, is_unnamed)) std::erase_if(facts, is_unnamed);
  return {Concern::layout,
          site,
          joined({fmt::format("loses {} to its layout", loss_text(profile, lost)),
                  joined(site.texts("penalties"), ", ")},
                 ": "),
          std::move(facts),
          advice,
          lost};
}

Finding rewrite_finding(const Profile& profile, const Row& rewrite) {
  const double lost = rewrite.amount("lost_ns");
  const std::string headline = rewrite.text("kind") == "batch"
                                   ? fmt::format("and its neighbours lose {} to {}", loss_text(profile, lost),
                                                 counted(rewrite.amount("calls"), "tiny call"))
                                   : fmt::format("starts a chain that loses {}", loss_text(profile, lost));
  return {Concern::rewrite, rewrite, headline, {}, rewrite.text("advice"), lost};
}

Finding element_finding(const Profile& profile, const Row& site) {
  const double lost = element_loss(site);
  return {
      Concern::elements,
      site,
      fmt::format("loses {} going element by element", loss_text(profile, lost)),
      {{"calls", fmt::format("{}, of {} each", count_text(site.amount("calls")),
                             time_text(ratio(lost, site.amount("calls"))))}},
      "Use an op on the whole array, or take all the elements at once with `to_vector<T>()` or `data<T>()`.",
      lost};
}

std::vector<Finding> time_findings(const Profile& profile) {
  std::vector<Finding> found;
  for (const Row& site : profile.rows("sites")) {
    if (is_worth_telling(profile, site.amount("lost_ns"))) found.push_back(layout_finding(profile, site));
  }
  for (const Row& rewrite : profile.rows("rewrites")) {
    if (is_worth_telling(profile, rewrite.amount("lost_ns")))
      found.push_back(rewrite_finding(profile, rewrite));
  }
  for (const Row& site : profile.rows("element_access")) {
    // A program that stores one value at each step, such as a loss, isn't looping over elements.
    if (is_worth_telling(profile, element_loss(site))) found.push_back(element_finding(profile, site));
  }
  sort_by_weight(found, [](const Finding& finding) { return finding.lost_ns; });
  return found;
}

std::vector<Finding> growth_findings(const Profile& profile) {
  std::vector<Finding> found;
  for (const auto& [range, growth] : ranges_by_urgency(profile)) {
    if (!growth) break;
    Finding finding{Concern::growth, range,
                    fmt::format("grows from {} to {} in {}", magnitude_text(growth->from),
                                magnitude_text(growth->to), counted(growth->calls, "call"))};
    if (const double call = range.amount("first_not_finite"); call > 0) {
      finding.advice = fmt::format("It overflowed {} at call {}.", range.text("dtype"), count_text(call));
    } else if (growth->calls_left) {
      finding.advice = fmt::format("At that rate it overflows {} in about {}.", range.text("dtype"),
                                   counted(*growth->calls_left, "more call"));
    }
    found.push_back(std::move(finding));
  }
  return found;
}

std::vector<Finding> copy_findings(const Profile& profile) {
  std::vector<Finding> found;
  for (const Row& site : profile.rows("sites", "copied_bytes")) {
    if (site.amount("copied_bytes") < large_copy_bytes) break;
    const std::string op = site.text("op");
    const char* const advice =
        op == "copy" ? "No view has that shape. Keep the array in C order, or reshape it once and keep that."
        : op.starts_with("linalg.")
            ? "BLAS takes an operand where it lies only if its rows or columns are contiguous, and "
              "`out` doesn't overlap it. Copy it once, ahead of the calls."
            : "The result overlaps an operand, or the op takes only C order. Give `out` memory of its own, "
              "or copy the operand once, ahead of the calls.";
    found.push_back({Concern::copies, site,
                     fmt::format("copies {} unasked in {}", bytes_text(site.amount("copied_bytes")),
                                 counted(site.amount("calls"), "call")),
                     sample_facts(site), advice});
  }
  return found;
}

/// Reports from before pricing have neither key.
bool is_priced(const Row& site) { return site.has("priced") ? site.flag("priced") : site.has("lost_ns"); }

Table folded_flags(const Profile& profile, bool priced) {
  Table table{"",
              {site_column,
               op_column,
               {"time"},
               {"penalties", Content::text},
               {"caller", Content::text},
               {"why", Content::text}}};
  const SampledCallers callers(profile);
  std::set<std::string> all;
  for (const Row& site : profile.rows("sites", "ns")) {
    const std::vector<std::string> penalties = site.texts("penalties");
    if (penalties.empty() || is_worth_telling(profile, site.amount("lost_ns")) || is_priced(site) != priced)
      continue;
    all.insert(penalties.begin(), penalties.end());
    table.add({profile.site(site),
               {site.text("op")},
               time_cell(site.amount("ns")),
               {joined(penalties, ", ")},
               {callers.flagged_caller_of(site)},
               {site.text("advice")}});
  }
  const bool one = table.lines.size() == 1;
  const char* const verdict = priced ? (one ? "has no sure saving" : "have no sure saving")
                                     : (one ? "wasn't priced" : "weren't priced");
  table.title = fmt::format("{} {} ({})", counted(static_cast<double>(table.lines.size()), "flagged site"),
                            verdict, joined({all.begin(), all.end()}, ", "));
  return table;
}

}  // namespace

double element_loss(const Row& site) {
  if (site.amount("calls") < many_element_calls) return 0;
  return site.amount(site.has("lost_ns") ? "lost_ns" : "ns");
}

ReportFindings findings_of(const Profile& profile) {
  ReportFindings findings{
      .groups = {}, .harmless = folded_flags(profile, true), .unpriced = folded_flags(profile, false)};
  for (const auto find : {panic_findings, precision_findings, decision_findings, time_findings,
                          growth_findings, copy_findings}) {
    std::vector<Finding> group = find(profile);
    for (const Finding& finding : group) findings.lost_ns += finding.lost_ns;
    if (!group.empty()) findings.groups.push_back(std::move(group));
  }
  return findings;
}

}  // namespace opx::profiler::views
