// These tables show how long single calls took, by class and for long ops.

#include <algorithm>
#include <map>

#include "profiler/views/tables/dashboard.hpp"
#include "profiler/views/tables/units.hpp"

namespace opx::profiler::views {
namespace {

constexpr double long_call_ns = 100'000;

struct Timing {
  double calls = 0;
  double ns = 0;
  /// How many calls took about each time.
  std::map<double, double> durations;
  std::optional<double> min;
  std::optional<double> max;

  void add(const Timing& other) {
    calls += other.calls;
    ns += other.ns;
    for (const auto& [time, count] : other.durations) durations[time] += count;
    if (other.min) min = std::min(min.value_or(max_amount), *other.min);
    if (other.max) max = std::max(max.value_or(0), *other.max);
  }

  [[nodiscard]] std::optional<double> median() const {
    double left = 0;
    for (const auto& [time, count] : durations) left += count / 2;
    for (const auto& [time, count] : durations) {
      left -= count;
      if (left <= 0) return time;
    }
    return std::nullopt;
  }
};

Timing timing_of(const Row& op) {
  Timing timing{op.amount("calls"), op.amount("ns"), {}, {}, {}};
  if (timing.calls == 1) return {1, timing.ns, {{timing.ns, 1}}, timing.ns, timing.ns};
  if (op.has("min_ns")) timing.min = op.amount("min_ns");
  if (op.has("max_ns")) timing.max = op.amount("max_ns");
  for (const auto& [time, count] : op.pairs("durations")) {
    // A step's time may lie outside what any call took.
    const double held = std::min(std::max(time, timing.min.value_or(0)), timing.max.value_or(max_amount));
    if (count > 0) timing.durations[held] += std::min(count, max_amount);
  }
  return timing;
}

Timing long_calls_of(const Timing& all) {
  if (all.min > long_call_ns) return all;
  Timing timing{0, 0, {all.durations.upper_bound(long_call_ns), all.durations.end()}, {}, all.max};
  // The longest call is known exactly, though its step may be just under the line.
  if (timing.durations.empty() && all.max > long_call_ns) timing.durations[*all.max] = 1;
  for (const auto& [time, count] : timing.durations) {
    timing.calls += count;
    timing.ns += time * count;
  }
  if (timing.calls == 1 && all.max) return {1, *all.max, {{*all.max, 1}}, all.max, all.max};
  if (timing.calls > 0) timing.min = timing.durations.begin()->first;
  timing.ns = std::min(timing.ns, all.ns);
  return timing;
}

Table timing_table(const Profile& profile, const char* title, const char* subject,
                   const std::map<std::string, Timing>& timings) {
  Table table{title,
              {{subject, Content::text},
               {"calls"},
               {"time"},
               share_column,
               spare("min"),
               {"median"},
               spare("mean"),
               {"max"}}};
  const auto known = [](std::optional<double> time) { return time ? time_cell(*time) : Cell{}; };
  std::vector<const std::pair<const std::string, Timing>*> sorted;
  for (const auto& entry : timings) {
    if (entry.second.calls > 0) sorted.push_back(&entry);
  }
  sort_by_weight(sorted, [](const auto* entry) { return entry->second.ns; });
  for (const auto* const entry : sorted) {
    const auto& [name, timing] = *entry;
    table.add({{name},
               count_cell(timing.calls),
               time_cell(timing.ns),
               share_cell(timing.ns, profile.total_ns()),
               known(timing.min),
               known(timing.median()),
               time_cell(ratio(timing.ns, timing.calls)),
               known(timing.max)});
  }
  return table;
}

}  // namespace

Table class_table(const Profile& profile) {
  std::map<std::string, Timing> classes;
  for (const Row& op : profile.rows("ops")) classes[op.text("class")].add(timing_of(op));
  Table table = timing_table(profile, "Classes", "class", classes);
  table.help = "Times of single calls. Medians come from a histogram in steps of 19%.";
  return table;
}

Table long_op_table(const Profile& profile) {
  std::map<std::string, Timing> ops;
  for (const Row& op : profile.rows("ops")) ops[op.text("name")].add(long_calls_of(timing_of(op)));
  Table table = timing_table(profile, "Long ops", "op", ops);
  table.text_ranks = 5;
  table.note = "Only calls over 100 us count here.";
  return table;
}

}  // namespace opx::profiler::views
