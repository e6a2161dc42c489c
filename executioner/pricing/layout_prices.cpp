#include "executioner/pricing/layout_prices.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <exception>
#include <memory>

#include "executioner/device/devices.hpp"
#include "executioner/device/residence.hpp"
#include "executioner/pricing/large_calls.hpp"

namespace opx::pricing {
namespace {

using profiler::LayoutTotals;

/// Returns how many calls of the sample's size the calls amount to.
double sample_calls(const LayoutTotals& calls) {
  return static_cast<double>(calls.bytes) /
         static_cast<double>(std::max<std::int64_t>(calls.sample.bytes, 1));
}

/// Returns the bytes that the copies of an input would have, with one copy for each distinct operand.
double bytes_to_copy(const LayoutTotals& calls, std::size_t place) {
  if (place >= std::min(input_slots, calls.sample.arrays.size())) return 0;
  const double fresh = 1 - static_cast<double>(calls.repeats[place]) / static_cast<double>(calls.calls);
  return std::max(fresh, 0.0) * sample_calls(calls) * bytes_of(calls.sample.arrays[place]);
}

/// A model's weights push each other out of the caches, so a timing takes each call's from further on in an
/// array of their total size.
class ColdOperands {
 public:
  ColdOperands(const std::vector<LayoutGroup>& groups, double most_bytes) {
    for (const LayoutGroup& group : groups) {
      for (const LayoutTotals* const calls : group.classes) {
        for (std::size_t place = 0; place < input_slots; ++place)
          bytes_ += group.is_constant[place] ? bytes_to_copy(*calls, place) : 0;
      }
    }
    bytes_ = std::min(bytes_, most_bytes / 4);
  }

  [[nodiscard]] bool serves(const profiler::OperandSample& layout) const {
    return 2 * bytes_spanned(layout) <= bytes_;
  }

  Array next(const profiler::OperandSample& sample) {
    constexpr std::int64_t alignment = 64;
    const auto size = static_cast<std::int64_t>(bytes_) / static_cast<std::int64_t>(size_of(sample.dtype));
    if (!ones_.has_value() || ones_.dtype() != sample.dtype) {
      ones_ = {};
      ones_ = synthetic_operand({"", sample.dtype, {size}, {1}}, Device::cpu());
    }
    const Layout layout(sample.shape, sample.strides);
    const std::int64_t span = layout.highest - layout.lowest + 1;
    if (start_ + span > size) start_ = 0;
    const std::int64_t start = std::exchange(start_, start_ + (span / alignment + 1) * alignment);
    return make_view(ones_, layout, start - layout.lowest);
  }

 private:
  double bytes_ = 0;
  Array ones_;
  std::int64_t start_ = 0;
};

/// A copy that is kept takes fresh pages, and one for a single call gets those of the last. The time of
/// fresh pages varies manyfold, so the fastest of a few copies counts.
double copy_ns_per_byte(const Array& from, const profiler::OperandSample& to, bool is_kept) {
  constexpr double large_copy_bytes = 32 << 20;
  std::vector<Array> copies;
  const Work copy = [&] {
    if (!is_kept) copies.clear();
    copies.push_back(make_view(allocate(to.dtype, {from.size()}, Order::c, from.device(), "timing", {}),
                               {to.shape, to.strides}));
    on_behalf_of("timing", {}, [&] { copy_unobserved(from, copies.back()); });
  };
  const int tries = is_kept && bytes_of(to) > large_copy_bytes ? 1 : 4;
  double least_ns = HUGE_VAL;
  for (int i = 0; i < tries; ++i) least_ns = std::min(least_ns, time_of(copy, from.device()));
  return least_ns / bytes_of(to);
}

LayoutTimings timings_of(const LayoutGroup& group, const LayoutTotals& calls, const Budget& budget,
                         ColdOperands& cold) try {
  const profiler::Sample& sample = calls.sample;
  const ReplayableCall& replayable = *sample.replayable;
  const bool computes = replayable.op->op_class == OpClass::linalg || is_product(*replayable.op);
  LayoutTimings timings{.given = sample.arrays};
  Samples& given = timings.given;
  // The arrays among the options shrink with the others.
  for (const auto& [name, array] : replayable.array_options) given.push_back(array);
  const std::optional<double> scale =
      shrink_to_bounds(given, calls.working_ns() / std::max(sample_calls(calls), 1.0), computes,
                       budget.most_bytes() / (group.is_flagged ? 1 : 4));
  if (!scale) return {"its arrays span too much memory"};
  Attributes options;
  for (std::size_t i = 0; i < replayable.array_options.size(); ++i)
    options[replayable.array_options[i].first] =
        synthetic_operand(given[sample.arrays.size() + i], sample.device);
  given.resize(sample.arrays.size() - (replayable.has_out ? 0 : 1));
  if (given.empty()) return timings;

  std::vector<LayoutFix> fixes =
      group.is_flagged ? layout_fixes_for(replayable, given) : std::vector<LayoutFix>();
  if (is_product(*replayable.op)) add_transpositions(fixes, given, group.is_constant);
  if (fixes.empty()) return timings;
  std::vector<Array> originals;
  for (const auto& array : given) originals.push_back(synthetic_operand(array, sample.device));
  // Other routines may need a matrix that can be factorised.
  const bool may_go_cold = replayable.op->flops != flops::gesv && (!computes || is_product(*replayable.op));
  const auto goes_cold = [&](std::size_t place) {
    return may_go_cold && group.is_constant[place] && cold.serves(given[place]);
  };
  const auto microbenchmark = [&](const Samples& layouts) {
    std::vector<Array> arrays = originals;
    for (std::size_t place = 0; place < arrays.size(); ++place) {
      if (layouts[place].strides != given[place].strides && !goes_cold(place))
        arrays[place] = synthetic_operand(layouts[place], sample.device);
    }
    return microbenchmark_of(replayable, std::move(arrays), options, sample.arrays.back().dtype,
                             sample.device, [&goes_cold, &cold, &layouts](std::vector<Array>& inputs) {
                               for (std::size_t place = 0; place < inputs.size(); ++place) {
                                 if (goes_cold(place)) inputs[place] = cold.next(layouts[place]);
                               }
                             });
  };
  for (const LayoutFix& fix : fixes) {
    TimedFix& timed = timings.fixes.emplace_back(TimedFix{fix, {}});
    timed.saving.add(saving_of(microbenchmark(given), microbenchmark(fix.arrays), sample.device,
                               budget.for_calls_of(calls.working_ns())),
                     *scale);
    for (const std::size_t place : fix.changed) {
      if (timed.saving.is_sure() && !is_written(replayable, given, place)) {
        timed.copy_ns_per_byte[place] =
            copy_ns_per_byte(originals[place], fix.arrays[place], group.is_constant[place]);
      }
    }
  }
  return timings;
} catch (const std::exception&) {
  return {"it didn't run on made-up arrays"};
}

const TimedFix* timed_like(const LayoutTotals& calls, const LayoutFix& fix) {
  const auto& timings = calls.sample.replayable->timings;
  if (!timings) return nullptr;
  const auto found = std::ranges::find_if(timings->fixes, [&](const TimedFix& timed) {
    return timed.fix.order == fix.order && timed.fix.axes == fix.axes && timed.fix.changed == fix.changed;
  });
  return found != timings->fixes.end() ? &*found : nullptr;
}

/// Returns what the fix saves in all the group's size classes, some of which it may slow down.
Saving net_saving(const LayoutGroup& group, const LayoutFix& fix, Copying copying) {
  Saving saving;
  ByPlace<double> ns_per_byte{};
  for (const LayoutTotals* const calls : group.classes) {
    const TimedFix* const timed = timed_like(*calls, fix);
    if (timed == nullptr) continue;
    saving.add_at_most(timed->saving, sample_calls(*calls), calls->working_ns());
    for (const std::size_t place : fix.changed) {
      if (ns_per_byte[place] == 0) ns_per_byte[place] = timed->copy_ns_per_byte[place];
    }
  }
  if (copying == Copying::at_source) return saving;
  for (const LayoutTotals* const calls : group.classes) {
    for (const std::size_t place : fix.changed) {
      saving.deduct(ns_per_byte[place] * bytes_to_copy(*calls, place) /
                    (copying == Copying::once_if_constant ? static_cast<double>(calls->calls) : 1));
    }
  }
  return saving;
}

profiler::Price unpriced(std::string_view reason) {
  return {false, 0, fmt::format("Not timed: {}.", reason)};
}

/// Whether the fix changes only the order of fresh results, which they may have from their own operands.
bool can_change_at_source(const LayoutGroup& group, const ReplayableCall& replayable, const LayoutFix& fix) {
  return replayable.tad_axes == 0 && std::ranges::all_of(fix.changed, [&](std::size_t place) {
           return (replayable.unshared_inputs >> place & 1U) != 0 && !group.is_constant[place];
         });
}

/// Returns no advice if no fix is sure to pay. With `each_call`, a constant operand is still copied once.
profiler::Price best_fix(const LayoutGroup& group, Copying how) {
  // A fix that changes more arrays has to be clearly better.
  constexpr double clearly_more = 1.25;
  profiler::Price best{true, 0, ""};
  double best_share = 0;
  for (const LayoutTotals* const calls : group.classes) {
    const ReplayableCall& replayable = *calls->sample.replayable;
    if (!replayable.timings) continue;
    for (const TimedFix& timed : replayable.timings->fixes) {
      if (!timed.saving.is_sure()) continue;
      if (how == Copying::at_source && !can_change_at_source(group, replayable, timed.fix)) continue;
      const Saving net = net_saving(group, timed.fix, how);
      // The machine's speed may have changed between two fixes' timings, which their shares don't show.
      const bool is_better = net.ns > clearly_more * best_share * net.before_ns || net.ns > 3 * best.lost_ns;
      if (!net.is_sure() || net.ns <= best.lost_ns || !is_better) continue;
      best_share = net.ns / net.before_ns;
      ByPlace<Copying> copying{};
      for (const std::size_t place : timed.fix.changed)
        copying[place] = how == Copying::each_call && group.is_constant[place] ? Copying::once : how;
      best = {true, net.ns, advice_for(timed.fix, replayable, replayable.timings->given, copying)};
    }
  }
  return best;
}

}  // namespace

std::vector<LayoutGroup> layout_groups(profiler::Totals& totals) {
  std::vector<LayoutGroup> groups;
  for (auto& [key, site] : totals.sites) {
    std::map<std::uint8_t, LayoutGroup> by_penalties;
    for (auto& [kind, calls] : site.layouts) {
      if (calls.sample.replayable) by_penalties[kind.penalties].classes.push_back(&calls);
    }
    for (auto& [penalties, group] : by_penalties) {
      group.is_flagged = penalties != 0;
      std::ranges::stable_sort(group.classes, std::greater(), &LayoutTotals::ticks);
      for (const LayoutTotals* const calls : group.classes) group.ns += calls->working_ns();
      for (std::size_t place = 0; place < input_slots; ++place) {
        std::int64_t surplus = 0;
        for (const LayoutTotals* const calls : group.classes)
          surplus += 2 * calls->repeats[place] - calls->calls;
        group.is_constant[place] = surplus >= 0;
      }
      if (group.is_flagged || std::ranges::count(group.is_constant, true) > 0)
        groups.push_back(std::move(group));
    }
  }
  std::ranges::stable_sort(groups, std::greater(), &LayoutGroup::ns);
  return groups;
}

bool needs_timing(const LayoutGroup& group, const LayoutTotals& calls, const Budget& budget) {
  const ReplayableCall& replayable = *calls.sample.replayable;
  return replayable.op != nullptr && !replayable.timings && budget.matters(group.ns) &&
         (&calls == group.classes[0] || budget.matters(2 * calls.working_ns()));
}

void time_layouts(const std::vector<LayoutGroup>& groups, const Budget& budget, bool on_gpus) {
  ColdOperands cold(groups, budget.most_bytes());
  for (const LayoutGroup& group : groups) {
    for (const LayoutTotals* const calls : group.classes) {
      if (budget.is_spent()) return;
      if (!needs_timing(group, *calls, budget) || (!on_gpus && !is_cpu(calls->sample.device))) continue;
      auto timings = std::make_shared<const LayoutTimings>(timings_of(group, *calls, budget, cold));
      const auto lock = lock_measurements();
      calls->sample.replayable->timings = std::move(timings);
    }
  }
}

profiler::Price price_of(const LayoutGroup& group, const Budget& budget, const char* excuse) {
  const profiler::Sample& leading = group.classes[0]->sample;
  const ReplayableCall& replayable = *leading.replayable;
  profiler::Price price = best_fix(group, Copying::each_call);
  // On a GPU, opx doesn't see which operands stay the same.
  if (price.advice.empty() && !is_cpu(leading.device)) price = best_fix(group, Copying::once_if_constant);
  if (price.advice.empty()) price = best_fix(group, Copying::at_source);
  if (!price.advice.empty() || !group.is_flagged) return price;
  if (replayable.op == nullptr) return unpriced(replayable.obstacle);
  if (!replayable.timings)
    return budget.matters(group.ns) ? unpriced(excuse)
                                    : profiler::Price{true, 0, "It takes too little time to matter."};
  if (replayable.timings->obstacle != nullptr) return unpriced(replayable.timings->obstacle);
  return {true, 0, "No change of layout is sure to pay."};
}

}  // namespace opx::pricing
