// The JSON report, which is a stored format: add keys, but never change or drop one within a version.

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "backends/device_backend.hpp"
#include "opx/error.hpp"
#include "opx/profiler.hpp"
#include "profiler/clock.hpp"
#include "profiler/totals.hpp"
#include "support/float_mode.hpp"

namespace opx::profiler {
namespace {

using Json = nlohmann::ordered_json;

constexpr std::string_view format_name = "opx-profile";
constexpr int format_version = 1;
constexpr int max_nesting = 32;

class Writer {
 public:
  [[nodiscard]] Json report(Totals totals) const {
    const Json transfers = take_transfers(totals);
    return {{"format", format_name},    {"version", format_version}, {"ops", ops(totals)},
            {"sites", sites(totals)},   {"blas", blas(totals)},      {"transfers", transfers},
            {"panics", panics(totals)}, {"caches", caches()}};
  }

 private:
  void add_counts(Json& row, const Counts& counts, const char* bytes_key) const {
    row["calls"] = counts.calls;
    row["ns"] = std::llround(static_cast<double>(counts.ticks) * nanoseconds_per_tick_);
    row[bytes_key] = counts.bytes;
  }

  static Json costliest_first(Json::array_t rows) {
    std::stable_sort(rows.begin(), rows.end(),
                     [](const Json& left, const Json& right) { return left["ns"] > right["ns"]; });
    return rows;
  }

  [[nodiscard]] Json ops(const Totals& totals) const {
    std::map<std::pair<std::string, std::string>, Counts> by_op;
    for (const auto& [key, site] : totals.sites) by_op[{key.op, site.op_class}] += site.counts;
    Json::array_t rows;
    for (const auto& [op, counts] : by_op)
      add_counts(rows.emplace_back(Json{{"name", op.first}, {"class", op.second}}), counts, "bytes");
    return costliest_first(std::move(rows));
  }

  [[nodiscard]] Json sites(const Totals& totals) const {
    Json::array_t rows;
    for (const auto& [key, site] : totals.sites) {
      Json& row = rows.emplace_back(
          Json{{"file", key.file}, {"line", key.line}, {"function", site.function}, {"op", key.op}});
      add_counts(row, site.counts, "bytes");
      row["penalties"] = Json::array();
      row["penalty_calls"] = Json::object();
      for (const auto& [penalty, calls] : site.penalties) {
        row["penalties"].push_back(to_string(penalty));
        row["penalty_calls"][to_string(penalty)] = calls;
      }
      row["sample"] = Json::array();
      for (const OperandSample& array : site.sample.arrays) {
        row["sample"].push_back({{"dtype", to_string(array.dtype)},
                                 {"shape", list(array.shape)},
                                 {"strides", list(array.strides)}});
      }
    }
    return costliest_first(std::move(rows));
  }

  [[nodiscard]] Json blas(const Totals& totals) const {
    constexpr std::array size_names{"m", "n", "k"};
    Json::array_t rows;
    for (const auto& [call, counts] : totals.blas) {
      Json& row = rows.emplace_back(Json{{"routine", call.routine}});
      for (std::size_t i = 0; i < size_names.size(); ++i) {
        if (call.sizes[i] >= 0) row[size_names[i]] = call.sizes[i];
      }
      if (call == BlasCall{.routine = call.routine}) {
        row["overflow"] = true;
      } else {
        row["orders"] = fmt::to_string(
            fmt::join(call.orders.begin(), std::find(call.orders.begin(), call.orders.end(), 0), " x "));
      }
      add_counts(row, counts, "copied_bytes");
    }
    return costliest_first(std::move(rows));
  }

  [[nodiscard]] Json take_transfers(Totals& totals) const {
    const auto is_transfer = [](const auto& site) { return site.second.op_class == transfer_class; };
    Json::array_t rows;
    for (const auto& entry : totals.sites) {
      if (!is_transfer(entry)) continue;
      const auto& [key, site] = entry;
      add_counts(rows.emplace_back(Json{
                     {"kind", key.op}, {"file", key.file}, {"line", key.line}, {"function", site.function}}),
                 site.counts, "bytes");
    }
    std::erase_if(totals.sites, is_transfer);
    return costliest_first(std::move(rows));
  }

  static Json caches() {
    std::vector<CacheStatistics> all;
    if (cuda_backend != nullptr) all = cuda_backend->caches();
    all.insert(all.begin(), host_pool_statistics());
    Json::array_t rows;
    for (const CacheStatistics& cache : all) {
      rows.push_back({{"name", cache.name},
                      {"hits", cache.hits},
                      {"misses", cache.misses},
                      {"bytes", cache.held_bytes},
                      {"limit_bytes", cache.limit_bytes}});
    }
    return rows;
  }

  static Json panics(const Totals& totals) {
    Json::array_t rows;
    for (const auto& [key, panic] : totals.panics) {
      rows.push_back({{"op", key.op},
                      {"file", key.file},
                      {"line", key.line},
                      {"count", panic.count},
                      {"nan", panic.nan_count},
                      {"inf", panic.inf_count}});
      if (!panic.label.empty()) rows.back()["label"] = panic.label;
    }
    return rows;
  }

  static Json list(const Dims& dims) { return std::vector<std::int64_t>(dims.begin(), dims.end()); }

  double nanoseconds_per_tick_ = Clock::nanoseconds_per_tick();
};

[[noreturn]] void refuse_report(std::string_view problem) {
  throw FormatError(fmt::format("Report::from_json: {}", problem));
}

}  // namespace

std::string json_report() {
  const DefaultFloatMode float_mode;
  // A file's name needn't be UTF-8.
  return Writer().report(collect_totals()).dump(1, ' ', false, Json::error_handler_t::replace) + '\n';
}

Report Report::from_json(std::string json) {
  try {
    const Json parsed =
        Json::parse(json, [](int depth, Json::parse_event_t /*event*/, const Json& /*value*/) {
          if (depth > max_nesting)
            refuse_report(fmt::format("it nests more than {} deep, which no report does.", max_nesting));
          return true;
        });
    if (!parsed.is_object() || parsed.value("format", "") != format_name) {
      refuse_report(
          fmt::format(R"(it has no "format": "{}". Pass the text of a .json report.)", format_name));
    }
    if (parsed.at("version") != format_version) {
      refuse_report(fmt::format("it is of version {}, and this opx reads version {}. Use a newer opx.",
                                parsed["version"].dump(), format_version));
    }
    Report report(std::move(json));
    static_cast<void>(report.text());  // Reads every key that a view needs.
    return report;
  } catch (const Json::exception& error) {
    refuse_report(fmt::format("it is cut off or damaged: {}", error.what()));
  }
}

}  // namespace opx::profiler
