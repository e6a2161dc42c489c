// This file merges reports by the rules in schema.cpp.

#include <algorithm>
#include <limits>
#include <map>
#include <set>
#include <tuple>

#include "opx/error.hpp"
#include "opx/profiler.hpp"
#include "profiler/views/model/row.hpp"
#include "profiler/views/model/schema.hpp"
#include "profiler/views/tables/units.hpp"
#include "support/json.hpp"
#include "support/process/float_mode.hpp"

namespace opx::profiler {
namespace views {
namespace {

/// This allows eight full traces. Many more would make a report that `from_json` refuses.
constexpr std::size_t max_merged_events = 8 << 16;

/// The sum is exact while it fits 64 bits, and is never infinite, which JSON can't hold.
Json sum_of(const Json& left, const Json& right) {
  if (left.is_number_unsigned() && right.is_number_unsigned()) {
    const std::uint64_t sum = left.get<std::uint64_t>() + right.get<std::uint64_t>();
    if (sum >= left.get<std::uint64_t>()) return sum;
  }
  constexpr double limit = std::numeric_limits<double>::max();
  return std::clamp(left.get<double>() + right.get<double>(), -limit, limit);
}

void add_to(Json& total, const Json& value) { total = total.is_null() ? value : sum_of(total, value); }

Json united(Json items, const Json& more) {
  std::set<std::string> seen(items.begin(), items.end());
  for (const Json& item : more) {
    if (seen.insert(item.get<std::string>()).second) items.push_back(item);
  }
  return items;
}

Json summed_by_time(const Json& left, const Json& right) {
  std::map<double, Json> steps;
  for (const Json* const durations : {&left, &right}) {
    for (const Json& pair : *durations) {
      const auto [step, is_new] = steps.try_emplace(pair[0].get<double>(), pair);
      if (!is_new) add_to(step->second[1], pair[1]);
    }
  }
  Json sum = Json::array();
  for (auto& [time, pair] : steps) sum.push_back(std::move(pair));
  return sum;
}

double least_above_0(double left, double right) {
  return left > 0 && (right <= 0 || left < right) ? left : right;
}

/// Merges two histories call for call, at the coarser of their steps.
Json widened_history(const Row& left, const Row& right) {
  const auto step_of = [](const Row& range) { return std::max(1.0, range.amount("calls_per_step")); };
  const double step = std::max(step_of(left), step_of(right));
  std::vector<std::array<double, 2>> history;
  for (const Row& range : {left, right}) {
    double own_index = 0;
    for (const auto& [least, greatest] : range.pairs("history")) {
      const auto index = static_cast<std::size_t>(own_index++ * step_of(range) / step);
      if (index >= history.size()) history.resize(index + 1);
      history[index] = {least_above_0(history[index][0], least), std::max(history[index][1], greatest)};
    }
  }
  return history;
}

const char* worse_verdict(const std::string& both) {
  const bool vanishes = both.find("vanishes") != std::string::npos;
  if (both.find("overflows") != std::string::npos) return vanishes ? "overflows and vanishes" : "overflows";
  return vanishes ? "vanishes" : "fits";
}

bool is_costlier(const Row& site, const Row& other) {
  const auto cost = [](const Row& row) {
    return std::tuple(row.amount("lost_ns"), row.flag("priced"), !row.texts("penalties").empty(),
                      row.amount("ns"), row.amount("lost"));
  };
  return cost(site) > cost(other);
}

/// Both rows must have the field's key.
void combine_value(Json& total, const Json& row, const Field& field) {
  Json& ours = total[field.key];
  const Json& theirs = row[field.key];
  switch (field.rule) {
    case Rule::sum:
    case Rule::tally: add_to(ours, theirs); break;
    case Rule::min:
      if (theirs.get<double>() < ours.get<double>()) ours = theirs;
      break;
    case Rule::max:
      if (theirs.get<double>() > ours.get<double>()) ours = theirs;
      break;
    case Rule::min_above_0:
      if (least_above_0(ours.get<double>(), theirs.get<double>()) != ours.get<double>()) ours = theirs;
      break;
    case Rule::slowest:
      if (Row(row).amount("most_ns") > Row(total).amount("most_ns")) ours = theirs;
      break;
    case Rule::set_union: ours = united(std::move(ours), theirs); break;
    case Rule::sum_by_name:
      for (auto count = theirs.begin(); count != theirs.end(); ++count) add_to(ours[count.key()], *count);
      break;
    case Rule::sum_by_time: ours = summed_by_time(ours, theirs); break;
    case Rule::history: ours = widened_history(Row(total), Row(row)); break;
    case Rule::verdict: ours = worse_verdict(ours.get<std::string>() + theirs.get<std::string>()); break;
    default: break;
  }
}

void combine_rows(Json& total, Json row, std::span<const Field> fields) {
  for (const Field& field : fields) {
    if (field.rule == Rule::tally) {
      total.emplace(field.key, 1U);
      row.emplace(field.key, 1U);
    }
    if (total.contains(field.key) && row.contains(field.key)) combine_value(total, row, field);
  }
  // Keys that this release doesn't know are kept too.
  for (auto entry = row.begin(); entry != row.end(); ++entry) {
    if (!total.contains(entry.key())) total[entry.key()] = std::move(*entry);
  }
}

/// Returns "" if the list has no identity fields.
std::string identity_of(const Json& row, std::span<const Field> fields) {
  std::string identity;
  for (const Field& field : fields) {
    if (field.rule != Rule::identity) continue;
    if (field.type == Type::steps) {
      // A step's source and function may be in one report and not the other.
      for (const Row& step : Row(row).rows(field.key))
        identity +=
            joined({step.text("file"), count_text(step.amount("line")), step.text("op")}, "\t") + '\n';
    } else if (row.contains(field.key)) {
      identity += row[field.key].dump();
    }
    identity += '\n';
  }
  return identity;
}

/// Merges one or more rows that have the same identity.
Json sum_of_rows(std::vector<Json> rows, std::span<const Field> fields) {
  const Json costliest = *std::min_element(rows.begin(), rows.end(), [](const Json& left, const Json& right) {
    return is_costlier(Row(left), Row(right));
  });
  Json total = std::move(rows[0]);
  for (std::size_t i = 1; i < rows.size(); ++i) combine_rows(total, std::move(rows[i]), fields);
  for (const Field& field : fields) {
    if (field.rule != Rule::costliest) continue;
    total.erase(field.key);
    if (costliest.contains(field.key)) total[field.key] = costliest[field.key];
  }
  return total;
}

/// Access to single elements that has no price loses all its time, and still must when it is added to some
/// that has.
void price_all_or_none(std::vector<Json>& rows) {
  if (std::ranges::none_of(rows, [](const Json& row) { return row.contains("lost_ns"); })) return;
  for (Json& row : rows) row.emplace("lost_ns", row.value("ns", Json(0U)));
}

class Merger {
 public:
  void add(Json report) {
    for (const List& list : report_lists()) {
      if (!report.contains(list.key)) continue;
      Groups& groups = lists_[list.key];
      for (Json& row : report[list.key]) groups.add(std::move(row), list.fields);
      report.erase(list.key);
    }
    const std::string program = Row(report).text("program");
    if (std::find(programs_.begin(), programs_.end(), program) == programs_.end())
      programs_.push_back(program);
    if (total_.is_null()) {
      total_ = std::move(report);
    } else {
      combine_rows(total_, std::move(report), report_fields());
    }
  }

  std::string finish() {
    if (programs_.size() > 1) total_["program"] = joined(programs_, ", ");
    for (const List& list : report_lists()) {
      const auto groups = lists_.find(list.key);
      if (groups == lists_.end()) continue;
      Json::array_t rows = std::move(groups->second.unsummed);
      keep_latest(rows);
      const bool are_sums = rows.empty();
      for (std::vector<Json>& group : groups->second.rows) {
        if (std::string_view(list.key) == "element_access") price_all_or_none(group);
        rows.push_back(sum_of_rows(std::move(group), list.fields));
      }
      if (are_sums) sort_by_weight(rows, [](const Json& row) { return Row(row).amount("ns"); });
      total_[list.key] = std::move(rows);
    }
    return total_.dump(1, ' ', true) + '\n';
  }

 private:
  struct Groups {
    std::map<std::string, std::size_t> index;
    std::vector<std::vector<Json>> rows;
    std::vector<Json> unsummed;

    void add(Json&& row, std::span<const Field> fields) {
      const std::string identity = identity_of(row, fields);
      if (identity.empty()) return unsummed.push_back(std::move(row));
      const std::size_t at = index.try_emplace(identity, rows.size()).first->second;
      if (at == rows.size()) rows.emplace_back();
      rows[at].push_back(std::move(row));
    }
  };

  void keep_latest(std::vector<Json>& events) {
    sort_by_weight(events, [](const Json& event) { return -Row(event).amount("start_ns"); });
    if (events.size() <= max_merged_events) return;
    add_to(total_["dropped_events"], events.size() - max_merged_events);
    events.erase(events.begin(), events.end() - max_merged_events);
  }

  Json total_;
  std::map<std::string, Groups> lists_;
  std::vector<std::string> programs_;
};

}  // namespace
}  // namespace views

Report Report::merge(const std::vector<Report>& reports) {
  if (reports.empty()) throw ConfigError("Report::merge: there is no report to merge. Pass at least one.");
  if (reports.size() == 1) return reports[0];
  const DefaultFloatMode float_mode;
  views::Merger merger;
  for (const Report& report : reports) merger.add(views::Json::parse(report.json_));
  return Report(merger.finish());
}

}  // namespace opx::profiler
