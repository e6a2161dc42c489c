// The JSON report is a stored format: add keys, but never change or drop one within a version.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "array/elements/convert.hpp"
#include "backends/device_backend.hpp"
#include "opx/profiler.hpp"
#include "profiler/chains.hpp"
#include "profiler/shadow_rows.hpp"
#include "profiler/source_lines.hpp"
#include "profiler/speed_probe.hpp"
#include "profiler/totals.hpp"
#include "support/json.hpp"
#include "support/process/float_mode.hpp"

namespace opx::profiler {
namespace {

using Json = OrderedJson;

Json report_head(const std::string& note) {
  Json report{{"format", "opx-profile"},
              {"version", 1},
              {"program", program_invocation_short_name},
              {"processes", 1}};
  if (!note.empty()) report["notes"] = Json::array({note});
  return report;
}

/// Writes ASCII, so that no control character reaches a terminal. A file's name needn't be UTF-8.
std::string report_text(const Json& report) {
  return report.dump(1, ' ', true, Json::error_handler_t::replace) + '\n';
}

/// Whether magnitudes survive rounding to a 16-bit float.
template <class Narrow>
const char* fit_in(const Range& range) {
  const bool overflows = std::isinf(widen(convert<Narrow>(range.greatest)));
  const bool vanishes = range.least > 0 && widen(convert<Narrow>(range.least)) == 0;
  if (overflows) return vanishes ? "overflows and vanishes" : "overflows";
  return vanishes ? "vanishes" : "fits";
}

/// Stacks whose frames have the same names share one row of a report.
struct NamedCaller {
  explicit NamedCaller(const CallerKey& key)
      : site(key.site), frames(report_frames(key.caller)), regions(key.caller.regions) {}

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads the comparison with 0 that this implies.
  friend auto operator<=>(const NamedCaller&, const NamedCaller&) = default;

  SiteKey site;
  std::vector<std::string> frames;
  std::vector<std::string> regions;
};

void add_caller(Json& row, const std::vector<std::string>& frames, const std::vector<std::string>& regions) {
  row["frames"] = frames;
  row["regions"] = regions;
}

class Writer {
 public:
  explicit Writer(const Totals& totals) : totals_(totals) {}

  [[nodiscard]] Json report() {
    Json report = report_head(totals_.note);
    report["wall_ns"] = totals_.until_ns - totals_.since_ns;
    report["paused_ns"] = ns(totals_.paused_ticks);
    if (const double ticks = mean_probe_ticks(); ticks > 0)
      report["probe_ns"] = std::llround(ticks * nanoseconds_per_tick_);
    report["ops"] = ops();
    report["sites"] = sites();
    report["blas"] = blas();
    look_up_frames();
    report["panics"] = panics();
    report["element_access"] = element_access();
    report["pairs"] = pairs();
    report["chains"] = chains();
    report["rewrites"] = rewrites();
    report["stacks"] = stacks();
    report["callers"] = callers();
    report["regions"] = regions();
    report["ranges"] = ranges();
    report["caller_ranges"] = caller_ranges();
    add_shadow_lists(report, sources_);
    report["transfers"] = transfers();
    report["memory"] = memory();
    report["peaks"] = peaks();
    report["caches"] = caches();
    report["events"] = events();
    report["dropped_events"] = totals_.dropped_events;
    return report;
  }

 private:
  using Rows = Json::array_t;

  [[nodiscard]] std::int64_t ns(std::int64_t ticks) const {
    return std::llround(static_cast<double>(ticks) * nanoseconds_per_tick_);
  }

  /// `bytes_key` may be null.
  void add_counts(Json& row, const Counts& counts, const char* bytes_key = nullptr) const {
    row["calls"] = counts.calls;
    row["ns"] = ns(counts.ticks);
    if (bytes_key != nullptr) row[bytes_key] = counts.bytes;
  }

  static Rows greatest_first(Rows rows, const char* key = "ns") {
    std::stable_sort(rows.begin(), rows.end(),
                     [key](const Json& left, const Json& right) { return left[key] > right[key]; });
    return rows;
  }

  Json& add_site(Rows& rows, const SiteKey& key, const std::string& function, const char* op_key = "op") {
    Json& row = rows.emplace_back(
        Json{{"file", key.file}, {"line", key.line}, {"function", function}, {op_key, key.op}});
    if (std::string source = sources_.at(key.file, key.line); !source.empty())
      row["source"] = std::move(source);
    return row;
  }

  /// Opening the debug information takes milliseconds, so it is done once for all stacks.
  void look_up_frames() const {
    CallStack all;
    const auto add = [&](const CallStack& stack) { all.insert(all.end(), stack.begin(), stack.end()); };
    for (const auto& [key, panic] : totals_.panics) add(panic.caller.stack);
    for (const auto& [key, counts] : totals_.stacks) add(key.frames);
    for (const auto& [key, counts] : totals_.callers) add(key.caller.stack);
    for (const auto& [key, range] : totals_.caller_ranges) add(key.caller.stack);
    frame_names(all);
  }

  void add_durations(Json& row, const Durations& durations) const {
    row["min_ns"] = ns(std::min(durations.least, durations.most));
    row["max_ns"] = ns(durations.most);
    row["fault_ns"] = ns(durations.fault_ticks);
    // The bins move to a fixed grid of nanoseconds, so that the reports of different machines merge.
    std::map<std::int64_t, std::int64_t> by_time;
    for (std::size_t bin = 0; bin < durations.bins.size(); ++bin) {
      const double step = std::round(4 * std::log2(Durations::middle_of(bin) * nanoseconds_per_tick_));
      if (durations.bins[bin] > 0) by_time[std::llround(std::exp2(step / 4))] += durations.bins[bin];
    }
    row["durations"] = by_time;
  }

  [[nodiscard]] Rows ops() const {
    std::map<std::pair<std::string, std::string>, Counts> by_op;
    for (const auto& [key, site] : totals_.sites) by_op[{key.op, site.op_class}] += site.counts;
    Rows rows;
    for (const auto& [op, counts] : by_op) {
      Json& row = rows.emplace_back(Json{{"name", op.first}, {"class", op.second}});
      add_counts(row, counts, "bytes");
      add_durations(row, totals_.durations.at(op.first));
    }
    return greatest_first(std::move(rows));
  }

  Rows sites() {
    Rows rows;
    for (const auto& [key, site] : totals_.sites) {
      Json& row = add_site(rows, key, site.function);
      add_counts(row, site.counts, "bytes");
      row["copied_bytes"] = site.copied_bytes;
      const LayoutTotals& leading = site.leading();
      row["device"] = to_string(leading.sample.device);
      row["penalties"] = Json::array();
      row["penalty_calls"] = Json::object();
      for (const auto& [penalty, calls] : site.penalties) {
        row["penalties"].push_back(to_string(penalty));
        row["penalty_calls"][to_string(penalty)] = calls;
      }
      if (!site.penalties.empty()) row["priced"] = leading.price.measured;
      double lost = 0;
      for (const auto& entry : site.layouts) lost += entry.second.price.lost_ns;
      row["lost_ns"] = std::llround(lost);
      row["advice"] = leading.price.advice;
      row["sample"] = Json::array();
      for (const OperandSample& array : leading.sample.arrays) {
        row["sample"].push_back({{"name", array.name},
                                 {"dtype", to_string(array.dtype)},
                                 {"shape", list(array.shape)},
                                 {"strides", list(array.strides)}});
      }
    }
    return greatest_first(std::move(rows));
  }

  [[nodiscard]] Rows blas() const {
    constexpr std::array size_names{"m", "n", "k"};
    Rows rows;
    for (const auto& [call, counts] : totals_.blas) {
      Json& row = rows.emplace_back(Json{{"routine", call.routine}});
      for (std::size_t i = 0; i < size_names.size(); ++i) {
        if (call.sizes[i] >= 0) row[size_names[i]] = call.sizes[i];
      }
      if (call.items != 1) row["items"] = call.items;
      if (call == BlasCall{.routine = call.routine}) {
        row["overflow"] = true;
      } else {
        row["orders"] = fmt::to_string(
            fmt::join(call.orders.begin(), std::find(call.orders.begin(), call.orders.end(), 0), " x "));
      }
      add_counts(row, counts, "copied_bytes");
      row["flops"] = convert<std::int64_t>(call.flops * static_cast<double>(counts.calls));
    }
    return greatest_first(std::move(rows));
  }

  Rows panics() {
    Rows rows;
    for (const auto& [key, panic] : totals_.panics) {
      Json& row = add_site(rows, key, panic.function);
      row.update({{"count", panic.count},
                  {"nan", panic.nan_count},
                  {"inf", panic.inf_count},
                  {"negative_inf", panic.negative_inf_count},
                  {"cause", panic.cause},
                  {"value_source", panic.value_source}});
      if (!panic.label.empty()) row["label"] = panic.label;
      add_caller(row, report_frames(panic.caller), panic.caller.regions);
    }
    return rows;
  }

  Rows element_access() {
    Rows rows;
    for (const auto& [key, site] : totals_.elements) {
      Json& row = add_site(rows, key, site.function);
      add_counts(row, site.counts);
      row["in_sites"] = totals_.sites.contains(key);
      if (site.lost_ns) row["lost_ns"] = std::llround(*site.lost_ns);
    }
    return greatest_first(std::move(rows));
  }

  Rows transfers() {
    Rows rows;
    for (const auto& [key, site] : totals_.transfers)
      add_counts(add_site(rows, key, site.function, "kind"), site.counts, "bytes");
    return greatest_first(std::move(rows));
  }

  [[nodiscard]] Rows pairs() const {
    Rows rows;
    for (const auto& [ops, pair] : totals_.pairs) {
      const auto [unlinked, by_x, by_y, by_other] = pair.calls;
      rows.push_back({{"first", ops[0]},
                      {"second", ops[1]},
                      {"first_class", pair.classes[0]},
                      {"second_class", pair.classes[1]},
                      {"calls", unlinked + by_x + by_y + by_other},
                      {"matching", by_x},
                      {"inverted", by_y}});
    }
    return greatest_first(std::move(rows), "calls");
  }

  [[nodiscard]] Rows chains() const {
    Rows rows;
    for (const Chain& chain : chains_of(totals_)) {
      Json& row = rows.emplace_back(Json{{"steps", Json::array()}});
      for (const SiteKey& step : chain.steps)
        row["steps"].push_back({{"file", step.file}, {"line", step.line}, {"op", step.op}});
      add_counts(row, chain.counts, "bytes");
    }
    return greatest_first(std::move(rows));
  }

  Rows rewrites() {
    Rows rows;
    for (const Rewrite& rewrite : totals_.rewrites) {
      const auto site = totals_.sites.find(rewrite.site);
      if (site == totals_.sites.end()) continue;
      add_site(rows, rewrite.site, site->second.function)
          .update({{"kind", rewrite.kind},
                   {"calls", std::llround(rewrite.calls)},
                   {"ns", std::llround(rewrite.ns)},
                   {"lost_ns", std::llround(rewrite.lost_ns)},
                   {"advice", rewrite.advice}});
    }
    return greatest_first(std::move(rows), "lost_ns");
  }

  [[nodiscard]] Rows stacks() const {
    Rows rows;
    for (const auto& [stack, counts] : totals_.stacks) {
      std::vector<std::string> frames = frame_names(stack.frames);
      std::reverse(frames.begin(), frames.end());
      if (frames.empty()) frames = {"(others)"};
      Json& row = rows.emplace_back(Json{
          {"frames", frames}, {"op", stack.op}, {"class", stack.op_class}, {"penalties", Json::array()}});
      for (const Penalty penalty : stack.penalties) row["penalties"].push_back(to_string(penalty));
      add_counts(row, counts);
    }
    return greatest_first(std::move(rows));
  }

  [[nodiscard]] Rows regions() const {
    Rows rows;
    for (const auto& [path, region] : totals_.regions) {
      Json& row = rows.emplace_back(Json::object());
      row["path"] = path;
      add_counts(row, region.own);
      row["op_calls"] = region.ops.calls;
      row["op_ns"] = ns(region.ops.ticks);
    }
    return rows;
  }

  /// Returns the share of their time that the site's calls with these penalties lose.
  [[nodiscard]] double lost_share_of(const SiteTotals& site, std::uint8_t penalties) const {
    double lost_ns = 0;
    std::int64_t ticks = 0;
    for (const auto& [kind, layout] : site.layouts) {
      if (kind.penalties != penalties) continue;
      lost_ns += layout.price.lost_ns;
      ticks += layout.ticks;
    }
    return ticks > 0 ? lost_ns / (static_cast<double>(ticks) * nanoseconds_per_tick_) : 0;
  }

  Rows callers() {
    std::map<std::pair<NamedCaller, std::uint8_t>, Counts> shares;
    for (const auto& [key, counts] : totals_.callers) shares[{NamedCaller(key), key.penalties}] += counts;
    Rows rows;
    for (const auto& [key, counts] : shares) {
      const auto& [caller, penalties] = key;
      const auto op = totals_.sites.find(caller.site);
      const SiteTotals& site = op != totals_.sites.end() ? op->second : totals_.elements.at(caller.site);
      Json& row = add_site(rows, caller.site, site.function);
      add_caller(row, caller.frames, caller.regions);
      row["flagged"] = penalties != 0;
      row["samples"] = counts.calls;
      row["ns"] = ns(counts.ticks);
      row["lost_ns"] = ns(std::llround(lost_share_of(site, penalties) * static_cast<double>(counts.ticks)));
    }
    return greatest_first(std::move(rows));
  }

  Json& add_range(Rows& rows, const SiteKey& key, const RangeTotals& range) {
    Range whole;
    Rows history;
    for (const Range& step : range.history) {
      whole.widen(step);
      history.push_back({step.least, step.greatest});
    }
    Json& row = add_site(rows, key, range.function);
    row.update({{"dtype", to_string(range.dtype)},
                {"calls", range.calls},
                {"least", whole.least},
                {"greatest", whole.greatest},
                {"history", history},
                {"calls_per_step", range.calls_per_step},
                {"first_not_finite", range.first_not_finite},
                {"f16", fit_in<Float16>(whole)},
                {"bf16", fit_in<BFloat16>(whole)},
                {"elements", range.vanishing.elements},
                {"f16_vanishing", range.vanishing.in_f16},
                {"bf16_vanishing", range.vanishing.in_bf16}});
    return row;
  }

  Rows ranges() {
    Rows rows;
    for (const auto& [key, range] : totals_.ranges) add_range(rows, key, range);
    return greatest_first(std::move(rows), "greatest");
  }

  Rows caller_ranges() {
    std::map<NamedCaller, RangeTotals> by_name;
    for (const auto& [key, range] : totals_.caller_ranges) {
      const auto [named, is_new] = by_name.try_emplace(NamedCaller(key), range);
      if (!is_new) named->second.merge(range);
    }
    Rows rows;
    for (const auto& [caller, range] : by_name)
      add_caller(add_range(rows, caller.site, range), caller.frames, caller.regions);
    return greatest_first(std::move(rows), "greatest");
  }

  static Rows memory() {
    Rows rows;
    for (int index = -1; index < max_devices; ++index) {
      const Device device = index < 0 ? Device::cpu() : Device::cuda(index);
      const MemoryGauge& gauge = memory_gauge(device);
      if (gauge.peak == 0) continue;
      rows.push_back({{"device", to_string(device)},
                      {"allocations", gauge.allocations.load()},
                      {"peak_bytes", gauge.peak.load()},
                      {"held_bytes", gauge.held.load()}});
    }
    return rows;
  }

  [[nodiscard]] Rows peaks() const {
    Rows rows;
    for (const auto& [device, speed] : totals_.peaks)
      rows.push_back({{"device", device}, {"bytes_per_second", convert<std::int64_t>(speed)}});
    return rows;
  }

  static Rows caches() {
    std::vector<CacheStatistics> all;
    if (cuda_backend != nullptr) all = cuda_backend->caches();
    all.insert(all.begin(), host_pool_statistics());
    Rows rows;
    for (const CacheStatistics& cache : all) {
      rows.push_back({{"name", cache.name},
                      {"hits", cache.hits},
                      {"misses", cache.misses},
                      {"bytes", cache.held_bytes},
                      {"limit_bytes", cache.limit_bytes}});
    }
    return rows;
  }

  [[nodiscard]] Rows events() const {
    const int process = getpid();
    const std::int64_t now_ns = Clock::nanoseconds();
    const std::int64_t now = Clock::ticks();
    Rows rows;
    for (const Event& event : totals_.events) {
      Json& row = rows.emplace_back(Json{{"name", event.name},
                                         {"class", event.op_class},
                                         {"process", process},
                                         {"thread", event.thread},
                                         {"start_ns", now_ns - ns(now - event.started_at)},
                                         {"ns", ns(event.ticks)}});
      if (event.file != nullptr) row.update({{"file", event.file}, {"line", event.line}});
      if (const auto& span = event.span) {
        row.update({{"device", to_string(span->device)},
                    {"stream", span->stream},
                    {"start_ns", span->start_ns},
                    {"ns", span->ns}});
      }
    }
    return rows;
  }

  static Json list(const Dims& dims) { return std::vector<std::int64_t>(dims.begin(), dims.end()); }

  const Totals& totals_;
  SourceLines sources_;
  double nanoseconds_per_tick_ = Clock::nanoseconds_per_tick();
};

}  // namespace

std::string json_report(const Totals& totals) {
  const DefaultFloatMode float_mode;
  return report_text(Writer(totals).report());
}

std::string empty_json_report(const std::string& note) {
  Json report = report_head(note);
  for (const char* const list : {"ops", "sites", "blas", "panics"}) report[list] = Json::array();
  return report_text(report);
}

}  // namespace opx::profiler
