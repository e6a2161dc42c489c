#include "executioner/pricing/layout_fixes.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <numeric>

namespace opx {
namespace {

using profiler::OperandSample;

Dims axes_in(Order order, std::size_t rank) {
  Dims axes;
  for (std::size_t i = 0; i < rank; ++i)
    axes.push_back(static_cast<std::int64_t>(order == Order::c ? i : rank - 1 - i));
  return axes;
}

/// Puts the reduced axes last, so that each TAD is contiguous.
Dims axes_for_tads(AxisMask reduced, std::size_t rank) {
  Dims axes = axes_in(Order::c, rank);
  std::stable_partition(axes.begin(), axes.end(), [&](std::int64_t axis) {
    return !has_axis(reduced, static_cast<std::size_t>(axis));
  });
  return axes;
}

/// Returns strides with no gaps. A broadcast array keeps its own, since a copy would only be more to read.
Dims strides_for(const OperandSample& array, const Dims& axes) {
  Dims strides = array.strides;
  std::int64_t step = 1;
  for (std::size_t i = axes.size(); i-- > 0;) {
    const std::int64_t extent = array.shape[axes[i]];
    if (extent <= 1) continue;
    if (array.strides[axes[i]] == 0) return array.strides;
    strides[axes[i]] = std::exchange(step, step * extent);
  }
  return strides;
}

std::string fault_of(const OperandSample& array, const LayoutFix& fix) {
  const Layout layout(array.shape, array.strides);
  if (std::ranges::any_of(array.strides, [](std::int64_t stride) { return stride < 0; }))
    return "runs backwards";
  if (layout.highest + 1 > layout.size) return "has gaps";
  if (layout.ews != 1) return "has its axes out of order";
  if (!fix.axes.empty()) return "has its reduced axes apart";
  return fix.order == Order::c ? "is in F order" : "is in C order";
}

std::string code_for(const std::string& name, const LayoutFix& fix, std::size_t rank) {
  if (fix.axes.size() != rank || fix.axes.empty())
    return fmt::format("`{}.copy({})`", name, fix.order == Order::c ? "" : "opx::Order::f");
  Dims back = fix.axes;
  for (std::size_t i = 0; i < rank; ++i) back[fix.axes[i]] = static_cast<std::int64_t>(i);
  return fmt::format("`{}.permute({{{}}}).copy().permute({{{}}})`", name, fmt::join(fix.axes, ", "),
                     fmt::join(back, ", "));
}

}  // namespace

std::vector<LayoutFix> layout_fixes_for(const ReplayableCall& replayable, const Samples& given) {
  std::vector<LayoutFix> fixes{{{}, Order::c, given, {}}, {{}, Order::f, given, {}}};
  const std::size_t rank = given.at(0).shape.size();
  if (replayable.tad_axes != 0)
    fixes.push_back({axes_for_tads(replayable.tad_axes, rank), Order::c, given, {}});
  std::vector<LayoutFix> distinct;
  for (LayoutFix& fix : fixes) {
    for (std::size_t place = 0; place < given.size(); ++place) {
      OperandSample& array = fix.arrays[place];
      const bool by_tads = !fix.axes.empty() && array.shape.size() == rank;
      array.strides = strides_for(array, by_tads ? fix.axes : axes_in(fix.order, array.shape.size()));
      if (array.strides != given[place].strides) fix.changed.push_back(place);
    }
    const auto is_same = [&](const LayoutFix& other) {
      return std::ranges::equal(other.arrays, fix.arrays, {}, &OperandSample::strides,
                                &OperandSample::strides);
    };
    if (replayable.reads_out_twice && std::ranges::count(fix.changed, replayable.in_place) > 0) continue;
    if (!fix.changed.empty() && std::ranges::none_of(distinct, is_same)) distinct.push_back(fix);
  }
  std::ranges::stable_sort(distinct, {}, [](const LayoutFix& fix) { return fix.changed.size(); });
  return distinct;
}

std::string advice_for(const LayoutFix& fix, const ReplayableCall& replayable, const Samples& given,
                       double calls_to_pay) {
  const bool is_itself_a_copy = replayable.op->only_copies;
  std::string advice;
  bool copies = false;
  for (const std::size_t place : fix.changed) {
    const OperandSample& array = given[place];
    const std::string name = replayable.op->variadic ? fmt::format("{}[{}]", array.name, place) : array.name;
    const std::string fault = fault_of(array, fix);
    const char order = fix.order == Order::c ? 'C' : 'F';
    const bool is_out = replayable.has_out && place + 1 == given.size();
    if (is_out) {
      if (!replayable.in_place)
        advice += fmt::format("out {}: pass one in {} order with no gaps. ", fault, order);
    } else if (is_itself_a_copy || place == replayable.in_place) {
      advice +=
          fmt::format("{} {}: only making it in {} order with no gaps saves this. ", name, fault, order);
    } else {
      advice += fmt::format("{} {}: pass {} instead. ", name, fault, code_for(name, fix, array.shape.size()));
      copies = true;
    }
  }
  if (!copies) return advice.substr(0, advice.size() - 1);
  if (calls_to_pay < 1) return advice + "The copy pays for itself in one call.";
  return advice + fmt::format("The copy pays only if it is made once for {:.0f} calls or more.",
                              std::floor(calls_to_pay) + 1);
}

bool shrink(Samples& arrays) {
  constexpr std::int64_t shortest_halved = 8;
  std::int64_t longest = 0;
  for (const OperandSample& array : arrays)
    longest = std::accumulate(array.shape.begin(), array.shape.end(), longest, std::ranges::max);
  if (longest < shortest_halved) return false;
  for (OperandSample& array : arrays) {
    const OperandSample before = array;
    for (std::size_t axis = 0; axis < before.shape.size(); ++axis) {
      if (before.shape[axis] != longest) continue;
      array.shape[axis] = longest / 2;
      // The axes that step over this one close up by as much.
      const std::int64_t stride = std::abs(before.strides[axis]);
      for (std::size_t outer = 0; outer < before.shape.size() && stride != 0; ++outer) {
        if (std::abs(before.strides[outer]) / longest >= stride)
          array.strides[outer] =
              array.strides[outer] / longest * (longest / 2) + array.strides[outer] % longest;
      }
    }
  }
  return true;
}

}  // namespace opx
