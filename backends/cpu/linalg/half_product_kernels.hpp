#pragma once

#include <cstddef>
#include <cstdint>

#include "array/elements/dtypes.hpp"

namespace opx::cpu {

/// c = a * b, where a and c are f32 with contiguous rows, and b has 16-bit floats.
struct HalfProductBlock {
  const float* a;
  std::int64_t a_pitch;
  const std::byte* b;
  /// The step between b's contiguous lines, which are its rows or its columns.
  std::int64_t b_pitch;
  float* c;
  std::int64_t c_pitch;
  std::int64_t rows;
  std::int64_t columns;
  std::int64_t depth;
};

using HalfProductKernel = void (*)(const HalfProductBlock& block);

/// Returns the kernel for a b of this dtype whose columns, or else rows, are contiguous. It is null if this
/// instruction set can't widen the dtype quickly.
HalfProductKernel half_product_kernel(DType dtype, bool by_columns);

}  // namespace opx::cpu
