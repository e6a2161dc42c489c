// The page's charts are inline SVG.

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "profiler/views/html/markup.hpp"
#include "profiler/views/tables/callers.hpp"
#include "profiler/views/tables/dashboard.hpp"
#include "profiler/views/tables/findings.hpp"
#include "profiler/views/tables/growth.hpp"
#include "profiler/views/tables/units.hpp"

namespace opx::profiler::views {
namespace {

constexpr std::size_t bars_in_chart = 10;
constexpr std::size_t callers_in_chart = 4;
/// These are shares of the longest bar.
constexpr double least_bar_share = 0.005;
constexpr double least_caller_share = 0.05;
constexpr std::size_t ranges_in_charts = 6;
constexpr double f16_greatest = 65504;
constexpr double f16_least = 0x1p-24;

struct Bar {
  Cell label;
  std::string op;
  double ns;
  double lost_ns;
  std::vector<CallerShare> callers{};
};

std::string bar_chart(std::string_view title, std::vector<Bar> bars) {
  sort_by_weight(bars, [](const Bar& bar) { return bar.ns; });
  if (bars.empty() || bars[0].ns == 0) return "";
  if (bars.size() > bars_in_chart) bars.resize(bars_in_chart);
  while (bars.back().ns < least_bar_share * bars[0].ns) bars.pop_back();
  std::string rows;
  bool any_lost = false;
  const auto add = [&](const Bar& bar, const char* css_class) {
    const double whole = 100 * std::min(1.0, ratio(bar.ns, bars[0].ns));
    const double lost = std::min(whole, 100 * ratio(bar.lost_ns, bars[0].ns));
    any_lost |= lost > 0;
    const std::string tip =
        time_text(bar.ns) + (lost > 0 ? ", of which " + time_text(bar.lost_ns) + " lost" : "");
    rows += fmt::format(
        R"(<span class="name{0}" title="{1}">{2} <small>{3}</small></span><svg class="bar{0}" role="img"><title>{4}</title>)"
        R"(<rect class="spent" width="{5:.2f}%" height="100%"/><rect class="lost" x="{5:.2f}%" width="{6:.2f}%" height="100%"/>)"
        "</svg><span class=\"value{0}\">{7}</span>\n",
        css_class, escaped(bar.label.detail), escaped(bar.label.text), escaped(bar.op), escaped_figure(tip),
        whole - lost, lost, escaped_figure(time_text(bar.ns)));
  };
  for (const Bar& bar : bars) {
    add(bar, "");
    for (std::size_t i = 0; i < std::min(bar.callers.size(), callers_in_chart); ++i) {
      const CallerShare& caller = bar.callers[i];
      if (caller.ns < least_caller_share * bars[0].ns) break;
      add({{.text = "from " + caller.name.text, .detail = caller.name.detail}, "", caller.ns, caller.lost_ns},
          " caller");
    }
  }
  return fmt::format("<figure><figcaption>{}{}</figcaption><div class=\"bars\">\n{}</div></figure>\n", title,
                     any_lost ? R"(<span class="key">lost</span>)" : "", rows);
}

/// Places calls and magnitudes in a range's chart, whose scale always takes in f16's.
class Plot {
 public:
  static constexpr double left = 46;
  static constexpr double right = 328;
  static constexpr double top = 10;
  static constexpr double bottom = 150;

  explicit Plot(const std::vector<std::array<double, 2>>& history)
      : steps_(static_cast<double>(history.size())) {
    for (const auto& pair : history) {
      for (const double magnitude : pair) {
        if (magnitude == 0) continue;
        low_ = std::min(low_, std::floor(std::log10(magnitude)));
        high_ = std::max(high_, std::ceil(std::log10(magnitude)));
      }
    }
  }

  [[nodiscard]] double x(double step) const { return left + (right - left) * std::min(1.0, step / steps_); }
  [[nodiscard]] double y(double exponent) const {
    return bottom - (bottom - top) * (exponent - low_) / (high_ - low_);
  }

  [[nodiscard]] std::string grid() const {
    std::string lines;
    const int stride = static_cast<int>(std::ceil((high_ - low_) / 20)) * 5;
    for (int exponent = static_cast<int>(std::ceil(low_ / stride)) * stride; exponent <= high_;
         exponent += stride) {
      lines += fmt::format(
          R"(<path class="grid" d="M{0} {1:.1f}H{2}"/><text x="{3}" y="{1:.1f}" dy="3" text-anchor="end">{4}</text>)",
          left, y(exponent), right, left - 6, exponent == 0 ? "1" : fmt::format("1e{}", exponent));
    }
    return lines;
  }

  [[nodiscard]] std::string limit(double magnitude, const char* name) const {
    return fmt::format(
        R"(<path class="limit" d="M{0} {1:.1f}H{2}"/><text x="{3}" y="{1:.1f}" dy="3">{4}</text>)", left,
        y(std::log10(magnitude)), right, right + 4, name);
  }

 private:
  double steps_;
  double low_ = -9;
  double high_ = 6;
};

/// Draws the band from least to greatest, and a line along its top.
std::string band_of(const Plot& plot, const std::vector<std::array<double, 2>>& history) {
  std::vector<std::string> upper;
  std::vector<std::string> lower;
  for (std::size_t i = 0; i < history.size(); ++i) {
    const auto [least, greatest] = history[i];
    if (greatest == 0) continue;
    const double x = plot.x(static_cast<double>(i) + 0.5);
    upper.push_back(fmt::format("{:.1f},{:.1f}", x, plot.y(std::log10(greatest))));
    lower.push_back(fmt::format("{:.1f},{:.1f}", x, plot.y(std::log10(least > 0 ? least : greatest))));
  }
  std::reverse(lower.begin(), lower.end());
  return fmt::format(R"(<polygon class="band" points="{0} {1}"/><polyline class="top" points="{0}"/>)",
                     joined(upper, " "), joined(lower, " "));
}

std::string range_chart(const Profile& profile, const WatchedRange& range, const std::string& caller) {
  const auto history = range.row.pairs("history");
  const double step = std::max(1.0, range.row.amount("calls_per_step"));
  const Plot plot(history);
  std::string marks = plot.grid() + band_of(plot, history) + plot.limit(f16_greatest, "f16 max") +
                      plot.limit(f16_least, "f16 min");
  if (const double call = range.row.amount("first_not_finite"); call > 0) {
    marks +=
        fmt::format(R"(<path class="failed" d="M{:.1f} {}V{}"><title>NaN or Inf at call {}</title></path>)",
                    plot.x(call / step), Plot::top, Plot::bottom, count_text(call));
  }
  const double calls = std::min(step * static_cast<double>(history.size()),
                                range.row.has("calls") ? range.row.amount("calls") : max_amount);
  const Cell site = profile.site(range.row);
  return fmt::format(
      R"(<figure class="range{}"><figcaption title="{}">{} <small>{} {}</small></figcaption>)"
      R"(<svg role="img" aria-label="Magnitudes by call" viewBox="0 0 384 172">{}<text x="{}" y="166">call 1</text>)"
      "<text x=\"{}\" y=\"166\" text-anchor=\"end\">{}</text></svg></figure>\n",
      range.growth ? " grows" : "", escaped(site.detail), escaped(site.text), escaped(range.row.text("op")),
      escaped(joined({range.row.text("dtype"), caller}, " from ")), marks, Plot::left, Plot::right,
      count_text(calls));
}

}  // namespace

std::string time_charts(const Profile& profile) {
  const SampledCallers callers(profile);
  std::vector<Bar> sites;
  for (const Row& site : profile.rows("sites"))
    sites.push_back({profile.site(site), site.text("op"), site.amount("ns"), site.amount("lost_ns"),
                     callers.shares_of(site)});
  std::vector<Bar> classes;
  for (const Line& line : class_table(profile).lines)
    classes.push_back({line.cells[0], "", *line.cells[2].value, 0});
  Bar elements{{"element access"}, "", 0, 0};
  for (const Row& site : profile.rows("element_access")) {
    sites.push_back({profile.site(site), site.text("op"), site.amount("ns"),
                     std::min(element_loss(site), site.amount("ns")), callers.shares_of(site)});
    elements.ns += site.amount("ns");
  }
  if (elements.ns > 0) classes.push_back(elements);
  return bar_chart("Time by site", std::move(sites)) + bar_chart("Time by class", std::move(classes));
}

std::string range_charts(const Profile& profile) {
  std::string charts;
  std::size_t count = 0;
  const std::vector<WatchedRange> ranges = ranges_by_urgency(profile);
  const std::vector<std::string> callers = caller_names_of(ranges);
  for (std::size_t i = 0; i < ranges.size(); ++i) {
    const WatchedRange& range = ranges[i];
    const auto history = range.row.pairs("history");
    if (std::count_if(history.begin(), history.end(), [](const auto& pair) { return pair[1] > 0; }) < 2)
      continue;
    charts += range_chart(profile, range, callers[i]);
    if (++count == ranges_in_charts) break;
  }
  return charts;
}

}  // namespace opx::profiler::views
