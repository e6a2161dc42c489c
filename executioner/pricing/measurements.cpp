#include "executioner/pricing/measurements.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <new>
#include <system_error>

#include "executioner/config/settings.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/pricing/element_prices.hpp"
#include "executioner/pricing/layout_prices.hpp"
#include "executioner/pricing/rewrite_prices.hpp"
#include "opx/workspace.hpp"
#include "support/process/lifetime.hpp"
#include "support/process/side_thread.hpp"

namespace opx {
namespace pricing {
namespace {

/// No timing of each kind begins after this much CPU time.
constexpr double layouts_budget_ns = 800e6;
constexpr double chains_budget_ns = 600e6;
constexpr double batches_budget_ns = 200e6;
constexpr double elements_budget_ns = 200e6;
/// A larger sample is timed at a smaller size.
constexpr double most_microbenchmark_bytes = 512 << 20;
constexpr double most_sparing_bytes = 128 << 20;

/// Returns the speed of the faster of a copy and a sum, on arrays that no cache holds.
double bytes_per_second(Device device) {
  constexpr std::int64_t bytes = std::int64_t{128} << 20U;
  constexpr int rounds = 4;
  const profiler::OperandSample vector{"", DType::f32, {bytes / 4}, {1}};
  const Array x = synthetic_operand(vector, device);
  const Array z = synthetic_operand(vector, device);
  double least_ns = HUGE_VAL;
  for (int round = 0; round < rounds; ++round) {
    const double copy_ns = time_of([&] { execute("assign", {x}, {{"out", z}}); }, device);
    least_ns = std::min({least_ns, copy_ns / 2, time_of([&] { execute("sum", {x}); }, device)});
  }
  return 1e9 * bytes / least_ns;
}

/// It is written under `lock_measurements`.
struct Measured {
  std::map<std::string, double> peaks;
  /// A report that has no time to measure repeats the last one's, unless the profile has been reset.
  std::vector<profiler::Rewrite> rewrites;
  std::uint64_t rewrites_epoch = 0;
};

// A fork must not find it half made.
[[maybe_unused]] const Measured& measured_at_load = process_wide<Measured>();

double recorded_ns_of(const profiler::Totals& totals) {
  double ticks = 0;
  for (const auto& [key, site] : totals.sites) {
    for (const auto& [kind, calls] : site.layouts)
      ticks += static_cast<double>(calls.ticks - calls.paused_ticks);
  }
  for (const auto& [key, site] : totals.elements)
    ticks += totals.sites.contains(key) ? 0 : static_cast<double>(site.counts.ticks);
  return ticks * Clock::nanoseconds_per_tick();
}

/// Returns the devices whose memory is yet to be timed.
std::map<std::string, Device> devices_to_time(const profiler::Totals& totals, const Allowance& allowance) {
  std::map<std::string, Device> devices;
  if (!has_any(allowance.mode, Mode::bandwidth)) return devices;
  const bool asks_for_peak = (allowance.mode & Mode::all) != Mode::all;
  for (const auto& [key, site] : totals.sites) {
    for (const auto& [kind, layout] : site.layouts) {
      const Device device = layout.sample.device;
      // Small arrays say nothing of memory's speed.
      const bool is_large = layout.sample.bytes >= (is_cpu(device) ? 8 << 20 : 128 << 20);
      if ((allowance.on_gpus || is_cpu(device)) &&
          (asks_for_peak || (is_large && allowance.effort == Effort::full)) &&
          !process_wide<Measured>().peaks.contains(to_string(device)))
        devices.emplace(to_string(device), device);
    }
  }
  return devices;
}

void measure_peaks(const std::map<std::string, Device>& devices) {
  for (const auto& [name, device] : devices) {
    try {
      const double speed = bytes_per_second(device);
      const auto lock = lock_measurements();
      process_wide<Measured>().peaks.emplace(name, speed);
    } catch (const std::exception&) {
      // There is no memory for the arrays, and the report does without.
    }
  }
}

void measure_anew(profiler::Totals& totals, const std::vector<LayoutGroup>& groups, Budget budget,
                  const Allowance& allowance) {
  const std::uint64_t epoch = sequence_epoch();
  const std::vector<OpSequence> sequences = op_sequences();
  const std::map<std::string, Device> devices = devices_to_time(totals, allowance);
  const bool has_layouts = std::ranges::any_of(groups, [&](const LayoutGroup& group) {
    return std::ranges::any_of(group.classes,
                               [&](const auto* calls) { return needs_timing(group, *calls, budget); });
  });
  std::vector<profiler::Rewrite> rewrites;
  const auto work = [&] {
    is_measuring = true;
    const ModeScope unobserved(Mode::disabled);
    const NoWorkspaceScope unattached;
    const DefaultFloatMode float_mode;
    budget.allow(layouts_budget_ns);
    time_layouts(groups, budget, allowance.on_gpus);
    try {
      budget.allow(chains_budget_ns);
      rewrites = chain_rewrites(totals, sequences, budget);
      budget.allow(batches_budget_ns);
      for (profiler::Rewrite& batch : batch_rewrites(totals, budget)) rewrites.push_back(std::move(batch));
      budget.allow(elements_budget_ns);
      price_element_loops(totals, budget);
    } catch (const std::bad_alloc&) {
      // The report does without this advice.
    }
    measure_peaks(devices);
    free_measured_blocks();
  };
  // The caller's thread has its own stream, and maybe panics that are yet to be thrown.
  if (has_layouts || !sequences.empty() || !devices.empty() || has_tiny_calls(totals, budget) ||
      has_element_loops(totals, budget))
    run_on_side_thread(work);
  const auto lock = lock_measurements();
  process_wide<Measured>().rewrites = std::move(rewrites);
  process_wide<Measured>().rewrites_epoch = epoch;
}

}  // namespace
}  // namespace pricing

void measure(profiler::Totals& totals, const Allowance& allowance) {
  const DefaultFloatMode float_mode;
  const pricing::Budget budget(pricing::recorded_ns_of(totals), allowance.effort == Effort::sparing
                                                                    ? pricing::most_sparing_bytes
                                                                    : pricing::most_microbenchmark_bytes);
  const std::vector<pricing::LayoutGroup> groups = pricing::layout_groups(totals);
  try {
    if (allowance.effort != Effort::none) pricing::measure_anew(totals, groups, budget, allowance);
  } catch (const std::system_error&) {
    // The sites say that they weren't timed.
  }
  for (const pricing::LayoutGroup& group : groups) {
    profiler::LayoutTotals& leading = *group.classes[0];
    const bool was_open = allowance.on_gpus || is_cpu(leading.sample.device);
    const char* const excuse = !was_open                          ? "the GPU had shut down"
                               : allowance.effort == Effort::none ? "a signal left no time"
                                                                  : "slower sites took the report's time";
    leading.price = pricing::price_of(group, budget, excuse);
  }
  // This budget allows no timing, so a report that had no time for any gets the earlier prices.
  pricing::price_element_loops(totals, budget);
  const auto& measured = process_wide<pricing::Measured>();
  totals.peaks = measured.peaks;
  if (measured.rewrites_epoch == pricing::sequence_epoch()) totals.rewrites = measured.rewrites;
}

}  // namespace opx
