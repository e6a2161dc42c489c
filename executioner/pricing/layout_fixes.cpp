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

char letter_of(Order order) { return order == Order::c ? 'C' : 'F'; }

std::string remedy_for(Copying copying, const std::string& code, Order order) {
  if (copying == Copying::each_call) return fmt::format(": pass {} instead", code);
  if (copying == Copying::once)
    return fmt::format(", and doesn't change between calls: make {} once, and pass that", code);
  if (copying == Copying::once_if_constant)
    return fmt::format(": if it doesn't change between calls, make {} once, and pass that", code);
  return fmt::format(
      ", and a copy for each call wouldn't pay. A result takes the order of its operands, so make the array "
      "that it is computed from in {} order",
      letter_of(order));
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
      if (replayable.out_is_fixed && is_written(replayable, given, place)) continue;
      const bool by_tads = !fix.axes.empty() && array.shape.size() == rank;
      array.strides = strides_for(array, by_tads ? fix.axes : axes_in(fix.order, array.shape.size()));
      if (array.strides != given[place].strides) fix.changed.push_back(place);
    }
    const auto is_same = [&](const LayoutFix& other) {
      return std::ranges::equal(other.arrays, fix.arrays, {}, &OperandSample::strides,
                                &OperandSample::strides);
    };
    // Copying the operand of a copy would only double the work.
    const bool copies_twice =
        replayable.op->only_copies && std::ranges::any_of(fix.changed, [&](std::size_t place) {
          return !is_written(replayable, given, place);
        });
    if (copies_twice) continue;
    if (replayable.reads_out_twice && std::ranges::count(fix.changed, replayable.in_place) > 0) continue;
    if (!fix.changed.empty() && std::ranges::none_of(distinct, is_same)) distinct.push_back(fix);
  }
  std::ranges::stable_sort(distinct, {}, [](const LayoutFix& fix) { return fix.changed.size(); });
  return distinct;
}

void add_transpositions(std::vector<LayoutFix>& fixes, const Samples& given,
                        std::span<const bool> is_constant) {
  for (std::size_t place = 0; place < given.size(); ++place) {
    if (!is_constant[place] || given[place].shape.size() != 2) continue;
    for (const Order order : {Order::c, Order::f}) {
      LayoutFix fix{{}, order, given, {place}};
      fix.arrays[place].strides = strides_for(given[place], axes_in(order, 2));
      const auto is_same = [&](const LayoutFix& other) {
        return other.changed == fix.changed && other.arrays[place].strides == fix.arrays[place].strides;
      };
      if (fix.arrays[place].strides != given[place].strides && std::ranges::none_of(fixes, is_same))
        fixes.insert(fixes.begin(), fix);
    }
  }
}

bool is_written(const ReplayableCall& replayable, const Samples& given, std::size_t place) {
  return place == replayable.in_place || (replayable.has_out && place + 1 == given.size());
}

std::string advice_for(const LayoutFix& fix, const ReplayableCall& replayable, const Samples& given,
                       std::span<const Copying> copying) {
  std::vector<std::string> sentences;
  for (const std::size_t place : fix.changed) {
    const OperandSample& array = given[place];
    const bool is_out = replayable.has_out && place + 1 == given.size();
    if (is_out && replayable.in_place) continue;
    const std::string name = is_out                    ? "out"
                             : replayable.op->variadic ? fmt::format("{}[{}]", array.name, place)
                                                       : array.name;
    const std::string remedy =
        is_written(replayable, given, place)
            ? fmt::format(": make it in {} order from the start", letter_of(fix.order))
            : remedy_for(copying[place], code_for(name, fix, array.shape.size()), fix.order);
    sentences.push_back(fmt::format("{} {}{}.", name, fault_of(array, fix), remedy));
  }
  return fmt::to_string(fmt::join(sentences, " "));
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

std::optional<double> shrink_to_bounds(Samples& arrays, double call_ns, bool computes, double most_bytes) {
  constexpr double longest_timed_ns = 25e6;
  // A first call may be slow only for its page faults, so time alone shrinks nothing into the caches.
  constexpr double cached_bytes = 128 << 20;
  const auto memory = [&] {
    double sum = 0;
    // Each array may also have a dense copy.
    for (const OperandSample& array : arrays) sum += bytes_spanned(array) + bytes_of(array);
    return sum;
  };
  const auto work = [&] {
    double sum = 1;
    // A matrix product's m * n * k is the root of the product of its three arrays' sizes.
    double product = 1;
    for (std::size_t place = 0; place < arrays.size(); ++place) {
      sum += bytes_of(arrays[place]);
      if (place < 3) product *= 1 + bytes_of(arrays[place]);
    }
    return computes ? std::pow(product, arrays.size() < 3 ? 0.75 : 0.5) : sum;
  };
  const double whole = work();
  while (memory() > most_bytes ||
         (call_ns * work() > longest_timed_ns * whole && (computes || memory() > cached_bytes))) {
    if (!shrink(arrays)) return std::nullopt;
  }
  return whole / work();
}

}  // namespace opx
