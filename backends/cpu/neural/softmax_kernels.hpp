#pragma once

#include <cstddef>
#include <cstdint>

#include "backends/cpu/runtime/tiles.hpp"

namespace opx::cpu {

/// Whole rows in f32 or f64. z may be x. A row whose greatest value isn't finite becomes NaN.
struct SoftmaxTile {
  Tile x;
  Tile z;
  std::int64_t rows;
  std::int64_t columns;
  /// It is the kernel of `log1p` for `log_softmax`, and null for `softmax`.
  MapKernel log1p;
  /// The stores bypass the cache. Each row of z must be a multiple of `max_vector_bytes`, and aligned to
  /// that.
  bool stream;
};

/// What a kernel has seen of its results.
struct SoftmaxNotes {
  /// There may be a NaN, or an Inf where x has none.
  bool may_be_invalid = false;
  bool has_minus_inf = false;
};

/// It overwrites the thread's tile of y.
using SoftmaxKernel = SoftmaxNotes (*)(const SoftmaxTile& tile);

SoftmaxKernel softmax_kernel(DType compute);

}  // namespace opx::cpu
