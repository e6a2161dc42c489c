#include "profiler/views/tables/growth.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <map>
#include <utility>

#include "profiler/views/model/caller_names.hpp"
#include "profiler/views/tables/units.hpp"

namespace opx::profiler::views {
namespace {

constexpr double least_orders = 3;
/// The later half of the climb must rise by this many orders, which rules out a steady sum or a single jump.
constexpr double least_late_orders = 1;

struct Reading {
  double call;
  double greatest;
};

double orders_between(double from, double to) { return std::log10(to) - std::log10(from); }

std::optional<double> greatest_finite(const std::string& dtype) {
  if (dtype == "f16") return 65504;
  if (dtype == "bf16" || dtype == "f32" || dtype == "c64") return std::numeric_limits<float>::max();
  if (dtype == "f64" || dtype == "c128") return std::numeric_limits<double>::max();
  return std::nullopt;
}

/// Returns the readings up to the first NaN or Inf, after which the finite values say little.
std::vector<Reading> readings_of(const Row& range) {
  const double step = std::max(1.0, range.amount("calls_per_step"));
  double last_call = range.amount("first_not_finite");
  if (last_call == 0) last_call = range.has("calls") ? range.amount("calls") : max_amount;
  std::vector<Reading> readings;
  double call = 0;
  for (const auto& [least, greatest] : range.pairs("history")) {
    if (call >= last_call) break;
    call = std::min(call + step, last_call);
    if (greatest > 0) readings.push_back({call, greatest});
  }
  // The call that overflowed may have left only its smaller elements.
  const std::size_t count = readings.size();
  if (range.amount("first_not_finite") > 0 && count > 1 &&
      readings[count - 1].greatest < readings[count - 2].greatest)
    readings.pop_back();
  return readings;
}

/// Keeps the greater of each two readings, counting from the last.
std::vector<Reading> in_pairs(const std::vector<Reading>& readings) {
  std::vector<Reading> pairs;
  for (std::size_t i = readings.size() % 2; i < readings.size(); i += 2)
    pairs.push_back({readings[i + 1].call, std::max(readings[i].greatest, readings[i + 1].greatest)});
  return pairs;
}

std::optional<Growth> growth_in(const std::vector<Reading>& readings, const Row& range) {
  if (readings.size() < 3) return std::nullopt;
  const auto by_size = [](const Reading& left, const Reading& right) {
    return left.greatest < right.greatest;
  };
  const auto [lowest, highest] = std::minmax_element(readings.begin(), readings.end(), by_size);
  const Reading& last = readings.back();
  if (orders_between(last.greatest, highest->greatest) > 1) return std::nullopt;

  // The climb starts where the values were last near their lowest.
  std::size_t start = readings.size() - 1;
  while (readings[start].greatest / 2 >= lowest->greatest) --start;
  const Reading& first = readings[start];
  const Reading& middle = readings[(start + readings.size() - 1) / 2];
  const double late_orders = orders_between(middle.greatest, last.greatest);
  const bool overflowed = range.amount("first_not_finite") > 0;
  const bool is_one_jump = start + 2 >= readings.size() && !overflowed;
  if (orders_between(first.greatest, last.greatest) < least_orders || late_orders < least_late_orders ||
      is_one_jump)
    return std::nullopt;

  Growth growth{first.greatest, last.greatest, last.call - first.call, std::nullopt};
  if (const std::optional<double> limit = greatest_finite(range.text("dtype")); limit && !overflowed) {
    const double calls = orders_between(last.greatest, *limit) / late_orders * (last.call - middle.call);
    growth.calls_left = std::max(1.0, std::round(calls));
  }
  return growth;
}

/// If a loop over layers calls the line and one layer grows, only some steps show it. Longer ones all do.
std::optional<Growth> growth_of(const Row& range) {
  constexpr std::size_t least_longer_steps = 6;
  std::vector<Reading> readings = readings_of(range);
  std::optional<Growth> growth = growth_in(readings, range);
  while (!growth && readings.size() >= 2 * least_longer_steps) {
    readings = in_pairs(readings);
    growth = growth_in(readings, range);
  }
  return growth;
}

/// Returns a score from 0 to below 5. The most urgent range scores highest.
double urgency(const WatchedRange& range) {
  const auto sooner = [](double calls) { return 1 / (2 + calls); };
  const double failed_at = range.row.amount("first_not_finite");
  if (range.growth && failed_at > 0) return 4 + sooner(failed_at);
  if (range.growth) return 3 + sooner(range.growth->calls_left.value_or(max_amount));
  if (failed_at > 0) return 2 + sooner(failed_at);
  const std::string f16 = range.row.text("f16");
  if (f16.starts_with("overflows")) return 1.9;
  const double vanishing = vanishing_share(range.row, "f16").value_or(f16 == "vanishes" ? 1 : 0);
  if (vanishing >= notable_vanishing) return 1 + vanishing / 2;
  // The rest go by how near they come to overflowing.
  return 1 - 1 / (1 + std::log1p(range.row.magnitude("greatest")));
}

}  // namespace

std::vector<WatchedRange> ranges_by_urgency(const Row& report) {
  std::vector<WatchedRange> ranges;
  std::map<std::string, std::vector<WatchedRange>> by_site;
  for (const Row& row : report.rows("caller_ranges"))
    by_site[site_identity(row)].push_back({row, growth_of(row)});
  for (const Row& row : report.rows("ranges")) {
    const WatchedRange site{row, growth_of(row)};
    const std::vector<WatchedRange> callers = std::exchange(by_site[site_identity(row)], {});
    // A merged report may have calls to which an earlier release gave no caller.
    double calls = 0;
    for (const WatchedRange& caller : callers) calls += caller.row.amount("calls");
    const bool any_grows =
        std::ranges::any_of(callers, [](const WatchedRange& caller) { return caller.growth.has_value(); });
    if (callers.empty() || calls < row.amount("calls") || (site.growth && !any_grows)) ranges.push_back(site);
    ranges.insert(ranges.end(), callers.begin(), callers.end());
  }
  sort_by_weight(ranges, urgency);
  return ranges;
}

std::vector<std::string> caller_names_of(const std::vector<WatchedRange>& ranges) {
  std::map<std::string, std::vector<std::size_t>> by_site;
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (ranges[i].row.has("frames")) by_site[site_identity(ranges[i].row)].push_back(i);
  }
  std::vector<std::string> names(ranges.size());
  for (const auto& [site, places] : by_site) {
    std::vector<Row> rows;
    rows.reserve(places.size());
    for (const std::size_t place : places) rows.push_back(ranges[place].row);
    const std::vector<std::string> own = names_of_callers(rows);
    for (std::size_t i = 0; i < places.size(); ++i) names[places[i]] = own[i];
  }
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    if (!ranges[i].row.has("frames") && by_site.contains(site_identity(ranges[i].row))) names[i] = "(all)";
  }
  return names;
}

std::optional<double> vanishing_share(const Row& range, const std::string& dtype) {
  const std::string key = dtype + "_vanishing";
  if (!range.has(key.c_str())) return std::nullopt;
  return std::min(1.0, ratio(range.amount(key.c_str()), range.amount("elements")));
}

}  // namespace opx::profiler::views
