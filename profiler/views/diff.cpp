#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "opx/error.hpp"
#include "opx/profiler.hpp"
#include "profiler/views/model/profile.hpp"
#include "profiler/views/model/spread.hpp"
#include "profiler/views/tables/units.hpp"
#include "profiler/views/text/terminal.hpp"
#include "support/process/float_mode.hpp"

namespace opx::profiler {
namespace views {
namespace {

constexpr std::size_t diff_columns = 80;
constexpr const char* element_op = "(element access)";

struct Change {
  Cell name{};
  std::string op{};
  std::array<double, 2> ns{};
  std::array<double, 2> calls{};
  std::array<double, 2> fault_ns{};
  std::array<double, 2> bytes{};
  std::array<Histogram, 2> durations{};

  void add(std::size_t side, const Row& row) {
    ns[side] += row.amount("ns");
    calls[side] += row.amount("calls");
    fault_ns[side] += row.amount("fault_ns");
    bytes[side] += row.amount("bytes");
    for (const auto& step : row.pairs("durations")) durations[side].push_back(step);
  }
  [[nodiscard]] double growth() const { return ns[1] - ns[0]; }
  /// Returns the growth that comes with moving more bytes, which no machine is to blame for.
  [[nodiscard]] double growth_by_work() const {
    return std::min(growth(), ns[0] * (ratio(bytes[1], bytes[0]) - 1));
  }

  /// `usual_faults` is that of `usual_faults_of`.
  [[nodiscard]] Spread spread(double usual_faults) const {
    // Access to single elements has no histogram, but only the number of its calls is the program's doing.
    if (op == element_op) {
      return Spread::of_chance(
          std::max(std::min(calls[0], calls[1]) * (ratio(ns[1], calls[1]) - ratio(ns[0], calls[0])), 0.0));
    }
    Spread spread(durations[0], durations[1]);
    spread.excuse_faults(std::max(usual_faults * fault_ns[1] - fault_ns[0], 0.0));
    return spread;
  }

  [[nodiscard]] std::string relative_text() const {
    if (growth() == 0) return "0%";
    if (ns[0] == 0) return "new";
    if (ns[1] == 0) return "gone";
    return (growth() > 0 ? '+' : '-') + rate_text(100 * ratio(std::abs(growth()), ns[0])) + '%';
  }

  [[nodiscard]] std::string calls_text() const {
    return calls[0] == calls[1] ? count_text(calls[0]) : count_text(calls[0]) + " -> " + count_text(calls[1]);
  }
};

using Sides = std::array<const Profile*, 2>;

std::vector<Change> op_changes(const Sides& sides) {
  std::map<std::string, Change> by_name;
  for (std::size_t side = 0; side < sides.size(); ++side) {
    for (const Row& op : sides[side]->rows("ops")) by_name[op.text("name")].add(side, op);
    for (const Row& site : sides[side]->rows("element_access")) {
      if (!site.flag("in_sites")) by_name[element_op].add(side, site);
    }
  }
  std::vector<Change> changes;
  for (auto& [name, change] : by_name) {
    change.op = name;
    changes.push_back(std::move(change));
  }
  return changes;
}

std::vector<Row> timed_sites(const Profile& profile) {
  std::vector<Row> sites = profile.rows("sites");
  for (const Row& site : profile.rows("element_access")) {
    if (!site.flag("in_sites")) sites.push_back(site);
  }
  sort_by_weight(sites, [](const Row& site) { return -site.amount("line"); });
  return sites;
}

/// Returns "" if the site lacks the clue. The key omits folders, since two checkouts differ in them.
std::string site_key(const Row& site, std::string_view clue) {
  const std::string value = clue == "line" ? count_text(site.amount("line")) : site.text(clue.data());
  const std::string file = site.text("file");
  return value.empty() ? ""
                       : fmt::format("{}\n{}\n{}", file.substr(file.rfind('/') + 1), site.text("op"), value);
}

/// Lines move, so a site is known first by its source text, then by its line, then by its function.
std::vector<Change> site_changes(const Sides& sides) {
  std::vector<Row> earlier = timed_sites(*sides[0]);
  std::vector<Row> later = timed_sites(*sides[1]);
  std::vector<Change> changes;
  const auto start = [&](std::size_t side, const Row& site) -> Change& {
    changes.push_back({sides[side]->site(site), site.text("op")});
    changes.back().add(side, site);
    return changes.back();
  };
  for (const std::string_view clue : {"source", "line", "function"}) {
    std::multimap<std::string, Row> candidates;
    for (const Row& site : earlier) candidates.emplace(site_key(site, clue), site);
    std::erase_if(later, [&](const Row& site) {
      const std::string key = site_key(site, clue);
      const auto match = candidates.lower_bound(key);
      if (key.empty() || match == candidates.end() || match->first != key) return false;
      start(1, site).add(0, match->second);
      candidates.erase(match);
      return true;
    });
    earlier.clear();
    for (const auto& [key, site] : candidates) earlier.push_back(site);
    sort_by_weight(earlier, [](const Row& site) { return -site.amount("line"); });
  }
  for (const Row& site : earlier) start(0, site);
  for (const Row& site : later) start(1, site);
  return changes;
}

Table change_table(const char* title, std::vector<Change> changes, std::size_t shown) {
  // Ops have no site, and a first column is never dropped for being blank.
  const bool has_sites = !changes.empty() && !changes[0].name.text.empty();
  Table table{title, {op_column, {"before"}, {"after"}, {"change"}, spare("calls")}, shown};
  if (has_sites) table.columns.insert(table.columns.begin(), site_column);
  sort_by_weight(changes, [](const Change& change) { return std::abs(change.growth()); });
  for (const Change& change : changes) {
    if (change.growth() == 0) break;
    std::vector<Cell> cells{{change.op},
                            time_cell(change.ns[0]),
                            time_cell(change.ns[1]),
                            {change.relative_text()},
                            {change.calls_text()}};
    if (has_sites) cells.insert(cells.begin(), change.name);
    table.add(std::move(cells));
  }
  return table;
}

Table new_panic_table(const Profile& before, const Profile& after) {
  std::set<std::string> known;
  for (const Row& panic : before.rows("panics")) known.insert(panic.text("op"));
  Table table{"New panics", {site_column, op_column, {"NaN"}, {"Inf"}, {"cause", Content::text}}};
  for (const Row& panic : after.rows("panics")) {
    if (known.contains(panic.text("op"))) continue;
    table.add({after.site(panic),
               {panic.text("op")},
               count_cell(panic.amount("nan")),
               count_cell(panic.amount("inf")),
               {panic.text("cause")}});
  }
  return table;
}

void check_share(const char* name, double share) {
  if (!(share >= 0))
    throw ConfigError(
        fmt::format("profiler::diff: the {} is {}. Give a share of 0 or more, such as 0.1.", name, share));
}

/// Returns the number of large arrays that took fresh memory, and so had page faults.
double fresh_blocks(const Profile& profile) {
  for (const Row& cache : profile.rows("caches")) {
    if (cache.text("name") == "host_pool") return cache.amount("misses");
  }
  return 0;
}

/// Returns the share of the later run's page faults that the earlier run had too.
double usual_faults_of(const Profile& before, const Profile& after) {
  // An older report doesn't say what its faults took, so their growth is unknown.
  if (std::ranges::none_of(before.rows("ops"), [](const Row& op) { return op.has("fault_ns"); })) return 0;
  return fresh_blocks(after) > fresh_blocks(before) ? fresh_blocks(before) / fresh_blocks(after) : 1;
}

/// Returns the share by which a slower core may have slowed the later run's ops.
double core_slowdown(const Profile& before, const Profile& after) {
  // An op shares the core's caches as well as its units, and slows about twice as much as the probe.
  constexpr double sensitivity = 2;
  return std::clamp(sensitivity * (ratio(after.amount("probe_ns"), before.amount("probe_ns")) - 1), 0.0, 1.0);
}

/// Returns the share by which programs that took turns with the later run may have slowed it, by emptying the
/// caches. The probe doesn't see that.
double cache_slowdown(const Profile& after) {
  return after.amount("paused_ns") > after.total_ns() / 20 ? 0.4 : 0;
}

/// Whether the calls that have gone took at least half as long as the ops that are new, as after fusing.
/// Then only the total can tell whether the change was for the worse.
bool new_ops_replace_others(const std::vector<Change>& changes) {
  double gone_ns = 0;
  double new_ns = 0;
  for (const Change& change : changes) {
    gone_ns += change.ns[0] * ratio(std::max(change.calls[0] - change.calls[1], 0.0), change.calls[0]);
    if (change.ns[0] == 0) new_ns += change.ns[1];
  }
  return 2 * gone_ns >= new_ns;
}

Diff diff_of(const Profile& before, const Profile& after, const DiffOptions& options) {
  std::vector<Change> changes = op_changes({&before, &after});
  std::vector<Spread> spreads;
  spreads.reserve(changes.size());
  const double usual_faults = usual_faults_of(before, after);
  for (const Change& change : changes) spreads.push_back(change.spread(usual_faults));
  // A larger problem slows all ops too, so their shared slowdown serves only where there is no probe.
  const bool has_probes = before.has("probe_ns") && after.has("probe_ns");
  const double slowdown = std::min(
      cache_slowdown(after) + (has_probes ? core_slowdown(before, after) : Spread::shared_slowdown(spreads)),
      1.0);
  const auto has_regressed = [&](const Change& change, const Spread& spread) {
    const double growth = std::max(spread.sure_growth(change.growth(), slowdown), change.growth_by_work());
    return growth > (change.ns[0] > 0 ? options.threshold * change.ns[0] : 0) &&
           growth > options.floor * before.total_ns();
  };
  const Change total{.ns = {before.total_ns(), after.total_ns()}};
  const bool has_replacements = new_ops_replace_others(changes);
  std::vector<Change> slower;
  std::vector<Change> others;
  Spread of_all;
  for (std::size_t i = 0; i < changes.size(); ++i) {
    of_all += spreads[i];
    const bool is_replacement = changes[i].ns[0] == 0 && has_replacements;
    (!is_replacement && has_regressed(changes[i], spreads[i]) ? slower : others)
        .push_back(std::move(changes[i]));
  }
  const Table panics = new_panic_table(before, after);

  const std::string reasons =
      joined({panics.lines.empty() ? "" : counted(static_cast<double>(panics.lines.size()), "new panic"),
              slower.empty() ? "" : counted(static_cast<double>(slower.size()), "slower op"),
              has_regressed(total, of_all) ? "slower in all" : ""},
             ", ");
  Diff result{!reasons.empty(), ""};
  result.text =
      wrapped("opx diff: ", result.regressed ? "regressed: " + reasons : "no regression", diff_columns);
  result.text += wrapped(
      "",
      fmt::format(
          "Time went from {} to {} ({}). A regression is growth of over "
          "{:g}% of an op's time and {:g}% of the earlier total, beyond the spread of its calls' times.",
          time_text(total.ns[0]), time_text(total.ns[1]), total.relative_text(), 100 * options.threshold,
          100 * options.floor),
      diff_columns);
  if (slowdown >= 0.05) {
    result.text +=
        wrapped("",
                fmt::format("The machine seems slower in the later run, so {} more time is allowed for.",
                            share_text(slowdown)),
                diff_columns);
  }
  for (const std::string& note : before.texts("notes"))
    result.text += wrapped("before: ", note, diff_columns);
  for (const std::string& note : after.texts("notes")) result.text += wrapped("after: ", note, diff_columns);
  for (const Table& table : {panics, change_table("Ops that regressed", std::move(slower), 20),
                             change_table(result.regressed ? "Other ops" : "Ops", std::move(others), 8),
                             change_table("Sites that changed most", site_changes({&before, &after}), 8)})
    result.text += table_text(table, diff_columns, "");
  return result;
}

}  // namespace
}  // namespace views

Diff diff(const Report& before, const Report& after, const DiffOptions& options) {
  const DefaultFloatMode float_mode;
  views::check_share("threshold", options.threshold);
  views::check_share("floor", options.floor);
  return views::diff_of(views::Profile(before.json()), views::Profile(after.json()), options);
}

}  // namespace opx::profiler
