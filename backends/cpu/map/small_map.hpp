#pragma once

// These functions run a formula on a few thousand elements with no plan and no tiles. They explain nothing:
// if they watch, they give up at a NaN or Inf.

#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/kernels.hpp"

namespace opx::cpu {

/// `dtype` isn't a 16-bit float. Returns whether all of the span is written.
[[nodiscard, gnu::always_inline]] inline bool try_small_line(FormulaId formula, DType dtype,
                                                             const MapSpan& span) {
  return formula_kernel(formula, compute_dtype(dtype))(span) == span.count;
}

struct SmallMapInput {
  /// It is null for the second input of a formula that has one.
  const std::byte* data;
  /// A stride is 0 along an axis that is broadcast or has one element.
  Strides strides;
};

/// Maps matrices with any strides to a dense one in C order, which may be an input but overlaps none
/// otherwise.
struct SmallMap {
  FormulaId formula;
  /// It is the inputs' dtype, and isn't a 16-bit float.
  DType dtype;
  bool watch;
  SmallMapInput x;
  SmallMapInput y;
  std::byte* z;
  std::int64_t rows;
  std::int64_t columns;
};

[[nodiscard]] bool try_small_map(const SmallMap& map);

}  // namespace opx::cpu
