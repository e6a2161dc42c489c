#pragma once

// Choosing a reduction's kernels and blocks takes longer than reducing a few thousand elements. So each
// thread remembers the tilings of its recent small reductions, and runs their blocks with no tiles. The bits
// are those of the general path, which alone corrects a suspect result and classifies a NaN or Inf.

#include <cstddef>
#include <cstdint>

#include "backends/plans/plan.hpp"

namespace opx::cpu {

/// A reduction of a dense matrix along one of its axes, to a dense vector that overlaps no input.
struct SmallReduction {
  /// The dtype of x and y.
  DType dtype;
  DType result;
  /// Each TAD is a row. Otherwise it is a column.
  bool tads_are_rows;
  const std::byte* x;
  /// It is null unless a summation has two operands.
  const std::byte* y;
  std::byte* z;
  std::int64_t tads;
  std::int64_t length;
};

/// A larger reduction may be shared among threads.
inline constexpr std::int64_t max_small_reduction = std::int64_t{1} << 16U;

/// Returns whether z is written. With `watch`, it is then finite.
[[nodiscard]] bool try_small_reduction(const Reducing& reducing, const SmallReduction& reduction, bool watch);
/// Does the same for a plan, if that is such a reduction.
[[nodiscard]] bool try_small_reduction(const ReducePlan& plan, bool watch);

}  // namespace opx::cpu
