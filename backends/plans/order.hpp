#pragma once

#include <array>
#include <cmath>
#include <cstdint>
#include <limits>

#include "backends/backend.hpp"

namespace opx::formulas {
#include "backends/formulas/order.inc"
}  // namespace opx::formulas

namespace opx {

constexpr formulas::KeyRule key_rule(DType dtype, bool descending = false, bool nans_first = false) {
  using Limits = std::numeric_limits<std::int64_t>;
  formulas::KeyRule rule{static_cast<int>(size_of(dtype)), 0, 0, nans_first ? Limits::min() : Limits::max()};
  if (!dtypes::floats.has(dtype)) {
    rule.flip = (dtypes::signed_integers.has(dtype) ? 0 : Limits::min()) ^ (descending ? -1 : 0);
    return rule;
  }
  const int exponent_bits = dtype == DType::f16 ? 5 : dtype == DType::f64 ? 11 : 8;
  rule.flip = descending ? Limits::min() : 0;
  rule.infinity = ((std::int64_t{1} << exponent_bits) - 1) << (63 - exponent_bits);
  return rule;
}

/// Sorts each line of x by its keys, and equal keys by position. No array is empty, and none overlaps
/// another.
struct SortPlan {
  formulas::KeyRule rule{};
  View x;
  /// The sorted elements, in the z slot. The plan may lack these, or the next.
  View values;
  /// Their i64 positions in the line, in the y slot. They are needed if NaNs come first or not all are kept.
  View indices;
  /// The axis from one element of a line to the next. Its extent is x's, and its strides have any sign.
  Axis along{};
  /// Only this many elements from the start of each sorted line are written.
  std::int64_t kept = 0;
  /// The loop from line to line, in x's memory order.
  Loop lines;

  [[nodiscard]] std::array<const View*, 2> written() const { return {&values, &indices}; }
};

OPX_DRIVERS(SortPlan);

/// Looks for each of `count` values in an ascending vector of `length` elements. Both are at least 1. z is
/// contiguous, overlaps nothing, and gets an i64 or a bool for each value.
struct SearchPlan {
  formulas::Search search = formulas::Search::count_less;
  View sorted;
  std::int64_t length = 0;
  std::int64_t sorted_step = 1;
  View values;
  std::int64_t count = 0;
  std::int64_t value_step = 1;
  View z;

  [[nodiscard]] std::array<const View*, 1> written() const { return {&z}; }
};

OPX_DRIVERS(SearchPlan);

}  // namespace opx
