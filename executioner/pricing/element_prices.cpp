#include "executioner/pricing/element_prices.hpp"

#include <algorithm>

#include "opx/opx.hpp"

namespace opx::pricing {
namespace {

double site_ns(const profiler::SiteTotals& site) {
  return static_cast<double>(site.counts.ticks) * Clock::nanoseconds_per_tick();
}

bool is_element_loop(const profiler::SiteKey& key, const profiler::SiteTotals& site, const Budget& budget) {
  constexpr std::int64_t fewest_reads = 1000;
  return (key.op == "at" || key.op == "item") && site.counts.calls >= fewest_reads &&
         budget.matters(site_ns(site));
}

/// Returns the saving for one element.
Saving time_reads(bool by_index, double budget_ns) {
  constexpr std::int64_t side = 32;
  const Array matrix = ones({side, side}, {.dtype = DType::f32, .device = Device::cpu()});
  const Array element = matrix[1][1];
  const auto one_by_one = [&] {
    for (std::int64_t i = 0; i < side * side; ++i)
      static_cast<void>(by_index ? matrix.at<float>({i / side, i % side}) : element.item<float>());
  };
  Saving each;
  each.add(saving_of(
               one_by_one, [&] { static_cast<void>(matrix.to_vector<float>()); }, Device::cpu(), budget_ns),
           1.0 / (side * side));
  return each;
}

}  // namespace

bool has_element_loops(const profiler::Totals& totals, const Budget& budget) {
  return std::ranges::any_of(
      totals.elements, [&](const auto& site) { return is_element_loop(site.first, site.second, budget); });
}

void price_element_loops(profiler::Totals& totals, const Budget& budget) {
  // Reads that took this many times as long were of another kind, as from a GPU, and aren't priced.
  constexpr double far_slower = 4;
  for (auto& [key, site] : totals.elements) {
    if (!is_element_loop(key, site, budget)) continue;
    const double ns = site_ns(site);
    const auto calls = static_cast<double>(site.counts.calls);
    const bool by_index = key.op == "at";
    const std::optional<Saving> each =
        kept_saving(key.op, budget, [&] { return time_reads(by_index, budget.for_calls_of(ns)); });
    if (!each || !each->is_sure() || ns > far_slower * calls * each->before_ns) continue;
    Saving saving;
    // The recorded time lacks the making of the index, and the call into the library.
    saving.add_at_most(*each, calls, 1.25 * ns);
    site.lost_ns = saving.ns;
  }
}

}  // namespace opx::pricing
