// The preload's share of docs/report-format.md.

#include <unistd.h>

#include <cerrno>
#include <cmath>
#include <nlohmann/json.hpp>

#include "totals.hpp"

namespace opx::preload {
namespace {

using Json = nlohmann::json;

Json& add_site(Json& list, const Site& site) {
  Json& row = list.emplace_back();
  row["file"] = site.place;
  row["line"] = 0;
  row["function"] = site.function;
  row["op"] = site.routine->name;
  return row;
}

void add_counts(Json& row, const Counts& counts) {
  row["calls"] = counts.calls;
  row["ns"] = counts.ns;
}

void add_sites_and_ops(Json& report, const Totals& totals) {
  std::map<std::string_view, Counts> ops;
  for (const auto& [site, counts] : totals.sites) {
    ops[site->routine->name] += counts;
    Json& row = add_site(report["sites"], *site);
    add_counts(row, counts);
    row["bytes"] = counts.bytes;
    row["penalties"] = Json::array();
  }
  std::map<std::string_view, std::map<Index, Index>> durations;
  for (const auto& [key, calls] : totals.durations)
    durations[key.first->name][std::llround(std::exp2(key.second / 4.0))] += calls;
  for (const auto& [name, counts] : ops) {
    Json& row = report["ops"].emplace_back();
    add_counts(row, counts);
    row["name"] = name;
    row["class"] = "linalg";
    row["bytes"] = counts.bytes;
    row["min_ns"] = counts.min_ns;
    row["max_ns"] = counts.max_ns;
    row["durations"] = durations[name];
  }
}

void add_blas(Json& list, const BlasKey& key, const Counts& counts) {
  Json& row = list.emplace_back();
  add_counts(row, counts);
  row["routine"] = key.routine;
  row["copied_bytes"] = 0;
  row["flops"] = counts.flops;
  if (key.overflow) row["overflow"] = true;
  for (std::size_t i = 0; i < key.sizes.size(); ++i) {
    if (key.sizes[i] >= 0) row[std::string(1, "mnk"[i])] = key.sizes[i];
  }
  for (std::size_t i = 0; i < key.vectors; ++i) row["increments"].push_back(key.increments[i]);
  std::string orders;
  for (const char order : std::string_view(key.orders.data()))
    (orders += orders.empty() ? "" : " x ") += order;
  if (!orders.empty()) row["orders"] = orders;
}

void add_panic(Json& list, const Site& site, const PanicRecord& panic) {
  Json& row = add_site(list, site);
  row["nan"] = panic.nan_count;
  row["inf"] = panic.inf_count;
  row["negative_inf"] = panic.negative_inf_count;
  row["count"] = panic.count;
  row["origin"] = panic.origin;
}

void add_events(Json& report, const Totals& totals) {
  const int process = getpid();
  for (const Event& event : totals.events) {
    Json& row = report["events"].emplace_back();
    row["name"] = event.site->routine->name;
    row["class"] = "linalg";
    row["file"] = event.site->place;
    row["line"] = 0;
    row["process"] = process;
    row["thread"] = event.thread;
    row["start_ns"] = event.start_ns;
    row["ns"] = event.ns;
    report["dropped_events"] = totals.dropped_events;
  }
}

}  // namespace

std::string json_report(const Totals& totals, Index now_ns, bool complete) {
  const std::string program = program_invocation_short_name;
  Json report;
  report["format"] = "opx-profile";
  report["version"] = 1;
  report["program"] = program;
  report["wall_ns"] = now_ns - totals.start_ns;
  for (const char* const list : {"ops", "sites", "blas", "panics", "notes"}) report[list] = Json::array();
  add_sites_and_ops(report, totals);
  for (const auto& [key, counts] : totals.blas) add_blas(report["blas"], key, counts);
  for (const auto& [site, panic] : totals.panics) add_panic(report["panics"], *site, panic);
  if (complete) {
    add_events(report, totals);
  } else {
    report["notes"].push_back(program + " is still running, or ended by a signal or exec, so its last " +
                              "BLAS calls may be missing.");
  }
  // A file's name needn't be UTF-8.
  return report.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace opx::preload
