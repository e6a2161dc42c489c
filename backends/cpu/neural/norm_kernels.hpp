#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {

/// Whole rows to normalise, in f32 or f64. z may be x.
struct NormRows {
  Tile x;
  /// Each of these two is one row. The bias is read only if the kernel `centres`.
  const double* gain;
  const double* bias;
  Tile z;
  std::int64_t rows;
  std::int64_t columns;
  bool centres;
  double epsilon;
  /// The stores bypass the cache. Each row of z must be a multiple of `max_vector_bytes`, and aligned to
  /// that.
  bool stream;
  /// For each row, the kernel writes a NaN or Inf that x had, or else 0.
  double* worst;
};

/// Returns true if each row is finite before its gain and bias, and so at most the root of `columns` in size.
using Normaliser = bool (*)(const NormRows& rows);

Normaliser norm_kernel(DType compute);

}  // namespace opx::cpu
