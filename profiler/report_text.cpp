// The text report: a view of the JSON one.

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <map>
#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "opx/profiler.hpp"
#include "support/float_mode.hpp"

namespace opx::profiler {
namespace {

using Json = nlohmann::ordered_json;
using Cells = std::vector<std::string>;

/// Control characters in a file's name must not reach a terminal.
std::string text_of(const Json& value) {
  std::string text = value.get<std::string>();
  std::replace_if(
      text.begin(), text.end(), [](unsigned char byte) { return byte < ' ' || byte == 0x7F; }, '?');
  return text;
}

std::string count_of(const Json& value) { return fmt::to_string(value.get<std::int64_t>()); }

std::string scaled(double amount, const std::array<const char*, 4>& units) {
  std::size_t unit = 0;
  for (; amount >= 999.5 && unit + 1 < units.size(); ++unit) amount /= 1000;
  return fmt::format("{:.{}f} {}", amount, unit == 0 || amount >= 99.95 ? 0 : 1, units[unit]);
}

std::string time_of(double nanoseconds) { return scaled(nanoseconds, {"ns", "us", "ms", "s"}); }

std::string bytes_of(double bytes) { return scaled(bytes, {"B", "kB", "MB", "GB"}); }

/// Files go by their last name, unless two share one.
class SiteNames {
 public:
  explicit SiteNames(const Json& report) {
    for (const char* const section : {"sites", "transfers", "panics"}) {
      for (const Json& row : report.at(section)) {
        const std::string file = text_of(row.at("file"));
        std::string& only = only_path_.try_emplace(last_name(file), file).first->second;
        if (only != file) only.clear();
      }
    }
  }

  [[nodiscard]] std::string of(const Json& row) const {
    const std::string file = text_of(row.at("file"));
    return fmt::format("{}:{}", only_path_.at(last_name(file)) == file ? last_name(file) : file,
                       count_of(row.at("line")));
  }

 private:
  static std::string last_name(const std::string& path) { return path.substr(path.rfind('/') + 1); }

  std::map<std::string, std::string> only_path_;
};

/// `alignments` has '<' or '>' for each column.
template <class MakeCells>
std::string table(std::string_view title, const Cells& heads, std::string_view alignments, const Json& rows,
                  MakeCells make_cells) {
  if (rows.empty()) return "";
  std::vector<Cells> lines{heads};
  for (const Json& row : rows) lines.push_back(make_cells(row));
  std::vector<std::size_t> widths(heads.size());
  for (const Cells& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], line[i].size());
  }
  std::string text = fmt::format("\n{}\n", title);
  for (const Cells& line : lines) {
    for (std::size_t i = 0; i < line.size(); ++i) {
      text += alignments[i] == '<' ? fmt::format("  {:<{}}", line[i], widths[i])
                                   : fmt::format("  {:>{}}", line[i], widths[i]);
    }
    text.erase(text.find_last_not_of(' ') + 1);
    text += '\n';
  }
  return text;
}

std::string penalties_of(const Json& site) {
  Cells names;
  for (const Json& penalty : site.at("penalties")) names.push_back(text_of(penalty));
  return fmt::to_string(fmt::join(names, " "));
}

std::string sizes_of(const Json& call) {
  Cells sizes;
  for (const char* const name : {"m", "n", "k"}) {
    if (call.contains(name)) sizes.push_back(fmt::format("{}={}", name, count_of(call[name])));
  }
  return sizes.empty() ? "(all other sizes)" : fmt::to_string(fmt::join(sizes, " "));
}

}  // namespace

std::string Report::text() const {
  const DefaultFloatMode float_mode;
  Json report = Json::parse(json_);
  report.emplace("transfers", Json::array());  // Older reports have no such list.
  const SiteNames sites(report);
  double calls = 0;
  double nanoseconds = 0;
  for (const Json& op : report.at("ops")) {
    calls += op.at("calls").get<double>();
    nanoseconds += op.at("ns").get<double>();
  }

  std::string text = fmt::format("opx profile: {:.0f} call(s), {}\n", calls, time_of(nanoseconds));
  text += table(
      "Panics", {"site", "op", "times", "NaN", "Inf"}, "<<>>>", report.at("panics"), [&](const Json& row) {
        const std::string label = row.contains("label") ? " (" + text_of(row.at("label")) + ")" : "";
        return Cells{sites.of(row), text_of(row.at("op")) + label, count_of(row.value("count", Json(1))),
                     count_of(row.at("nan")), count_of(row.at("inf"))};
      });
  text +=
      table("Ops", {"op", "class", "calls", "time", "bytes"}, "<<>>>", report.at("ops"), [](const Json& row) {
        return Cells{text_of(row.at("name")), text_of(row.at("class")), count_of(row.at("calls")),
                     time_of(row.at("ns")), bytes_of(row.at("bytes"))};
      });
  text += table("Sites", {"site", "op", "calls", "time", "bytes", "penalties"}, "<<>>><", report.at("sites"),
                [&](const Json& row) {
                  return Cells{sites.of(row),
                               text_of(row.at("op")),
                               count_of(row.at("calls")),
                               time_of(row.at("ns")),
                               bytes_of(row.value("bytes", 0.0)),
                               penalties_of(row)};
                });
  text +=
      table("BLAS and LAPACK", {"routine", "sizes", "orders", "calls", "time", "copied"}, "<<<>>>",
            report.at("blas"), [](const Json& row) {
              return Cells{
                  text_of(row.at("routine")), sizes_of(row),         text_of(row.value("orders", Json(""))),
                  count_of(row.at("calls")),  time_of(row.at("ns")), bytes_of(row.at("copied_bytes"))};
            });
  text += table("Transfers and waits", {"site", "kind", "calls", "time", "bytes"}, "<<>>>",
                report.at("transfers"), [&](const Json& row) {
                  return Cells{sites.of(row), text_of(row.at("kind")), count_of(row.at("calls")),
                               time_of(row.at("ns")), bytes_of(row.at("bytes"))};
                });
  text += table("Caches", {"cache", "hits", "misses", "held"}, "<>>>", report.value("caches", Json::array()),
                [](const Json& row) {
                  return Cells{text_of(row.at("name")), count_of(row.at("hits")), count_of(row.at("misses")),
                               bytes_of(row.at("bytes"))};
                });
  return text;
}

}  // namespace opx::profiler
