#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/kernels.hpp"

namespace opx::cpu {

/// The steps that depend on each other. The processor works on several leaves at once.
inline constexpr std::int64_t scan_leaf = 16;

/// One block of some lines. Each line has one partial result in `carries` and in `totals`.
struct ScanTile {
  const std::byte* x;
  Strides x_strides;
  std::byte* z;
  Strides z_strides;
  std::int64_t rows;
  std::int64_t columns;
  const std::byte* carries;
  std::byte* totals;
  /// The largest finite value of the result's dtype.
  double limit;
};

/// Either each row is a line or, across, each column. Both kernels give the same totals.
struct ScanKernels {
  /// Looks at neither z nor the carries.
  bool (*total)(const ScanTile& tile) = nullptr;
  /// Says whether a result is NaN or exceeds the limit.
  bool (*write)(const ScanTile& tile) = nullptr;
};

/// For sums of contiguous rows of f32, f64 or 64-bit integers. Null on a target that has no vectors.
ScanKernels vector_sum_kernels(DType dtype, bool across);

}  // namespace opx::cpu
