#pragma once

#include <cstdint>

#include "backends/cpu/linalg/blocked_product_kernels.hpp"

namespace opx::cpu {

/// The width of these kernels' vectors on every target. Shorter lines of b must follow each other with no
/// gap.
inline constexpr std::int64_t gemv_vector_bytes = 32;
/// The longest contiguous line of b.
inline constexpr std::int64_t max_gemv_line_bytes = 4096;

/// Each multiplies one row of a by a b of the same dtype, which it reads where it lies, and writes plain
/// sums.
struct GemvKernels {
  /// b's columns are contiguous. It takes all the terms.
  void (*multiply_by_columns)(const ProductPart& part);
  /// b's rows are contiguous. The bits of a sum depend on the number of columns.
  void (*multiply_by_rows)(const ProductPart& part);
};

/// Returns null unless the dtype is f32 or f64, and the target has the kernels.
const GemvKernels* gemv_kernels(DType dtype);

}  // namespace opx::cpu
