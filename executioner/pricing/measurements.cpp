#include "executioner/pricing/measurements.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <system_error>

#include "executioner/config/settings.hpp"
#include "executioner/device/devices.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/pricing/layout_fixes.hpp"
#include "opx/workspace.hpp"
#include "support/process/lifetime.hpp"
#include "support/process/side_thread.hpp"

namespace opx {
namespace {

using profiler::Price;

/// The timing of a site doesn't begin after this much time.
constexpr std::int64_t report_budget_ns = 800'000'000;
/// A larger or slower sample is timed at a smaller size.
constexpr double most_microbenchmark_bytes = 512 << 20;
constexpr double most_sparing_bytes = 128 << 20;
constexpr double longest_microbenchmark_ns = 25e6;
/// A smaller saving can't be told from noise.
constexpr double least_saving = 0.07;

Price unpriced(std::string_view reason) { return {false, 0, fmt::format("Not timed: {}.", reason)}; }

double elements_of(const Samples& arrays) {
  double most = 0;
  for (const auto& array : arrays)
    most = std::max(most, static_cast<double>(Layout(array.shape, array.strides).size));
  return most;
}

/// Returns the inputs, and `out` if the call had one, or nothing if they can't be made small enough.
std::optional<Samples> within_bounds(const profiler::Sample& sample, double most_bytes) {
  Samples arrays = sample.arrays;
  const double call_ns = static_cast<double>(sample.ticks) * Clock::nanoseconds_per_tick();
  const double elements = elements_of(arrays);
  const auto bytes = [&] {
    double sum = 0;
    // Each array may also have a dense copy.
    for (const auto& array : arrays)
      sum += bytes_spanned(array) + elements_of({array}) * static_cast<double>(size_of(array.dtype));
    return sum;
  };
  // A first call may be slow only for its page faults, so time alone shrinks nothing into the caches.
  constexpr double cached_bytes = 128 << 20;
  const bool computes = sample.replayable->op->op_class == OpClass::linalg;
  while (bytes() > most_bytes || (call_ns * elements_of(arrays) > longest_microbenchmark_ns * elements &&
                                  (computes || bytes() > cached_bytes))) {
    if (!shrink(arrays)) return std::nullopt;
  }
  if (!sample.replayable->has_out) arrays.pop_back();
  return arrays;
}

Price price_of(const profiler::Sample& sample, double most_bytes) try {
  const ReplayableCall& replayable = *sample.replayable;
  if (replayable.op == nullptr) return unpriced(replayable.obstacle);
  const std::optional<Samples> given = within_bounds(sample, most_bytes);
  if (!given) return unpriced("its arrays span too much memory");
  Price best{true, 0, "No other layout is faster."};
  const std::vector<LayoutFix> fixes =
      given->empty() ? std::vector<LayoutFix>() : layout_fixes_for(replayable, *given);
  if (fixes.empty()) return best;

  std::vector<Array> originals;
  for (const auto& array : *given) originals.push_back(synthetic_operand(array, sample.device));
  const auto microbenchmark = [&](const std::vector<Array>& arrays) {
    return microbenchmark_of(replayable, arrays, sample.arrays.back().dtype, sample.device);
  };
  for (const LayoutFix& fix : fixes) {
    std::vector<Array> twins = originals;
    for (const std::size_t place : fix.changed)
      twins[place] = synthetic_operand(fix.arrays[place], sample.device);
    const std::vector<double> times =
        time_in_turns(std::array{microbenchmark(originals), microbenchmark(twins)});
    const double saving = 1 - times[1] / times[0];
    // A fix that changes more arrays has to be clearly better.
    if (saving < (best.lost_share == 0 ? least_saving : best.lost_share + 2 * least_saving)) continue;
    const std::function<void()> copies = [&] {
      for (const std::size_t place : fix.changed) {
        if (!replayable.has_out || place + 1 < twins.size())
          on_behalf_of("timing", {}, [&] { copy_unobserved(originals[place], twins[place]); });
      }
    };
    const double calls_to_pay = time_in_turns({&copies, 1})[0] / (times[0] - times[1]);
    best = {true, saving, advice_for(fix, replayable, *given, calls_to_pay)};
  }
  return best;
} catch (const std::exception&) {
  return unpriced("it didn't run on made-up arrays");
}

/// Returns the speed of the faster of a copy and a sum, on arrays that no cache holds.
double bytes_per_second(Device device) {
  constexpr std::int64_t bytes = std::int64_t{128} << 20U;
  const profiler::OperandSample vector{"", DType::f32, {bytes / 4}, {1}};
  const Array x = synthetic_operand(vector, device);
  const Array z = synthetic_operand(vector, device);
  const std::vector<double> times =
      time_in_turns(std::array<std::function<void()>, 2>{[&] {
                                                           execute("assign", {x}, {{"out", z}});
                                                         },
                                                         [&] { execute("sum", {x}); }});
  return 1e9 * bytes * std::max(2 / times[0], 1 / times[1]);
}

/// The lock keeps a fork from copying a half-written peak or price. Nothing is timed while it is held.
struct Measured {
  std::mutex mutex;
  std::map<std::string, double> peaks;
};

const LockedAcrossFork<Measured> measured_fork_lock;

/// What a report has yet to measure.
struct Agenda {
  Agenda(const profiler::Totals& totals, const Allowance& allowance) {
    if (allowance.effort == Effort::none) return;
    const bool is_sparing = allowance.effort == Effort::sparing;
    const bool asks_for_peak = (allowance.mode & Mode::all) != Mode::all;
    for (const auto& [key, site] : totals.sites) {
      for (const auto& [penalties, layout] : site.layouts) {
        const Device device = layout.sample.device;
        if (!allowance.on_gpus && !is_cpu(device)) continue;
        if (layout.sample.replayable && !layout.sample.replayable->price) layouts.push_back(&layout);
        // Small arrays say nothing of memory's speed.
        const bool is_large = layout.sample.bytes >= (is_cpu(device) ? 8 << 20 : 128 << 20);
        if (has_any(allowance.mode, Mode::bandwidth) && (asks_for_peak || (is_large && !is_sparing)) &&
            !process_wide<Measured>().peaks.contains(to_string(device)))
          devices.emplace(to_string(device), device);
      }
    }
    std::ranges::sort(layouts, std::greater(), &profiler::LayoutTotals::ticks);
  }

  std::vector<const profiler::LayoutTotals*> layouts;
  std::map<std::string, Device> devices;
};

void work_through(const Agenda& agenda, double most_bytes) {
  is_measuring = true;
  const ModeScope unobserved(Mode::disabled);
  const NoWorkspaceScope unattached;
  const DefaultFloatMode float_mode;
  auto& measured = process_wide<Measured>();
  const std::int64_t deadline = Clock::nanoseconds() + report_budget_ns;
  for (const profiler::LayoutTotals* const layout : agenda.layouts) {
    if (Clock::nanoseconds() > deadline) break;
    Price price = price_of(layout->sample, most_bytes);
    const std::lock_guard lock(measured.mutex);
    layout->sample.replayable->price = std::move(price);
  }
  for (const auto& [name, device] : agenda.devices) {
    try {
      const double speed = bytes_per_second(device);
      const std::lock_guard lock(measured.mutex);
      measured.peaks.emplace(name, speed);
    } catch (const std::exception&) {
      // There is no memory for the arrays, and the report does without.
    }
  }
  free_measured_blocks();
}

}  // namespace

void measure(profiler::Totals& totals, const Allowance& allowance) {
  const Agenda agenda(totals, allowance);
  try {
    // The caller's thread has its own stream, and maybe panics that are yet to be thrown.
    if (!agenda.layouts.empty() || !agenda.devices.empty())
      run_on_side_thread([&] {
        work_through(agenda,
                     allowance.effort == Effort::sparing ? most_sparing_bytes : most_microbenchmark_bytes);
      });
  } catch (const std::system_error&) {
    // The sites say that they weren't timed.
  }
  for (auto& [key, site] : totals.sites) {
    for (auto& [penalties, layout] : site.layouts) {
      if (!layout.sample.replayable) continue;
      const bool was_open = allowance.on_gpus || is_cpu(layout.sample.device);
      const char* const reason = !was_open                          ? "the GPU had shut down"
                                 : allowance.effort == Effort::none ? "a signal left no time"
                                                                    : "slower sites took the report's time";
      layout.price = layout.sample.replayable->price.value_or(unpriced(reason));
    }
  }
  totals.peaks = process_wide<Measured>().peaks;
}

}  // namespace opx
