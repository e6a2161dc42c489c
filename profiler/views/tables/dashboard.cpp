#include "profiler/views/tables/dashboard.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <map>

#include "profiler/views/tables/callers.hpp"
#include "profiler/views/tables/precision.hpp"
#include "profiler/views/tables/units.hpp"

namespace opx::profiler::views {
namespace {

/// Smaller calls sit in the cache, and may well beat the memory's peak.
constexpr double uncached_bytes = 8 << 20;

Cell calls_of(const Row& row) { return count_cell(row.amount("calls")); }
Cell time_of(const Row& row) { return time_cell(row.amount("ns")); }

/// A dtype's name ends in its bits, but for `bool`.
double element_bytes(const std::string& dtype) {
  const std::size_t digits = dtype.find_first_of("123456789");
  return digits == std::string::npos ? 1 : static_cast<double>(std::strtol(&dtype[digits], nullptr, 10)) / 8;
}

double sample_bytes(const Row& site) {
  double total = 0;
  for (const Row& array : site.rows("sample")) {
    const std::vector<double> shape = array.numbers("shape");
    const std::vector<double> strides = array.numbers("strides");
    double bytes = element_bytes(array.text("dtype"));
    for (std::size_t axis = 0; axis < shape.size(); ++axis) {
      const bool is_broadcast = axis < strides.size() && strides[axis] == 0;
      if (!is_broadcast) bytes = std::clamp(bytes * shape[axis], 0.0, max_amount);
    }
    total += bytes;
  }
  return total;
}

Table op_table(const Profile& profile) {
  Table table{"Ops",
              {op_column,
               spare("class", Content::text),
               {"calls"},
               spare("of calls"),
               {"time"},
               {"share", Content::share},
               spare("GB/s"),
               spare("bytes")},
              12};
  for (const Row& op : profile.rows("ops", "ns")) {
    table.add({{op.text("name")},
               {op.text("class")},
               calls_of(op),
               share_cell(op.amount("calls"), profile.calls()),
               time_of(op),
               share_cell(op.amount("ns"), profile.total_ns()),
               rate_cell(op.amount("bytes"), op.amount("ns")),
               bytes_cell(op.amount("bytes"))});
  }
  return table;
}

Table site_table(const Profile& profile) {
  Table table{"Sites",
              {site_column,
               op_column,
               {"calls"},
               {"time"},
               share_column,
               spare("lost"),
               spare("GB/s"),
               spare("of peak"),
               spare("penalties", Content::text)},
              15};
  std::map<std::string, double> peaks;
  std::vector<std::string> peak_texts;
  for (const Row& peak : profile.rows("peaks")) {
    const double rate = peaks[peak.text("device")] = peak.amount("bytes_per_second") / 1e9;
    peak_texts.push_back(fmt::format("{} GB/s on {}", rate_text(rate), peak.text("device")));
  }
  if (!peaks.empty()) {
    table.note = fmt::format("Memory's measured peak is {}.", joined(peak_texts, ", "));
    table.help = "Only calls of 8 MiB or more are set against the peak, since smaller ones sit in the cache.";
  }
  for (const Row& site : profile.rows("sites", "ns")) {
    const Cell rate = rate_cell(site.amount("bytes"), site.amount("ns"));
    const auto peak = peaks.find(site.has("device") ? site.text("device") : "cpu");
    const bool meets_memory = rate.value && peak != peaks.end() && sample_bytes(site) >= uncached_bytes;
    table.add({profile.site(site),
               {site.text("op")},
               calls_of(site),
               time_of(site),
               share_cell(site.amount("ns"), profile.total_ns()),
               blank_if_0(time_cell(site.amount("lost_ns"))),
               rate,
               meets_memory ? share_cell(*rate.value, peak->second) : Cell{},
               {joined(site.texts("penalties"), ", ")}});
  }
  return table;
}

/// The sums of three keys for each name, in descending order of the first sum.
using Sums = std::vector<std::pair<std::string, std::array<double, 3>>>;

Sums sums_by_name(const std::vector<Row>& rows, const std::array<const char*, 3>& keys,
                  std::string (*name_of)(const Row&)) {
  std::map<std::string, std::array<double, 3>> by_name;
  for (const Row& row : rows) {
    auto& sums = by_name[name_of(row)];
    for (std::size_t i = 0; i < keys.size(); ++i) sums[i] += row.amount(keys[i]);
  }
  Sums sorted(by_name.begin(), by_name.end());
  sort_by_weight(sorted, [](const auto& entry) { return entry.second[0]; });
  return sorted;
}

Table pair_table(const Profile& profile, const char* title, std::string (*name_of)(const Row&)) {
  Table table{title, {{"pair", Content::text}, {"calls"}, share_column, {"matching"}, {"inverted"}}, 5};
  table.help = "Two ops in a row. Matching: the first's result was the second's x. Inverted: it was its y.";
  const Sums pairs = sums_by_name(profile.rows("pairs"), {"calls", "matching", "inverted"}, name_of);
  double total = 0;
  for (const auto& [name, sums] : pairs) total += sums[0];
  for (const auto& [name, sums] : pairs)
    table.add(
        {{name}, count_cell(sums[0]), share_cell(sums[0], total), count_cell(sums[1]), count_cell(sums[2])});
  return table;
}

Table class_pair_table(const Profile& profile) {
  return pair_table(profile, "Pairs by class", [](const Row& pair) {
    return pair.text("first_class") + " -> " + pair.text("second_class");
  });
}

Table op_pair_table(const Profile& profile) {
  return pair_table(profile, "Pairs by name",
                    [](const Row& pair) { return pair.text("first") + " -> " + pair.text("second"); });
}

Table chain_table(const Profile& profile) {
  // A fused call's fixed cost outweighs less traffic than this.
  constexpr double least_saved_bytes = 32 << 10;
  Table table{"Chains that could be fused",
              {{"from", Content::site}, {"ops", Content::text}, spare("calls"), {"time"}, {"traffic saved"}},
              5};
  table.help =
      "Each op reads the last one's result. opx::fuse runs them in one pass, which saves this much traffic.";
  for (const Row& chain : profile.rows("chains", "ns")) {
    const std::vector<Row> steps = chain.rows("steps");
    if (steps.empty() || chain.amount("bytes") < least_saved_bytes * chain.amount("calls")) continue;
    std::vector<std::string> ops;
    std::vector<std::string> places;
    for (const Row& step : steps) {
      ops.push_back(step.text("op"));
      places.push_back(ops.back() + " at " + profile.site(step).text);
    }
    table.add({profile.site(steps[0]),
               {.text = joined(ops, " -> "), .detail = joined(places, ", ")},
               calls_of(chain),
               time_of(chain),
               bytes_cell(chain.amount("bytes"))});
  }
  return table;
}

Table element_table(const Profile& profile) {
  Table table{"Element access", {site_column, op_column, {"calls"}, {"time"}, share_column}, 5};
  for (const Row& site : profile.rows("element_access", "ns")) {
    table.add({profile.site(site),
               {site.text("op")},
               calls_of(site),
               time_of(site),
               share_cell(site.amount("ns"), profile.total_ns())});
  }
  return table;
}

std::string sizes_of(const Row& call) {
  if (call.flag("overflow")) return "(all other sizes)";
  std::vector<std::string> sizes;
  for (const char* const key : {"m", "n", "k", "items"}) {
    if (call.has(key)) sizes.push_back(fmt::format("{}={}", key, count_text(call.amount(key))));
  }
  return joined(sizes, " ");
}

}  // namespace

Table blas_table(const Profile& profile) {
  Table table{"BLAS and LAPACK",
              {{"routine", Content::text},
               {"sizes", Content::text},
               spare("orders", Content::text),
               {"calls"},
               {"time"},
               {"GFLOP/s"},
               spare("copied"),
               spare("increments", Content::text)}};
  for (const Row& call : profile.rows("blas", "ns")) {
    const std::vector<double> increments = call.numbers("increments");
    table.add({{call.text("routine")},
               {sizes_of(call)},
               {call.text("orders")},
               calls_of(call),
               time_of(call),
               rate_cell(call.amount("flops"), call.amount("ns")),
               blank_if_0(bytes_cell(call.amount("copied_bytes"))),
               {increments.empty() ? call.text("increments") : list_text(increments)}});
  }
  return table;
}

namespace {

Table gemm_order_table(const Profile& profile) {
  Table table{"gemm operand orders", {{"orders", Content::text}, {"calls"}, {"time"}, {"GFLOP/s"}}};
  table.help = "The inputs' orders, then the result's.";
  std::vector<Row> calls = profile.rows("blas");
  std::erase_if(calls, [](const Row& call) {
    return call.text("routine").find("gemm") == std::string::npos || call.text("orders").empty();
  });
  for (const auto& [orders, sums] :
       sums_by_name(calls, {"calls", "ns", "flops"}, [](const Row& call) { return call.text("orders"); })) {
    table.add({{orders}, count_cell(sums[0]), time_cell(sums[1]), rate_cell(sums[2], sums[1])});
  }
  return table;
}

Table cast_table(const Profile& profile) {
  Table table{
      "Casts",
      {site_column, {"from", Content::text}, {"to", Content::text}, {"calls"}, {"time"}, spare("bytes")},
      5};
  for (const Row& site : profile.rows("sites", "ns")) {
    if (site.text("op") != "astype") continue;
    const std::vector<Row> arrays = site.rows("sample");
    table.add({profile.site(site),
               {arrays.empty() ? "" : arrays.front().text("dtype")},
               {arrays.empty() ? "" : arrays.back().text("dtype")},
               calls_of(site),
               time_of(site),
               blank_if_0(bytes_cell(site.amount("bytes")))});
  }
  return table;
}

Table hidden_copy_table(const Profile& profile) {
  Table table{"Hidden copies", {site_column, op_column, {"calls"}, {"copied"}}, 5};
  table.help =
      "Made for BLAS's layouts, for a result that overlaps an operand, or for a reshape that no view could "
      "serve.";
  for (const Row& site : profile.rows("sites", "copied_bytes")) {
    if (site.amount("copied_bytes") == 0) break;
    table.add(
        {profile.site(site), {site.text("op")}, calls_of(site), bytes_cell(site.amount("copied_bytes"))});
  }
  return table;
}

Table transfer_table(const Profile& profile) {
  Table table{"Transfers and waits",
              {site_column, {"kind", Content::text}, {"calls"}, {"time"}, {"bytes"}, spare("GB/s")}};
  for (const Row& row : profile.rows("transfers", "ns")) {
    table.add({profile.site(row),
               {row.text("kind")},
               calls_of(row),
               time_of(row),
               blank_if_0(bytes_cell(row.amount("bytes"))),
               rate_cell(row.amount("bytes"), row.amount("ns"))});
  }
  return table;
}

Table memory_table(const Profile& profile) {
  Table table{"Memory", {{"device", Content::text}, {"allocations"}, {"peak"}, {"held"}}};
  for (const Row& row : profile.rows("memory")) {
    table.add({{row.text("device")},
               count_cell(row.amount("allocations")),
               bytes_cell(row.amount("peak_bytes")),
               bytes_cell(row.amount("held_bytes"))});
  }
  return table;
}

Table cache_table(const Profile& profile) {
  Table table{"Caches", {{"cache", Content::text}, {"hits"}, {"misses"}, {"held"}, spare("limit")}};
  bool any_used = false;
  for (const Row& row : profile.rows("caches")) {
    any_used |= row.amount("hits") + row.amount("misses") + row.amount("bytes") > 0;
    table.add({{row.text("name")},
               count_cell(row.amount("hits")),
               count_cell(row.amount("misses")),
               bytes_cell(row.amount("bytes")),
               blank_if_0(bytes_cell(row.amount("limit_bytes")))});
  }
  if (!any_used) table.lines.clear();
  return table;
}

}  // namespace

std::vector<Table> dashboard_of(const Profile& profile) {
  std::vector<Table> tables;
  for (const auto make :
       {rank_table, spread_table, op_table, class_table, long_op_table, site_table, caller_table, call_tree,
        class_pair_table, op_pair_table, chain_table, element_table, blas_table, gemm_order_table, cast_table,
        hidden_copy_table, region_tree, range_table})
    tables.push_back(make(profile));
  for (Table& tree : stack_trees(profile)) tables.push_back(std::move(tree));
  for (const auto make : {lost_digit_table, transfer_table, memory_table, cache_table})
    tables.push_back(make(profile));
  std::erase_if(tables, [](const Table& table) { return table.lines.empty(); });
  return tables;
}

}  // namespace opx::profiler::views
